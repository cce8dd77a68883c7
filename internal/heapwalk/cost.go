package heapwalk

import (
	"runtime/metrics"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

// What a walk allocates on the Go heap.
const (
	walkHeapBytes  = 1536 << 10 // at most, for tracks, names and holders
	indexHeapBytes = 2 << 20    // at most, for the index of the binary, which the first walk makes
	heapPerNode    = 12         // a key and a holder's number
	// likelyShare of those bounds is more than a controller with all of client-go takes.
	likelyShare = 1.0 / 3
)

// Cost returns what the next Walk is likely to allocate on the Go heap, an upper bound on that, and the size of
// its mapping. They are for the heap as it is now. Of the mapping, only the pages that are written take memory.
func (f *Finder) Cost() (heapBytes, worstHeapBytes, otherBytes float64) {
	e := f.extent()
	bound, nodes := float64(walkHeapBytes), float64(heapPerNode*e.MaxNodes())
	if f.index == nil {
		bound += indexHeapBytes + float64(e.Roots)/64
	}
	return likelyShare*bound + nodes, bound + nodes, float64(mark.ScratchSize(e))
}

// Economize has the walks use small tables from now on, unless those prove too small.
func (f *Finder) Economize() { f.small = !f.cramped }

func (f *Finder) extent() mark.Extent {
	e := readExtent()
	e.FewTypes = f.small
	return e
}

func readExtent() mark.Extent {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	spans, idle := counter(samples[0])+counter(samples[1]), counter(samples[2])+counter(samples[3])
	stacks, globals := counter(samples[4]), counter(samples[5])
	return mark.Extent{Spans: spans, Mapped: spans + idle + stacks, Roots: stacks + globals}
}

// counter is 0 for a metric that this Go version lacks.
func counter(s metrics.Sample) uint64 {
	if s.Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return s.Value.Uint64()
}
