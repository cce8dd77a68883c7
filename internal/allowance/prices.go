package allowance

import (
	"math"
	"runtime"
	"runtime/metrics"
)

// What the runtime's profiles allocate. TestPricesAreNotUnderestimated holds these to the runtime.
const (
	// profileBase is the compressor and the symbol tables.
	profileBase = 3 << 19
	// heapSite is for each allocation site that the runtime has sampled.
	heapSite = 1 << 10
	// A goroutine costs about 45 bytes a frame, up to the 128 that are recorded,
	// which is twice the stack that the smallest frame takes.
	shallowGoroutine, deepGoroutine = 1 << 10, 6 << 10
	perStackByte                    = 2
	// unusedStack is the part of a stack that the runtime keeps free.
	unusedStack = 700
	// goroutineRecord is for each distinct stack and set of labels.
	goroutineRecord = 2 << 10
)

// A census of descriptors holds only its groups. It allocates most for a socket, whose addresses it looks up.
const descriptorGroup, descriptorGroups, descriptorGarbage = 256, 2048, 600

// HeapProfile is the price of the heap profile in pprof's format.
func HeapProfile() Price {
	sites, _ := runtime.MemProfile(nil, true)
	return Price{Heap: profileBase + heapSite*float64(sites), Essential: true}
}

// GoroutineProfile is the price of the goroutine profile in pprof's format.
func GoroutineProfile() Price {
	p := GoroutineCensus(0)
	p.Heap += profileBase
	p.WorstHeap += profileBase
	return p
}

// GoroutineCensus is the price of the goroutine profile as text, if it has that
// many records. At worst each goroutine has a label, and so a record, of its own.
func GoroutineCensus(records float64) Price {
	n := float64(runtime.NumGoroutine())
	each := func(stack float64) float64 { return min(max(perStackByte*stack, shallowGoroutine), deepGoroutine) }
	// The last collection saw how deep the stacks were. They may have filled up since.
	full := runtimeBytes("/memory/classes/heap/stacks:bytes")/n - unusedStack
	likely := max(runtimeBytes("/gc/scan/stack:bytes")/n, full/perStackByte)
	return Price{Heap: n*each(likely) + min(records, n)*goroutineRecord, WorstHeap: n * (each(max(likely, full)) + goroutineRecord)}
}

// DescriptorCensus is the price of describing n descriptors. Its garbage stops at the heap's goal.
func DescriptorCensus(n int) Price {
	return Price{Heap: descriptorGroup * float64(min(n, descriptorGroups)), Other: min(descriptorGarbage*float64(n), runtimeBytes("/gc/heap/goal:bytes"))}
}

// runtimeBytes is +Inf for a metric that this runtime does not have.
func runtimeBytes(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	if sample[0].Value.Kind() != metrics.KindUint64 {
		return math.Inf(1)
	}
	return float64(sample[0].Value.Uint64())
}
