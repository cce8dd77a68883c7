package leakguard

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/sample"
)

const (
	// The flight record is written this often when all is calm, and when something rises near its limit.
	calmRecordGap, nearRecordGap = 5 * time.Minute, time.Minute
	// Near a limit it is also refreshed this often, if the allowance has room.
	refreshGap = 10 * time.Second
	nearShare  = 0.75
	// leastRecordGap is real time under any Speedup.
	leastRecordGap = 100 * time.Millisecond

	// A heap profile is taken each time memory climbs another markStep of its limit, from firstMark on.
	firstMark, markStep = 0.25, 0.08
	// The runtime's profile is up to this many collections behind, so it is taken again after each.
	profileLag = 2
	// The high-water mark is forgotten after this long, so that a start-up peak hides no later one.
	markLife = time.Hour
)

// firstBaseline is when the first profiles and censuses are taken. Under a limit that
// waits until it is known how fast the host is starting, and a first list may be over.
func firstBaseline(opts *Options, snap *snapshot) time.Duration {
	const wait, leastWait = 20 * time.Second, 500 * time.Millisecond
	if snap.states[sample.Memory].reading.Limit == 0 {
		return 0
	}
	return max(opts.scaled(wait), leastWait)
}

// baselineAges are when the early profiles are taken: soon, in case the life
// is short, and again as the warm-up ends, unless something is rising by then.
func baselineAges(opts *Options, snap *snapshot) [3]time.Duration {
	return [...]time.Duration{firstBaseline(opts, snap), opts.scaled(2 * time.Minute), opts.scaled(15 * time.Minute)}
}

// A schedule says when the flight record and the profiles beside it are due.
type schedule struct {
	recorded, refreshed float64

	mark, markedAt float64
	retakes        int
	// profiled is the number of collections at the last peak profile, plus one.
	profiled uint64

	baselines int
	origin    float64
}

func (s *schedule) due(opts *Options, before, now *snapshot) (record, refresh, peak, baseline bool) {
	gap, changed, rising := calmRecordGap, false, false
	for i := range now.states {
		st := &now.states[i]
		changed = changed || st.verdict != before.states[i].verdict
		rising = rising || st.rising()
		if r := &st.reading; st.rising() && r.Limit > 0 && r.Value > nearShare*r.Limit {
			gap = nearRecordGap
		}
	}
	climbed := s.peakDue(opts, before, now)
	// The heap profile changes only at a collection.
	if peak = climbed && s.profiled != now.runtime.GCCycles+1; peak {
		s.profiled = now.runtime.GCCycles + 1
	}
	if record = changed || climbed || seconds(now.t-s.recorded) >= max(leastRecordGap, opts.scaled(gap)); record {
		s.recorded = now.t
	}
	if refresh = gap == nearRecordGap && seconds(now.t-max(s.recorded, s.refreshed)) >= max(leastRecordGap, opts.scaled(refreshGap)); refresh {
		s.refreshed = now.t
	}

	if now.relearned != before.relearned {
		s.baselines, s.origin = 1, now.t
	}
	if ages := baselineAges(opts, now); s.baselines < len(ages) && seconds(now.t-s.origin) >= ages[s.baselines] {
		baseline = s.baselines == 0 || !rising
		s.baselines++
	}
	return record, refresh, peak, baseline
}

func (s *schedule) peakDue(opts *Options, before, now *snapshot) bool {
	memory := &now.states[sample.Memory].reading
	if !memory.Known || memory.Limit == 0 {
		return false
	}
	step := markStep * memory.Limit
	if seconds(now.t-s.markedAt) > opts.scaled(markLife) && memory.Value < s.mark-step {
		s.mark, s.markedAt = memory.Value, now.t
	}
	switch {
	case memory.Value >= max(firstMark*memory.Limit, s.mark+step):
		s.mark, s.markedAt, s.retakes = memory.Value, now.t, profileLag
		return true
	case s.retakes > 0 && now.runtime.GCCycles != before.runtime.GCCycles:
		s.retakes--
		return memory.Value > s.mark-step // once the peak has passed, the profile of it is worth more
	}
	return false
}
