package source

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
)

// totalsSource follows the runtime's own totals, which cost nothing to read. They
// say how much there is to explain, whichever censuses are refused.
type totalsSource struct {
	heap, stacks, goroutines groups[struct{}]
}

// totals are how the runtime's totals grew. One that did not grow is zero.
type totals struct{ heap, stacks, goroutines growth.Growth }

func (*totalsSource) Explains(r model.Resource) bool { return isBuiltin(r) }
func (s *totalsSource) Reset()                       { *s = totalsSource{} }

func (s *totalsSource) Refocus(r model.Resource) {
	s.heap.refocus(r == model.Heap || r == model.Memory)
	s.stacks.refocus(r == model.Goroutines)
	s.goroutines.refocus(r == model.Goroutines)
}

func (s *totalsSource) Plan(round Round) *Census {
	return &Census{Name: "the runtime's totals", Price: free, Take: func(context.Context) error {
		record := func(g *groups[struct{}], amount, grain float64) {
			g.history.Grain = grain
			g.update(round, map[uint64]float64{0: amount}, func(uint64) struct{} { return struct{}{} })
		}
		const byteGrain = 256 << 10
		rt := &round.Runtime
		heap := rt.LiveHeap
		if rt.GOGC < 0 && rt.GCCycles == 0 {
			heap = rt.HeapObjects
		}
		record(&s.heap, float64(heap), byteGrain)
		record(&s.stacks, float64(rt.Stacks), byteGrain)
		record(&s.goroutines, float64(rt.Goroutines), countGrain)
		return nil
	}}
}

func (s *totalsSource) Offer(o *Offers) bool {
	grown := func(g *groups[struct{}]) (total growth.Growth) {
		if len(g.grown) > 0 {
			total = g.grown[0].Growth
		}
		return total
	}
	o.totals = totals{grown(&s.heap), grown(&s.stacks), grown(&s.goroutines)}
	return false
}

// A bounds is the least and the most that a resource can be said to grow by in a second.
// The detector and the censuses look at different spans of time. Each is 0 if it is not known.
type bounds struct{ low, high float64 }

// toExplain returns the growth that a resource's candidates have to explain.
// Where censuses count everything there is, it is not needed, and is left unknown.
func (o *Offers) toExplain(r model.Resource) bounds {
	between := func(detected float64, total growth.Growth) bounds {
		switch {
		case !total.Steady && detected <= 0:
			return bounds{min(total.Score, total.Rate), 0}
		case !total.Steady:
			return bounds{detected, detected}
		case detected <= 0:
			return bounds{min(total.Score, total.Rate), total.Rate}
		}
		return bounds{min(detected, total.Rate), max(detected, total.Rate)}
	}
	detected := o.Rises[r].Rate
	switch r {
	case model.Heap:
		return between(detected, o.totals.heap)
	case model.Goroutines:
		return between(detected, o.totals.goroutines)
	case model.Memory:
		// Garbage grows with the live heap, and needs no explanation of its own.
		heap, stacks := o.toExplain(model.Heap), between(0, o.totals.stacks)
		sum := bounds{heap.low + stacks.low, heap.high + stacks.high}
		for _, c := range o.Of(model.Offheap) {
			if c.Steady {
				sum = bounds{sum.low + min(c.Score, c.Rate), sum.high + c.Rate}
			}
		}
		if detected <= 0 { // as in a spike
			return bounds{low: sum.low}
		}
		return bounds{min(max(sum.low, FairShare*detected), detected), max(sum.high, detected/2)}
	}
	return bounds{}
}
