package blame

import (
	"testing"
	"time"
)

func TestALeakNearItsLimitDoesNotBackOff(t *testing.T) {
	for timeLeft, want := range map[time.Duration]time.Duration{0: longestGap, 16 * time.Minute: time.Minute, time.Minute: firstGap} {
		p := pace{speedup: 1, rounds: 100, timeLeft: timeLeft}
		if p.tookCensus(0, 5*ms, false); p.censusDue != want {
			t.Errorf("with %v left, the next census is in %v", timeLeft, p.censusDue)
		}
	}
}

func TestBaselinesBecomeRare(t *testing.T) {
	const day, cost = 24 * time.Hour, 5 * ms
	p := pace{speedup: 1}
	for p.censusDue < day {
		p.tookCensus(p.censusDue, cost, true)
	}
	if p.rounds < 24 || p.rounds > 36 {
		t.Errorf("%d baselines in a day, want a few at first and then one an hour", p.rounds)
	}
}
