package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// announce is prefetch for another process, where each miss is a system call. It asks for the objects of the batch,
// and then for the headers of their maps, which are read as soon as they are found.
func (w *Walker) announce() {
	const longest = 1536 // bytes; the rest of an object is read in sequence
	for i := range w.pending {
		switch it := &w.pending[i]; it.task {
		case scanSmall, scanSmallArray, scanGuessed:
			w.rt.Want(it.addr, uint64(it.count))
			w.rt.Want(w.rt.MaskAddress(it.addr), rt.WordSize)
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
