package analyze

import (
	"math"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A recording does not say when its process restarted. The sign is a sudden
// fall far below the floor: the lowest value of the last tenth of the life. A
// GC's sawtooth and the end of a spike only come back to the floor.
const (
	// The floor is taken over two blocks, the older of them at least this
	// long, so that it includes the bottom of a sawtooth and outlasts a burst.
	blockShare   = 0.1 // of the life so far
	blockSeconds = 300
	blockSamples = 8

	// startUp is the seconds in which a fall is the end of a start-up peak.
	startUp = 600
	// fallSamples is how many samples a restart's fall may be spread over. A
	// slower decline takes the floor down with it.
	fallSamples = 2
	// confirmations is how many samples must stay low, so that a bad reading is no restart.
	confirmations = 3

	// Memory that halves has been restarted: a running process hardly ever gives
	// back that much at once, and a purged cache is a smaller part of it. A count
	// may halve because load left, so it must also have been growing.
	restartShare = 0.5
	// A smaller fall is enough where a restart is to be expected: during a leak,
	// or after a gap in the samples.
	expectedRestartShare = 0.75
	// A leak that is near its limit has also ended if no more than this share of
	// its growth is left, however high it began, unless the fall is slight.
	growthLeftShare, slightFallShare = 0.25, 0.9
	// gapSteps is how many of the usual intervals make a gap.
	gapSteps = 2.5
	// leastCountFall is a fall that a few connections closing cannot explain.
	leastCountFall = 20
)

// A splitter watches one life for the restart that ends it.
type splitter struct {
	bytes bool

	count       int
	start, last float64 // times
	step        float64 // the usual interval
	recent      [fallSamples]float64

	older, newer float64 // the lowest value of each block
	firstFloor   float64 // the floor just after start-up
	blocks       int     // that are complete
	blockStart   float64
	blockCount   int

	low       int // samples in a row under the threshold
	threshold float64
}

// observe takes a sample, the verdict before it, and whether that was a leak near its limit.
// It returns how many samples in a row, up to this one, look like a new life.
func (s *splitter) observe(p series.Point, verdict model.Verdict, leakNearLimit bool) int {
	if s.count == 0 {
		s.start, s.last, s.blockStart, s.newer = p.Time, p.Time, p.Time, math.Inf(1)
	}
	interval := p.Time - s.last
	if s.low == 0 {
		s.threshold = s.thresholdFor(verdict, interval > gapSteps*s.step)
		if floor := min(s.older, s.newer); s.firstFloor == 0 && s.threshold > 0 {
			s.firstFloor = floor
		} else if leakNearLimit && s.bytes && s.threshold > 0 {
			s.threshold = max(s.threshold, min(s.firstFloor+growthLeftShare*(floor-s.firstFloor), slightFallShare*floor))
		}
	}
	s.count++
	s.last, s.step = p.Time, s.step+(interval-s.step)/float64(min(s.count, blockSamples))
	if p.Value < s.threshold && slices.Min(s.recent[:]) >= s.threshold {
		s.low++
		return s.low
	}
	if s.low > 0 {
		// It came back, so this life does go that low.
		s.low, s.newer = 0, min(s.newer, s.threshold)
	}

	// A value joins the floor late, in case it is the start of a fall.
	slot := &s.recent[s.count%fallSamples]
	if s.count > fallSamples {
		s.newer = min(s.newer, *slot)
		s.blockCount++
	}
	*slot = p.Value
	if s.blockCount >= blockSamples && p.Time-s.blockStart >= max(blockSeconds, blockShare*(p.Time-s.start)) {
		s.older, s.newer = s.newer, math.Inf(1)
		s.blocks, s.blockStart, s.blockCount = s.blocks+1, p.Time, 0
	}
	return 0
}

func (s *splitter) thresholdFor(verdict model.Verdict, gap bool) float64 {
	floor, share := min(s.older, s.newer), restartShare
	switch {
	case s.blocks == 0 || s.last-s.start < startUp || floor <= 0:
		return math.Inf(-1)
	case verdict == model.Leak || gap:
		share = expectedRestartShare
	case !s.bytes && verdict != model.Growing:
		return math.Inf(-1)
	}
	if s.bytes {
		return share * floor
	}
	return min(share*floor, floor-leastCountFall)
}

// fallsFromLimit returns when a life's memory fell at once from its limit. A process that is killed
// in a burst, or soon after each start, comes back at its old floor, where the splitter sees no restart.
func fallsFromLimit(life []series.Point, limit float64) (times []time.Time) {
	for i := 1; i < len(life) && limit > 0; i++ {
		if before := life[i-1].Value; before >= describe.AtLimitShare*limit && life[i].Value < restartShare*before {
			times = append(times, timeAt(life[i].Time))
		}
	}
	return times
}
