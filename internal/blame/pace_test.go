package blame

import (
	"testing"
	"time"
)

// A week of growth that is never explained is the costliest case.
func TestAWeekOfGrowingCostsUnderATenthOfAPercent(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, c := range []struct {
		name    string
		census  time.Duration
		reading float64       // the share of a core that reading a trace takes
		flap    time.Duration // how often a new target restarts the schedule
	}{
		{"small process", 5 * ms, 0.002, week},
		{"100,000 goroutines", 600 * ms, busiestDuty, week},
		{"100,000 goroutines, verdict flapping", 600 * ms, busiestDuty, 5 * time.Minute},
	} {
		p := pace{speedup: 1}
		var spent, lastFlap time.Duration
		censuses, traces := 0, 0
		for now := time.Duration(0); now < week; now += time.Second {
			if now-lastFlap >= c.flap {
				p.hasten(now, false)
				lastFlap = now
			}
			if now >= p.censusDue {
				p.tookCensus(now, c.census, false, false)
				spent += c.census
				censuses++
			}
			if !p.mayTrace(now, false) {
				continue
			}
			began, each := now, time.Duration((c.reading+tracingDuty)*float64(time.Second))
			for ; now-began < p.traceLimit(0.1) && p.hasBudget(false); now += time.Second {
				p.charge(now, each)
				spent += each
			}
			p.traced(now, now-began, false)
			traces++
		}
		share := 100 * spent.Seconds() / week.Seconds()
		t.Logf("%s: %d censuses and %d traces, %.3f%% of a core", c.name, censuses, traces, share)
		if share >= 0.1 || censuses < 7*24/2 || traces < 7 {
			t.Errorf("%s: want under 0.1%%, and the search to go on", c.name)
		}
		if !p.hasBudget(true) {
			t.Errorf("%s: nothing is left for when it turns into a leak", c.name)
		}
	}
}

func TestBaselinesBecomeRare(t *testing.T) {
	const day, cost = 24 * time.Hour, 5 * ms
	p := pace{speedup: 1}
	for p.censusDue < day {
		p.tookCensus(p.censusDue, cost, true, false)
	}
	if p.rounds < 24 || p.rounds > 36 {
		t.Errorf("%d baselines in a day, want a few at first and then one an hour", p.rounds)
	}
}
