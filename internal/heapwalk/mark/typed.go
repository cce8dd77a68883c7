package mark

import (
	"math"
	"math/bits"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// slotsPerItem bounds what one item adds to the queue.
const slotsPerItem = 256

// enqueue claims an object, and has it scanned as one value of a layout or an array of them.
func (w *Walker) enqueue(q *queue, o *object, t task, l layoutID, node NodeID) {
	w.claim(o, node)
	if o.NoScan {
		return
	}
	if o.Size > rt.MaxSmall {
		t = scanLarge
	}
	if q.full() || w.nodes[node].rank > w.rank {
		w.push(q, item{addr: o.Base, count: uint32(o.Size), layout: l, node: node, task: t})
		return
	}
	it := q.add()
	it.addr, it.count, it.layout, it.node, it.task, it.cycle = o.Base, uint32(o.Size), l, node, t, w.heap.cycle
}

// scanSmall uses the layout as far as the object's bitmap agrees with it, and the bitmap for the rest.
func (w *Walker) scanSmall(it *item) {
	size, l := uint64(it.count), &w.layouts[it.layout]
	rest, end := w.rt.Mask(it.addr, size), uint64(0)
	for l.mask != 0 && end+l.size <= size && (end == 0 || it.task == scanSmallArray) {
		want := l.mask << (end / rt.WordSize)
		if rest&want != want {
			break
		}
		rest, end = rest&^want, end+l.size
	}
	if rest != 0 && it.layout != noLayout && it.task != scanGuessed {
		w.release(it)
		return
	}
	for offset := uint64(0); offset < end; offset += l.size {
		w.scanValue(it.addr+offset, l, it.node)
	}
	if rest != 0 {
		w.scanMasked(rt.Range{Start: it.addr, End: it.addr + size}, rest, it.node)
	}
}

// release gives up an object that is not what its pointer said, and takes it later only if nothing else does.
// The pointer may have been stale, and the memory reused for a part of something large.
func (w *Walker) release(it *item) {
	var o object
	if !w.heap.find(it.addr, &o) {
		return
	}
	w.heap.unmark(&o)
	w.nodes[it.node].Size -= min(o.Size, w.nodes[it.node].Size)
	q := &w.chains
	if w.nearRoots {
		q = &w.untyped
	}
	w.push(q, source{slot: it.addr, node: it.node}.item(it.addr, it.layout))
}

func (w *Walker) scanMasked(within rt.Range, mask uint64, node NodeID) {
	const maxDistinct = 8 // an object with more pointers may be an array, so they share a node
	distinct := bits.OnesCount64(mask) <= maxDistinct
	n := &w.nodes[node]
	isChain := n.Recursive && n.Edge.Step() == StepShape && !w.nearRoots
	for rest := mask; rest != 0; rest &= rest - 1 {
		var o object
		offset := uint64(bits.TrailingZeros64(rest)) * rt.WordSize
		p := rt.Word(within.Start + offset)
		if p == 0 || !w.findNew(p, &o) {
			continue
		}
		if isChain && o.Size == within.Size() && !o.NoScan && w.rt.Mask(o.Base, o.Size) == mask { // the next link
			n.Entries, n.Tail = n.Entries+1, o.Base
			w.enqueue(&w.ready, &o, scanSmall, noLayout, node)
			continue
		}
		from := source{slot: within.Start + offset, node: node}
		if distinct {
			from.position = offset
		}
		w.followUntyped(p, &o, from, within)
	}
}

// scanLarge believes the object's header, whatever the pointer to it said.
func (w *Walker) scanLarge(it *item) {
	var o object
	if !w.heap.find(it.addr, &o) || o.NoScan || o.Size <= rt.MaxSmall {
		return
	}
	t, data := w.rt.Header(o.Object)
	values := item{addr: data, layout: w.layoutOf(t), node: it.node, task: scanValues, cycle: it.cycle}
	each := w.layouts[values.layout].size
	if values.layout == noLayout {
		values.task, each = scanWords, rt.WordSize
	}
	values.count = uint32(min((o.End()-data)/each, math.MaxUint32))
	w.run(&values)
}

func (w *Walker) scanValues(it item) {
	l := &w.layouts[it.layout]
	if l.first == l.last {
		return
	}
	count := min(it.count, uint32(max(1, slotsPerItem/(l.last-l.first))))
	if rest := it; count < it.count {
		rest.addr, rest.count = it.addr+uint64(count)*l.size, it.count-count
		w.resume(rest)
	}
	w.spend(uint64(count) * uint64(l.last-l.first))
	for i := range uint64(count) {
		w.scanValue(it.addr+i*l.size, l, it.node)
	}
}

// scanValue follows each pointer of the value at addr.
func (w *Walker) scanValue(addr uint64, l *layout, node NodeID) {
	var o object
	slots := w.slots[l.first:l.last]
	for i := range slots {
		s := &slots[i]
		at := addr + uint64(s.offset)
		if s.holds == holdsArray {
			w.followArray(at, s, node)
			continue
		}
		p := rt.Word(at)
		if p == 0 || !w.heap.find(p, &o) {
			continue
		}
		if s.watched && len(w.watched) < cap(w.watched) {
			w.watched = append(w.watched, p)
		}
		switch {
		case w.heap.marked(&o):
			if o.Size >= largeArray && (s.holds == holdsSlice || s.holds == holdsString) {
				w.notePiece(at, s, node)
			}
		case s.holds == holdsString && o.NoScan && o.Size < largeArray:
			w.claim(&o, node)
		default:
			w.follow(at, p, &o, s, node)
		}
	}
}

// follow takes the pointer p at slot at to the unmarked object o.
func (w *Walker) follow(at, p uint64, o *object, s *slot, node NodeID) {
	switch s.holds {
	case holdsPointer:
		w.followPointer(p, o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case holdsString, holdsSlice:
		w.followSlice(at, o, s, node)
	case holdsMap:
		w.followMap(o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case holdsChan:
		w.followChan(o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case holdsTrie:
		w.followTrie(o, &s.branch, source{slot: at, node: node})
	case holdsAny, holdsInterface:
		link, _ := w.enter(node, &s.branch, at)
		l := w.layoutByWord(rt.Word(at-rt.WordSize), s.holds == holdsInterface)
		w.followInterface(p, o, l, source{slot: at, node: link})
	default:
		link, _ := w.enter(node, &s.branch, at)
		w.postpone(p, o, noLayout, source{slot: at, node: link})
	}
}

func (w *Walker) followArray(at uint64, s *slot, node NodeID) {
	link, _ := w.enter(node, &s.branch, at)
	it := item{addr: at, count: s.length, layout: w.elemOf(s), node: link, task: scanValues}
	if it.layout == noLayout {
		it.task, it.count = scanWords, uint32(uint64(s.length)*s.typ.Size()/rt.WordSize)
	}
	w.push(&w.large, it)
}

// followPointer takes p, which points to a value of layout l in o.
func (w *Walker) followPointer(p uint64, o *object, b *branch, l layoutID, from source) {
	if o.NoScan {
		w.claim(o, from.node)
		return
	}
	if !isWhole(p, o, w.layouts[l].size) {
		// The edge differs from that of a whole object, which would count as a link of a chain.
		link, _ := w.enter(from.node, &branch{edge: b.edge | 1, user: b.user}, from.slot)
		w.postpone(p, o, l, source{slot: from.slot, node: link})
		return
	}
	w.enterObject(o, b, scanSmall, l, from)
}

func (w *Walker) enterObject(o *object, b *branch, t task, l layoutID, from source) {
	node, how := w.enter(from.node, b, from.slot)
	if n := &w.nodes[node]; how == descended {
		n.Identity += o.Base
	} else if how == folded {
		n.Tail = o.Base
	}
	q := &w.ready
	if how == folded && w.nearRoots {
		q = &w.chains
	}
	w.enqueue(q, o, t, l, node)
}

// isWhole reports whether a value of so many bytes at p is all of o, and not a field or an element of it.
func isWhole(p uint64, o *object, size uint64) bool {
	if o.Size <= rt.MaxSmall {
		return p == o.Base && rt.ClassSize(size) == o.Size
	}
	return p-o.Base <= rt.WordSize && size > o.Size/2
}

// followInterface takes an interface's second word p, given the layout of its dynamic type.
func (w *Walker) followInterface(p uint64, o *object, id layoutID, from source) {
	if id == noLayout {
		w.postpone(p, o, noLayout, from)
		return
	}
	l := &w.layouts[id]
	b := branch{edge: w.addressEdge(StepValue, uint64(l.typ), from.position)}
	if l.direct && !l.isPointer {
		link, _ := w.enter(from.node, &b, from.slot)
		w.scanValue(from.slot, l, link)
		return
	}
	if l.isPointer {
		if l.elem == unresolved {
			l.elem = w.layoutOf(w.rt.Elem(l.typ))
		}
		id = l.elem
	}
	b.kind, b.typ, b.userType = Object, w.layouts[id].typ, w.layouts[id].user
	if o.NoScan { // it gets a node all the same, to name the container's elements
		w.enterObject(o, &b, scanSmall, id, from)
		return
	}
	w.followPointer(p, o, &b, id, from)
}
