package allowance

// A census of descriptors holds only its groups. It allocates most for a socket, whose addresses it looks up.
const descriptorGroup, descriptorGroups, descriptorGarbage = 256, 2048, 600

// DescriptorCensus is the price of describing n descriptors.
func DescriptorCensus(n int) Price {
	return Price{Heap: descriptorGroup * float64(min(n, descriptorGroups)), Garbage: descriptorGarbage * float64(n)}
}
