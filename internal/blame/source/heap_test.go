package source

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

//go:noinline
func leakContext(parent context.Context) context.CancelFunc {
	_, cancel := context.WithCancel(parent)
	return cancel
}

//go:noinline
func cancelContext(parent context.Context) {
	_, cancel := context.WithCancel(parent)
	cancel()
}

// finelySampledHeap returns a source of this process's heap, which is sampled every 4 KiB until the test ends.
func finelySampledHeap(t *testing.T) *heapSource {
	t.Helper()
	rate := runtime.MemProfileRate
	runtime.MemProfileRate = 4 << 10
	t.Cleanup(func() { runtime.MemProfileRate = rate })
	return &heapSource{env: Env{Target: self.WithoutKernel(nil), Code: code.NewMap(self.Binary{}, []string{"github.com/leakguard/go-leakguard/internal/blame/source"})}}
}

func TestABusyCallerIsNotBlamedForAContextsMapOfChildren(t *testing.T) {
	c, parent := finelySampledHeap(t), t.Context()
	for i := range 6 {
		for range 10_000 {
			cancelContext(parent) // it is the first to need each new place in the map
			leakContext(parent)
		}
		runtime.GC()
		runtime.GC()
		round := Round{Time: float64(i), Rises: map[model.Resource]Rise{heap: {}}}
		round.Runtime.GCCycles, round.Runtime.LiveHeap = uint64(i), uint64(i)*(2<<20)
		if err := c.take(t.Context(), round); err != nil {
			t.Fatal(err)
		}
	}
	if len(c.grown) == 0 || !c.grown[0].group.stack.Calls("leakContext") {
		t.Fatalf("the leak is not the first of %d sites", len(c.grown))
	}
	for _, g := range c.grown {
		if what := heapWhat(g.group.stack); strings.Contains(what, "cancelContext") {
			t.Errorf("%s grew by %.0f bytes", what, g.Amount)
		}
	}
}

func TestGarbageIsNotTakenForACacheThatDrains(t *testing.T) {
	type totals struct{ live, freed float64 }
	for name, c := range map[string]struct {
		censuses []totals
		draining bool
	}{
		"garbage whose records come and go":      {[]totals{{2, 100}, {1, 70}}, false},
		"a cache":                                {[]totals{{50, 0}, {40, 10}}, true},
		"a cache, one of whose records has gone": {[]totals{{50, 0}, {30, 5}}, true},
		"the last of a cache":                    {[]totals{{50, 0}, {2, 48}, {1, 30}}, true},
		"a cache that was often filled anew":     {[]totals{{50, 2000}, {40, 2010}}, true},
	} {
		var s heapSource
		for _, census := range c.censuses {
			sites := newCounter[heapRecord]()
			sites.amounts[1], sites.samples[1] = census.live, heapRecord{live: census.live, freed: census.freed}
			s.followLargest(sites)
		}
		if got := len(s.draining()) > 0; got != c.draining {
			t.Errorf("%s: draining is %t", name, got)
		}
	}
}

func TestTheLastLookAtASpikeNamesTheSiteThatJumped(t *testing.T) {
	c, parent := finelySampledHeap(t), t.Context()
	take := func(round Round) {
		runtime.GC()
		runtime.GC()
		var err error
		if round.Runtime, err = c.env.Runtime.Read(); err != nil {
			t.Fatal(err)
		}
		if err := c.take(t.Context(), round); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 3 {
		take(Round{Time: float64(600 * i)})
	}
	for range 100_000 {
		leakContext(parent)
	}
	spike := map[model.Resource]Rise{model.Memory: {Leak: true}}
	if take(Round{Time: 1800, Rises: spike}); len(c.grown) > 0 {
		t.Errorf("one jump made %d suspects of a process that stays", len(c.grown))
	}
	take(Round{Time: 1830, Rises: spike, Last: true})
	if len(c.grown) == 0 || !c.grown[0].group.stack.Calls("leakContext") || c.grown[0].Steady {
		t.Errorf("on leaving, the sites are %+v", c.grown)
	}
}
