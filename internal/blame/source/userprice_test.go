package source

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

type fixedQuote model.Quote

func (q fixedQuote) Quote() model.Quote { return model.Quote(q) }

func TestPriceOfAQuotedCensus(t *testing.T) {
	const kib, mib = 1 << 10, 1 << 20
	measured := userTake{allocated: 8 * mib, liveHeap: 90 * mib}
	for name, c := range map[string]struct {
		quote fixedQuote
		last  userTake
		want  allowance.Price
	}{
		"the first take":           {fixedQuote{Bytes: 40 * kib}, userTake{}, allowance.Price{Heap: 40 * kib}},
		"beside a busy host":       {fixedQuote{Bytes: 40 * kib}, measured, allowance.Price{Heap: 40 * kib}},
		"unknown code, at first":   {fixedQuote{Bytes: 40 * kib, Partial: true}, userTake{}, allowance.Price{Heap: 20 * kib, Garbage: 20 * kib, WorstHeap: 100*mib + 20*kib}},
		"unknown code, and costly": {fixedQuote{Bytes: 40 * kib, Partial: true}, measured, allowance.Price{Heap: 4 * mib, Garbage: 4 * mib, WorstHeap: 14 * mib}},
	} {
		cost := userCost{last: c.last}
		if got := cost.plan(Round{Runtime: procstat.Runtime{LiveHeap: 100 * mib}}, c.quote).price; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAHeapThatMultipliesIsPricedBeyondItsLastCollection(t *testing.T) {
	const mib = 1 << 20
	round := Round{Runtime: procstat.Runtime{LiveHeap: 16 * mib, HeapObjects: 32 * mib}}
	for before, want := range map[float64]float64{2 * mib: 26 * mib, 15 * mib: mib} {
		cost := userCost{last: userTake{liveHeap: before}}
		if got := cost.plan(round, nil).price.Heap; got != want {
			t.Errorf("after a take at %.0f MiB: priced at %.0f MiB, want %.0f", before/mib, got/mib, want/mib)
		}
	}
}

func TestABaselineOfUnknownCostWaitsForTheHeapToSettle(t *testing.T) {
	var s userSource
	for _, step := range []struct {
		liveMiB uint64
		planned bool
	}{{3, false}, {12, false}, {32, false}, {33, true}} {
		if got := s.Plan(Round{Runtime: procstat.Runtime{LiveHeap: step.liveMiB << 20}}) != nil; got != step.planned {
			t.Errorf("at %d MiB: planned is %t", step.liveMiB, got)
		}
	}
}
