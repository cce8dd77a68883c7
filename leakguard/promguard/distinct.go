package promguard

import (
	"math"
	"slices"
)

const (
	// A sketch may always keep fewestHashes, and up to mostHashes while its budget lasts.
	// Its standard error is then 13% and 3%.
	fewestHashes, mostHashes = 64, 1024
	hashBytes                = 4
	// sketchBudget is the bytes that all the sketches of a take may spend above fewestHashes.
	sketchBudget = 128 << 10
)

// A sketch counts distinct strings by keeping their smallest hashes: "k minimum values".
// It is exact until it has to drop one.
type sketch struct {
	hashes    []uint32 // sorted
	estimated bool
}

// add counts a string, and takes the bytes that it allocates off a budget.
func (s *sketch) add(value string, budget *int) {
	h, n := hash(value), len(s.hashes)
	if s.estimated && h > s.hashes[n-1] {
		return
	}
	at, found := slices.BinarySearch(s.hashes, h)
	if found {
		return
	}
	if n == cap(s.hashes) && !s.grow(budget) {
		if s.estimated = true; at == n {
			return
		}
		s.hashes = s.hashes[:n-1]
	}
	s.hashes = slices.Insert(s.hashes, at, h)
}

func (s *sketch) grow(budget *int) bool {
	const factor = 4
	size := max(factor*cap(s.hashes), factor)
	if s.estimated || size > mostHashes || (size > fewestHashes && *budget < size*hashBytes) {
		return false
	}
	if size > fewestHashes {
		*budget -= size * hashBytes
	}
	s.hashes = append(make([]uint32, 0, size), s.hashes...)
	return true
}

func (s *sketch) count() int {
	n := len(s.hashes)
	if !s.estimated {
		return n
	}
	return max(n+1, int(float64(n-1)*math.MaxUint32/float64(s.hashes[n-1])))
}

// hash is FNV-1a and then MurmurHash3's finalizer, which spreads names that differ only at the end.
// It has no seed, so the same values always give the same estimate.
func hash(value string) uint32 {
	h := uint64(14695981039346656037)
	for i := range len(value) {
		h = (h ^ uint64(value[i])) * 1099511628211
	}
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return uint32(h >> 32)
}
