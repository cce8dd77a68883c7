package allowance

import (
	"testing"
	"time"
)

const ms = time.Millisecond

// A greedyGuard works whenever it may.
type greedyGuard struct {
	processorBudget
	conditions Conditions
	hostLoad   float64
	now        time.Time
	total      time.Duration
}

// work returns what each account has spent, in pieces of the given sizes, over some time.
func (g *greedyGuard) work(length, step time.Duration, pieces ...time.Duration) []time.Duration {
	spent := make([]time.Duration, len(pieces))
	g.debts = append(g.debts, spent...)[:len(pieces)]
	for end := g.now.Add(length); g.now.Before(end); {
		g.now, g.total = g.now.Add(step), g.total+time.Duration(g.hostLoad*float64(step))
		g.earn(g.now, g.total, g.conditions)
		for i, piece := range pieces {
			if g.rest(i, 1) == 0 {
				g.charge(i, piece, 0)
				g.own, g.total, spent[i] = g.own+piece, g.total+piece, spent[i]+piece
			}
		}
	}
	return spent
}

func TestProcessorTimeInTheWorstMinute(t *testing.T) {
	for name, c := range map[string]struct {
		load        float64
		starved     bool
		timeLeft    time.Duration
		least, most time.Duration
	}{
		"one busy core":                 {1, false, 0, 500 * ms, 1200 * ms},
		"eight busy cores":              {8, false, 0, 4000 * ms, 9600 * ms},
		"throttled":                     {0.2, true, 0, 100 * ms, 360 * ms},
		"idle":                          {0, false, 0, 5000 * ms, 8000 * ms},
		"busy, with a limit days away":  {1, false, 48 * time.Hour, 500 * ms, 1200 * ms},
		"throttled, with minutes to go": {0.1, true, 10 * time.Minute, 2000 * ms, 3000 * ms},
	} {
		g := greedyGuard{hostLoad: c.load, conditions: Conditions{Starved: c.starved, Leak: true}}
		g.timeLeft = c.timeLeft
		if spent := g.work(time.Minute, 100*ms, 50*ms)[0]; spent < c.least || spent > c.most {
			t.Errorf("%s: %v spent, want %v to %v", name, spent, c.least, c.most)
		}
	}
}

func TestALeakEarnsMoreThanGrowthThatMayBeNothing(t *testing.T) {
	spent := func(leak bool, timeLeft time.Duration) time.Duration {
		g := greedyGuard{hostLoad: 0.1, conditions: Conditions{Starved: true, Rising: true, Leak: leak}}
		g.timeLeft = timeLeft
		return g.work(time.Minute, 100*ms, 10*ms)[0]
	}
	if far, near, leak := spent(false, 0), spent(false, 10*time.Minute), spent(true, 10*time.Minute); near < 3*far || leak < 3*near {
		t.Errorf("growth got %v with no limit in sight and %v near one, and a leak %v", far, near, leak)
	}
}

func TestCostlyWorkStarvesNoOther(t *testing.T) {
	g := greedyGuard{hostLoad: 1}
	spent := g.work(20*time.Minute, 100*ms, 20*ms, 3*time.Second)
	if total := spent[0] + spent[1]; spent[0] < total/3 || spent[1] < total/3 || total > 16*time.Second {
		t.Errorf("the two spent %v", spent)
	}
}

// A week of growth that is never explained is the costliest case.
func TestAWeekOfGrowingCostsUnderATenthOfAPercent(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, load := range []float64{0, 8} {
		g := greedyGuard{hostLoad: load, conditions: Conditions{Rising: true}}
		spent := g.work(week, 5*time.Second, 600*ms, 200*ms)
		share := 100 * (spent[0] + spent[1]).Seconds() / week.Seconds()
		t.Logf("at a load of %v: %.3f%% of a core", load, share)
		if share >= 0.1 || min(spent[0], spent[1]) < time.Minute {
			t.Error("want under 0.1%, and the search to go on")
		}
		g.conditions.Leak = true
		if spent := g.work(5*time.Minute, time.Second, 600*ms, 200*ms); spent[0]+spent[1] < 10*time.Second {
			t.Errorf("only %v is left for when it turns into a leak", spent)
		}
	}
}

func TestABusyHostDoesNotLookIdleWhileTheGuardWorks(t *testing.T) {
	g := greedyGuard{hostLoad: 1}
	g.work(time.Second, 100*ms)
	busy := g.rate
	g.own = 200 * ms
	if g.earn(g.now.Add(g.own), g.total+g.own, g.conditions); g.rate != busy {
		t.Errorf("the guard earns %.3f of a core after its own work, and %.3f before", g.rate, busy)
	}
}

func TestAHostThatIsAnotherProcessIsNotTakenForIdle(t *testing.T) {
	a, began := New(func() Outlook { return Outlook{} }), time.Now()
	a.HostTime = func() time.Duration { return time.Since(began) } // a whole core
	a.Rate()
	a.processor.read, began = a.processor.read.Add(-time.Hour), began.Add(-time.Hour)
	if rate, _ := a.Rate(); rate > 2*busyShare {
		t.Errorf("the guard may use %.3f of a core", rate)
	}
}
