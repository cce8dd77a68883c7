package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// In another process a bitmap costs as much as its object. So a type that has always matched is believed, but for
// spot checks, and but for a while after any sign of a collection, when a pointer may lead to memory that is reused.
const trustedAfter, spotCheckEvery, warySteps = 64, 16, 1 << 16

func (w *Walker) trusts(it *item) bool {
	return it.task == scanSmall && w.types[it.typ].matches == trustedAfter && w.steps > w.lastStale+warySteps && Hash(it.addr, 0)>>32%spotCheckEvery != 0
}

// likelyMask is the bitmap of a small object.
func (w *Walker) likelyMask(it *item) uint64 {
	l := &w.types[it.typ]
	if w.trusts(it) {
		return l.mask
	}
	mask := w.rt.Mask(it.addr, uint64(it.count))
	switch {
	case it.task != scanSmall:
	case mask != l.mask:
		l.matches = -1
	case l.matches >= 0:
		l.matches = min(l.matches+1, trustedAfter)
	}
	return mask
}

// announce is prefetch for another process, where each miss is a system call. It asks for the objects of the batch,
// and then for the headers of their maps, which are read as soon as they are found.
func (w *Walker) announce() {
	const longest = 1536 // bytes; the rest of an object is read in sequence
	for i := range w.pending {
		switch it := &w.pending[i]; it.task {
		case scanSmall, scanSmallArray, scanGuessed:
			if w.rt.Want(it.addr, uint64(it.count)); !w.trusts(it) {
				w.rt.Want(w.rt.MaskAddress(it.addr), rt.WordSize)
			}
		case scanLarge:
			w.rt.Want(it.addr, min(uint64(it.count), longest))
		default:
			w.rt.Want(it.addr, rt.WordSize)
		}
	}
	for i := range w.pending {
		it := &w.pending[i]
		value, l := it.addr, &w.types[it.typ]
		if it.task == scanLarge {
			value += rt.WordSize
		} else if it.task != scanSmall && it.task != scanSmallArray {
			continue
		}
		for j := l.first; j < l.last && l.size <= min(uint64(it.count), longest); j++ {
			if s := &w.slots[j]; s.content == slotMap {
				if m := w.rt.Word(value + uint64(s.offset)); m != 0 {
					w.rt.Want(m, w.rt.Layout.Map.Header.Size)
				}
			}
		}
	}
}
