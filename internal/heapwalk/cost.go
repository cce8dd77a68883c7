package heapwalk

import (
	"runtime/metrics"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

// Bounds on what a walk allocates on the Go heap.
const (
	walkHeapBytes  = 1536 << 10 // tracks, names and holders
	indexHeapBytes = 2 << 20    // the index of the binary, made by the first walk
	heapPerNode    = 12         // a key and a holder's number
)

// Cost returns upper bounds on what the next Walk allocates on the Go heap, and maps outside it.
// They are for the heap as it is now. Of the mapping, only the pages that are written take memory.
func (f *Finder) Cost() (heapBytes, otherBytes float64) {
	e := readExtent()
	heapBytes = float64(walkHeapBytes + heapPerNode*e.MaxNodes())
	if f.index == nil {
		heapBytes += indexHeapBytes + float64(e.Roots)/64
	}
	return heapBytes, float64(mark.ScratchSize(e))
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
