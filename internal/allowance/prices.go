package allowance

import "runtime"

// What the runtime's heap profile allocates. TestPrices holds these to the runtime.
const (
	// profileBase is the compressor and the symbol tables.
	profileBase = 3 << 19
	// heapSite is for each allocation site that the runtime has sampled.
	heapSite = 1 << 10
)

// A census of descriptors holds only its groups. It allocates most for a socket, whose addresses it looks up.
const descriptorGroup, descriptorGroups, descriptorGarbage = 256, 2048, 600

// HeapProfile is the price of the heap profile in pprof's format.
func HeapProfile() Price {
	sites, _ := runtime.MemProfile(nil, true)
	return Price{Heap: profileBase + heapSite*float64(sites), Essential: true}
}

// DescriptorCensus is the price of describing n descriptors.
func DescriptorCensus(n int) Price {
	return Price{Heap: descriptorGroup * float64(min(n, descriptorGroups)), Garbage: descriptorGarbage * float64(n)}
}
