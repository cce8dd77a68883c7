package blame

import (
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

func limitOf(bytes float64) *allowance.Allowance {
	return allowance.New(func() allowance.Outlook { return allowance.Outlook{Limit: bytes, HeapWeight: 2} })
}

func TestACostlyCensusStaysSkipped(t *testing.T) {
	for name, c := range map[string]*customCensus{
		"it was costly":                 {allocated: 100 << 20, heapThen: 50 << 20},
		"it was cheap on an empty heap": {allocated: 1 << 10},
	} {
		c.Census = counting("things", 1)
		for range 100 {
			c.begin(t.Context(), moment{}, 50<<20, limitOf(256<<20))
		}
		if c.pending != nil {
			t.Errorf("%s, and was taken", name)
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
		if each := v.goroutines.price(n); (each.Heap > allowance.GoroutineCensus(n/2).Heap) != labelled {
			t.Errorf("labelled %t: %+v", labelled, each)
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
