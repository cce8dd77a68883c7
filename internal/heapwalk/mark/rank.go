package mark

// A Rank singles out a container that grows. The ranked are walked after the rest, in the order of their numbers, so
// that each is charged only what nothing before it retains. The walk also counts what they share. The zero Rank is none.
type Rank uint8

const (
	// MaxRanks is the highest number of a rank.
	MaxRanks = 64
	// InPlace is added to one that does not wait for its turn.
	InPlace Rank = 1 << 7
)

const sharedSampleBits, sharedSamples = 12, 1 << 12

// sharing estimates how many objects each ranked container shares with each other one. A mark does not say who set it,
// so it keeps an even sample of the objects that they claim: for each slot, the one with the lowest hash.
type sharing struct {
	sample []sharedSample
	counts [][MaxRanks + 1]float32
	claims uint64
}

type sharedSample struct {
	hash uint32
	// owner claimed the object, and sharer was the last to count it.
	owner, sharer uint8
}

func (s *sharing) slot(addr uint64) (*sharedSample, uint32) {
	hash := Hash(addr, 0) * 0xff51afd7ed558ccd
	return &s.sample[hash>>(64-sharedSampleBits)], uint32(hash >> (32 - sharedSampleBits))
}

func (s *sharing) claimed(addr uint64, owner uint8) {
	s.claims++
	if slot, hash := s.slot(addr); slot.owner == 0 || hash < slot.hash {
		*slot = sharedSample{hash, owner, owner}
	}
}

func (s *sharing) met(addr uint64, sharer uint8) {
	if slot, hash := s.slot(addr); slot.hash == hash && slot.owner != sharer && slot.sharer != sharer {
		slot.sharer = sharer
		s.counts[sharer][slot.owner] += max(1, float32(s.claims)/sharedSamples)
	}
}

// noteShared counts a node's pointer to an object that is already marked.
func (w *Walker) noteShared(o *object, node NodeID) {
	if rank := w.nodes[node].Rank; rank != 0 {
		w.sharing.met(o.Base, rank)
	}
}
