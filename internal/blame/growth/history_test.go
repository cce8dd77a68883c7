package growth

import (
	"math/rand/v2"
	"testing"
)

// play records three baselines and then censuses, one a second, of groups
// whose sizes are functions of time. A group's key is its index.
func play(censuses int, groups ...func(t float64) float64) *History {
	l := &History{Grain: 2}
	for i := range maxBaselines + censuses {
		amounts := make(map[uint64]float64)
		for key, size := range groups {
			amounts[uint64(key)] = size(float64(i))
		}
		if i < maxBaselines {
			l.Baseline(float64(i), amounts)
		} else {
			l.Record(float64(i), amounts)
		}
	}
	return l
}

func leak(t float64) float64 { return 5 * t }

func TestALeakOutranksItsNeighbours(t *testing.T) {
	for name, neighbour := range map[string]func(float64) float64{
		"big":                   func(float64) float64 { return 1e6 },
		"filled after baseline": func(t float64) float64 { return 1000 * min(max(t-2, 0), 1) },
		"filled slowly":         func(t float64) float64 { return 100 * min(t, 9) },
		"one late jump":         func(t float64) float64 { return 1000 * min(max(t-21, 0), 1) },
		"sawtooth":              func(t float64) float64 { return 100 * float64(int(t)%3) },
	} {
		grown := play(20, leak, neighbour).Grown()
		if g := grown[0]; g.Key != 0 || !g.Steady || g.Rate != 5 || g.Amount != 110 {
			t.Errorf("%s: first is %+v", name, g)
		}
		if len(grown) > 1 && grown[1].Steady {
			t.Errorf("%s: the neighbour is steady: %+v", name, grown[1])
		}
	}
}

func TestNoiseIsSeldomSteady(t *testing.T) {
	random, steady := rand.New(rand.NewPCG(1, 2)), 0
	const runs = 1000
	for range runs {
		if grown := play(10, func(float64) float64 { return 100 * random.Float64() }, leak).Grown(); grown[0].Key == 0 && grown[0].Steady {
			steady++
		}
	}
	t.Logf("noise twenty times the leak's step came first, as steady, in %d of %d runs", steady, runs)
	if steady > runs/50 {
		t.Error("that is more than 2%")
	}
}

func TestALeakSlowerThanTheCensuses(t *testing.T) {
	grown := play(200, func(t float64) float64 { return float64(int(t) / 20) }).Grown()
	if len(grown) != 1 || !grown[0].Steady || grown[0].Rate < 0.04 || grown[0].Rate > 0.06 {
		t.Errorf("got %+v, want steady growth of 0.05", grown)
	}
}

func TestALongGapIsNoJump(t *testing.T) {
	const filling = 1
	l := &History{Grain: 2}
	for _, at := range []float64{0, 1, 2, 3, 20} {
		l.Record(at, map[uint64]float64{0: leak(at), filling: at + 1000*min(max(at-10, 0), 1)})
	}
	grown := l.Grown()
	if len(grown) != 2 {
		t.Fatalf("got %+v, want both groups", grown)
	}
	for _, g := range grown {
		if g.Steady == (g.Key == filling) {
			t.Errorf("got %+v, want only the leak to be steady", g)
		}
	}
}

func TestStateIsBoundedAndTheLeakStillFound(t *testing.T) {
	groups := []func(float64) float64{leak}
	for i := range 3000 {
		groups = append(groups, func(float64) float64 { return float64(i % 50) })
	}
	l := play(30, groups...)
	if len(l.rows) > MaxGroups || l.Len() > maxPoints {
		t.Errorf("%d groups at %d points", len(l.rows), l.Len())
	}
	if grown := l.Grown(); len(grown) != 1 || grown[0].Key != 0 || !grown[0].Steady {
		t.Errorf("got %+v", grown)
	}
}

func TestDrain(t *testing.T) {
	l := play(6, leak, func(t float64) float64 { return 100 - 7*max(t-5, 5-t) })
	if lost, gained := l.Drain(1); lost != 21 || gained(0) != 15 {
		t.Errorf("lost %v while the other gained %v, want 21 and 15", lost, gained(0))
	}
	if lost, _ := l.Drain(0); lost != 0 {
		t.Errorf("a growing group lost %v", lost)
	}
}

func TestAStoreThatEmptiesItselfIsRefilling(t *testing.T) {
	const store, period = 1, 12
	for name, c := range map[string]struct {
		size func(float64) float64
		want bool
	}{
		"it empties in each period":       {func(t float64) float64 { return 50 * float64(int(t)%period) }, true},
		"it emptied once, and now leaks":  {func(t float64) float64 { return 50 * (t - 4*min(max(t-3, 0), 1)) }, false},
		"it gives back a little at times": {func(t float64) float64 { return 50*t - 120*float64(int(t)/period) }, false},
	} {
		grown := play(3*period-maxBaselines, leak, c.size).Grown()
		if len(grown) == 0 {
			t.Fatalf("%s: nothing grew", name)
		}
		for _, g := range grown {
			if g.Refilling != (g.Key == store && c.want) {
				t.Errorf("%s: got %+v", name, g)
			}
		}
	}
}
