package blame

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

func TestACostlyCensusStaysSkipped(t *testing.T) {
	for _, room := range []struct{ offered, liveHeap float64 }{{60 << 20, 50 << 20}, {200 << 20, 150 << 20}} {
		c := &customCensus{Census: counting("things", 1), allocated: 100 << 20, heapThen: 50 << 20}
		for range 100 {
			c.begin(t.Context(), moment{}, room.liveHeap, new(allowance(room.offered)))
		}
		if c.pending != nil {
			t.Errorf("it was taken with %+v", room)
		}
	}
}

func TestCensusesShareTheHeadroom(t *testing.T) {
	slow := func(ctx context.Context) ([]Tally, error) { <-ctx.Done(); return nil, ctx.Err() }
	const nodes = "app:nodes"
	v := New(Config{Censuses: []Census{{"first", []string{nodes}, slow}, {"second", []string{nodes}, slow}}})
	for _, c := range v.custom {
		c.allocated, c.heapThen = 100<<20, 1<<40
	}
	// At the second step, the first census is still being taken.
	for range 2 {
		v.pace.censusDue = 0
		r := v.Step(t.Context(), Situation{Targets: []Target{{Resource: nodes}}, Headroom: 150 << 20})
		if want := []string{skipped("second")}; !slices.Equal(r.Notes, want) {
			t.Errorf("the notes are %q, want %q", r.Notes, want)
		}
	}
}

func TestLabelsRaiseThePriceOfACensus(t *testing.T) {
	const n = 1000
	for _, labelled := range []bool{false, true} {
		park(t, n, labelled)
		v := New(Config{})
		if err := v.goroutines.take(t.Context(), moment{}, code.NewMap(nil)); err != nil {
			t.Fatal(err)
		}
		v.forget()
		if each := v.goroutines.cost(100*n) / (100 * n); (each > 2*goroutineCost) != labelled {
			t.Errorf("labelled %t: %.0f bytes a goroutine", labelled, each)
		}
	}
}

func TestANoteSaysWhenTracingHasNoTimeLeft(t *testing.T) {
	v := New(Config{})
	v.aim(Situation{Targets: []Target{{Resource: goroutines, Leak: true}}})
	v.goroutines.grown = []grower[*code.Stack]{{grew(1, 100), stackOf("net/http.(*persistConn).readLoop")}}
	for _, want := range []bool{false, true} {
		notes := v.report(v.shortlists(), true).Notes
		if strings.Contains(strings.Join(notes, "\n"), "processor time") != want {
			t.Errorf("with %v spent: %q", v.pace.spent, notes)
		}
		v.pace.spent = savings
	}
}
