package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/target"
)

// A heapRecord is one stack and size of the profile, scaled to the whole heap.
type heapRecord struct {
	stack       target.Stack
	cut         bool
	live, freed float64
	size        float64 // of one object
	// kept is set if hardly any of its many sampled objects has been freed.
	kept bool
}

// churns is for a group's sample, given the group's live bytes. A line whose main
// objects all stay does not churn, whatever it frees beside them, such as a map's old tables.
func (r heapRecord) churns(live float64) bool {
	const bulk = 2.0 / 3
	return r.freed > live/4 && (!r.kept || r.live < bulk*live)
}

// isFleeting reports whether nearly all that a site made has been freed.
func isFleeting(live, freed float64) bool {
	const nearlyAll = 20
	return freed > nearlyAll*live
}

func scaled(r target.HeapRecord, rate float64) heapRecord {
	size, whole := float64(r.AllocatedBytes)/float64(max(r.AllocatedObjects, 1)), r.Scaled(rate)
	const many = 8
	live, freed := float64(r.LiveBytes), float64(r.AllocatedBytes-r.LiveBytes)
	return heapRecord{r.Stack, r.Cut, float64(whole.LiveBytes), float64(whole.AllocatedBytes - whole.LiveBytes), size, live >= many*size && freed <= live/(2*many)}
}

// groupHeap sums records by the place to blame. A group's sample has the stack
// of its largest record.
func groupHeap(records []target.HeapRecord, rate float64, m *code.Map) counter[heapRecord] {
	slices.SortFunc(records, func(a, b target.HeapRecord) int { return cmp.Compare(scaled(b, rate).live, scaled(a, rate).live) })
	sites := newCounter[heapRecord]()
	var frames frameBuffer
	var childMaps float64
	contexts := map[uint64]float64{}
	for _, record := range records {
		r := scaled(record, rate)
		key, owner := m.Key(frames.of(r.stack))
		switch maker := code.Rest(frames).Function; {
		case owner == code.Guard:
			continue
		case maker == "context.(*cancelCtx).propagateCancel":
			childMaps += r.live
			continue
		case strings.HasPrefix(maker, "context."):
			contexts[key] += r.live
		}
		if sites.add(key, r.live) {
			sites.samples[key] = r
		} else if first, ok := sites.samples[key]; ok {
			first.freed += r.freed
			sites.samples[key] = first
		}
	}
	// Enlarging a context's map of its children falls to whoever adds the next, so mostly to the
	// busiest caller. It is charged to those whose children are in it.
	var children float64
	for _, live := range contexts {
		children += live
	}
	for key, live := range contexts {
		if _, counted := sites.amounts[key]; counted && live > 0 {
			sites.amounts[key] += childMaps * live / children
		}
	}
	return sites
}
