package heapwalk

import (
	"runtime/metrics"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
)

// What a walk allocates on the Go heap. BenchmarkWalk holds these to what it measures.
const (
	walkHeapBytes  = 1536 << 10 // at most, for tracks, names and holders
	indexHeapBytes = 2 << 20    // at most, for the index of the binary, which the first walk makes
	heapPerWalk    = 32 << 10
	heapPerTrack   = 400 // the track, and its keys
)

// What a walk is likely to touch outside the heap. A program with more package variables has more types and paths.
const (
	touchedPerWalk, touchedPerGlobalByte = 128 << 10, 3
	spanBytesPerTouchedByte              = 400
)

// Cost returns what the next Walk is likely to allocate on the Go heap, an upper bound on that, and what it is
// likely to touch of its own mapping. They are for the heap as it is now.
func (f *Finder) Cost() (heapBytes, worstHeapBytes, otherBytes float64) {
	e := f.process.Extent()
	heapBytes = float64(heapPerWalk + heapPerTrack*len(f.history.tracks))
	worstHeapBytes = walkHeapBytes
	if f.index == nil {
		heapBytes, worstHeapBytes = heapBytes+min(float64(e.Globals), indexHeapBytes), worstHeapBytes+indexHeapBytes+float64(e.Globals)/32
	}
	return heapBytes, worstHeapBytes, float64(f.likelyTouched(e))
}

func (f *Finder) likelyTouched(e mark.Extent) uint64 {
	if f.touched == 0 {
		return touchedPerWalk + touchedPerGlobalByte*e.Globals + e.Spans/spanBytesPerTouchedByte
	}
	return f.touched + f.touched/8 + (e.Spans-min(e.Spans, f.extent.Spans))/spanBytesPerTouchedByte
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
	return mark.Extent{Spans: spans, Mapped: spans + idle + stacks, Stacks: stacks, Globals: globals}
}

// counter is 0 for a metric that this Go version lacks.
func counter(s metrics.Sample) uint64 {
	if s.Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return s.Value.Uint64()
}
