package mark

import (
	"cmp"
	"slices"
	"unsafe"
)

// In another process each place that is read costs as much as a page of sequential reading. A map hands out its entries in
// no order, but what was allocated together lies together in every size class. So the entries of a long container are
// collected, and scanned in the order of their addresses.

// leastSorted is the length from which that pays.
const leastSorted = 8 << 10

// A sorter collects the entries of one container.
type sorter struct {
	// container is Root while none is being collected.
	container NodeID
	// entries has room for as many as there is memory for, and whole for all that there may ever be.
	entries, whole []item
}

// drainLarge does the first of the large containers, or a part of it.
func (w *Walker) drainLarge() {
	s, container := &w.sorter, w.large.items[w.large.head].node
	if !w.rt.Batches() || !w.growSorter(w.nodes[container].Entries) {
		w.drainFirst(&w.large)
		return
	}
	cycle := w.heap.cycle
	s.container = container
	for w.large.size > 0 && w.large.items[w.large.head].node == container && len(s.entries) < cap(s.entries) && cycle == w.heap.cycle {
		w.drainFirst(&w.large)
	}
	s.container = Root
	slices.SortFunc(s.entries, func(a, b item) int { return cmp.Compare(a.addr, b.addr) })
	w.pause() // a collection may have ended meanwhile
	for part := range slices.Chunk(s.entries, batchSize) {
		for _, it := range part {
			*w.ready.add() = it
		}
		w.drain()
	}
	// An entry that is replaced and freed while it waits is lost, so fewer wait in a process that collects often.
	if s.entries = s.entries[:0]; cycle != w.heap.cycle {
		s.whole = s.whole[:len(s.whole)/2]
		s.entries = s.whole[:0:min(cap(s.entries), len(s.whole))]
	}
}

// growSorter asks for the memory to sort a container, and reports whether there is enough. The walk can do without it.
func (w *Walker) growSorter(entries uint64) bool {
	s := &w.sorter
	want := int(min(entries, uint64(len(s.whole))))
	if want >= leastSorted && want > cap(s.entries) {
		// As much again is asked for the walk's own tables, which must not run short for it.
		if size := uint64(want-cap(s.entries)) * uint64(unsafe.Sizeof(item{})); w.config.Ask(float64(2*size)) == nil {
			s.entries, w.config.Granted = s.whole[:0:want], w.config.Granted+size
		} else {
			s.whole = s.whole[:cap(s.entries)]
		}
	}
	return min(want, cap(s.entries)) >= leastSorted
}

// collect takes the entries out of a batch, and leaves the container's own arrays.
func (s *sorter) collect(batch []item) []item {
	return slices.DeleteFunc(batch, func(it item) bool {
		isEntry := it.node != s.container && it.task <= scanLarge && len(s.entries) < cap(s.entries)
		if isEntry {
			s.entries = append(s.entries, it)
		}
		return isEntry
	})
}
