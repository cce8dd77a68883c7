package evidence

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// sameLevel is the share by which two lives' ends may differ, as their neighbours' use and the ages of their records do.
	sameLevel = 0.1
	// A life that ends above this share of the limit that it could see has met that one.
	metVisibleLimit = 0.93
)

// killLevel returns the memory limit that some records, oldest first, have shown: that at which the last
// two lives ended abruptly while they leaked, or else the one that the last life still went by.
func killLevel(records []Record) model.KillLevel {
	if len(records) == 0 {
		return model.KillLevel{}
	}
	last := &records[len(records)-1]
	level := last.KillLevel
	if len(records) > 1 {
		before := &records[len(records)-2]
		low, high := min(before.killedAt(), last.killedAt()), max(before.killedAt(), last.killedAt())
		if low > 0 && high-low <= sameLevel*high && before.KillLevel.VisibleLimit == level.VisibleLimit {
			level.Bytes = math.Floor(low)
		}
	}
	return level
}

// killedAt is the memory at which a leaking life ended abruptly, short of the limit that it could see, or 0.
// One that ended during a walk counts too: a fault there would not come at the level of another life's end.
func (r *Record) killedAt() float64 {
	if visible := r.KillLevel.VisibleLimit; r.Ending != "" || (visible > 0 && r.LeakedTo > metVisibleLimit*visible) {
		return 0
	}
	return r.LeakedTo
}

// DescribeKillLevel says what was learned, and what to do about it.
func DescribeKillLevel(level model.KillLevel) string {
	return "two lives ended abruptly while leaking, at about " + human.Bytes(level.Bytes) +
		" of memory, so that is taken as the limit; if the pod or a parent cgroup has one, give this container its own, or a budget in LEAKGUARD_LIMITS or Options.Limits"
}
