package rt

import "math/bits"

// A Segment is a range of package variables.
type Segment struct {
	Range
	Mask uint64 // the address of a bitmap, with a bit for each word that is a pointer
}

// Pointers calls visit with each pointer in a segment that is not nil, and its address. It pauses after every 512 words.
func (r *Runtime) Pointers(s Segment, pause Pause, visit func(addr, p uint64)) {
	const blockSize = 8 * WordSize // what one byte of the mask covers
	for block := s.Start; block < s.End; block += blockSize {
		if (block-s.Start)%osPage == 0 {
			pause()
		}
		for mask := r.Uint8(s.Mask + (block-s.Start)/blockSize); mask != 0; mask &= mask - 1 {
			if addr := block + uint64(bits.TrailingZeros64(mask))*WordSize; addr < s.End {
				if p := r.Word(addr); p != 0 {
					visit(addr, p)
				}
			}
		}
	}
}
