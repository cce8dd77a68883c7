package mark

import (
	"math"
	"math/bits"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// slotsPerItem bounds what one item adds to the queue.
const slotsPerItem = 256

// enqueue claims an object, and has it scanned as one value of a type or an array of them.
// The runtime keeps objects without pointers in spans of their own, and those are never read.
func (w *Walker) enqueue(q *queue, o *object, t task, l typeID, node NodeID) {
	w.claim(o, node)
	if o.NoScan {
		return
	}
	if o.Size > rt.MaxSmall {
		t = scanLarge
	}
	if q.full() || w.nodes[node].turn > w.rank {
		w.push(q, item{addr: o.Base, count: uint32(o.Size), typ: l, node: node, task: t})
		return
	}
	it := q.add()
	it.addr, it.count, it.typ, it.node, it.task, it.cycle = o.Base, uint32(o.Size), l, node, t, w.heap.cycle
}

// scanSmall takes an object of up to 512 bytes, for which the runtime records only which words are pointers.
// It uses the type of the pointer that led here as far as that bitmap agrees with it, and the bitmap for the rest.
func (w *Walker) scanSmall(it *item) {
	size, l := uint64(it.count), &w.types[it.typ]
	var rest, end uint64
	if w.rt.Batches() {
		rest = w.likelyMask(it)
	} else {
		rest = w.rt.Mask(it.addr, size)
	}
	for l.mask != 0 && end+l.size <= size && (end == 0 || it.task == scanSmallArray) {
		want := l.mask << (end / rt.WordSize)
		if rest&want != want {
			break
		}
		rest, end = rest&^want, end+l.size
	}
	if rest != 0 && it.typ != noType && it.task != scanGuessed {
		w.unclaim(it)
		return
	}
	for offset := uint64(0); offset < end; offset += l.size {
		w.scanValue(it.addr+offset, l, it.node)
	}
	if rest != 0 {
		w.scanMasked(rt.Range{Start: it.addr, End: it.addr + size}, rest, it.node)
	}
}

// unclaim gives up an object that is not what its pointer said, and takes it later only if nothing else does.
// The pointer may have been stale, and the memory reused for a part of something large.
func (w *Walker) unclaim(it *item) {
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
	w.push(q, source{slot: it.addr, node: it.node}.item(it.addr, it.typ))
}

// scanMasked follows the words that a bitmap calls pointers, with no type to say what they lead to.
func (w *Walker) scanMasked(within rt.Range, mask uint64, node NodeID) {
	const maxDistinct = 8 // an object with more pointers may be an array, so they share a node
	distinct := bits.OnesCount64(mask) <= maxDistinct
	n := &w.nodes[node]
	isChain := n.Recursive && n.Edge.Step() == StepShape && !w.nearRoots
	for rest := mask; rest != 0; rest &= rest - 1 {
		var o object
		offset := uint64(bits.TrailingZeros64(rest)) * rt.WordSize
		p := w.rt.Word(within.Start + offset)
		if p == 0 || !w.findNew(p, &o) {
			continue
		}
		if isChain && o.Size == within.Size() && !o.NoScan && w.rt.Mask(o.Base, o.Size) == mask { // the next link
			n.Entries, n.Last = n.Entries+1, o.Base
			w.enqueue(&w.ready, &o, scanSmall, noType, node)
			continue
		}
		from := source{slot: within.Start + offset, node: node}
		if distinct {
			from.position = offset
		}
		w.followUntyped(p, &o, from, within)
	}
}

// scanLarge believes the object's header, whatever the pointer to it said. The header has the type of one
// element, which the collector repeats to the end of the object; the allocator has zeroed what is spare.
func (w *Walker) scanLarge(it *item) {
	var o object
	if !w.heap.find(it.addr, &o) || o.NoScan || o.Size <= rt.MaxSmall {
		return
	}
	t, data := w.rt.Header(o.Object)
	values := item{addr: data, typ: w.typeIDOf(t), node: it.node, task: scanValues, cycle: it.cycle}
	each := w.types[values.typ].size
	if values.typ == noType {
		values.task, each = scanWords, rt.WordSize
	}
	values.count = uint32(min((o.End()-data)/each, math.MaxUint32))
	w.run(&values)
}

// scanValues takes a part of an array and puts the rest back, as the collector splits a large object into oblets.
func (w *Walker) scanValues(it item) {
	l := &w.types[it.typ]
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
func (w *Walker) scanValue(addr uint64, l *typeInfo, node NodeID) {
	var o object
	slots := w.slots[l.first:l.last]
	for i := range slots {
		s := &slots[i]
		at := addr + uint64(s.offset)
		if s.content == slotArray {
			w.followArray(at, s, node)
			continue
		}
		p := w.rt.Word(at)
		if p == 0 { // apart from the next test, it takes fewer instructions
			continue
		}
		if !w.heap.find(p, &o) {
			continue
		}
		if s.watched && len(w.watched) < cap(w.watched) {
			w.watched = append(w.watched, p)
		}
		switch {
		case w.heap.marked(&o):
			w.noteShared(&o, node)
			if o.Size >= largeArray && (s.content == slotSlice || s.content == slotString) {
				w.noteSubslice(at, s, node)
			}
		case s.content == slotString && o.NoScan && o.Size < largeArray:
			w.claim(&o, node)
		default:
			w.follow(at, p, &o, s, node)
		}
	}
}

// follow takes the pointer p at slot at to the unmarked object o.
func (w *Walker) follow(at, p uint64, o *object, s *slot, node NodeID) {
	switch s.content {
	case slotPointer:
		w.followPointer(p, o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case slotString, slotSlice:
		w.followSlice(at, p, o, s, node)
	case slotMap:
		w.followMap(o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case slotChan:
		w.followChan(o, &s.branch, w.elemOf(s), source{slot: at, node: node})
	case slotTrie:
		w.followTrie(o, &s.branch, source{slot: at, node: node})
	case slotBucket:
		w.enqueue(&w.ready, o, scanSmallArray, w.elemOf(s), node)
	case slotSplitMap:
		// While it is too small to be recognized it is an object, so the container has an edge of its own.
		if from := (source{slot: at, node: node}); !w.followSplitMap(o, branch{edge: s.edge | 1, user: s.user}, from) {
			w.followPointer(p, o, &s.branch, w.elemOf(s), from)
		}
	case slotSplitEntry:
		w.followSplitEntry(o, node)
	case slotAny, slotInterface:
		link, _ := w.enter(node, &s.branch, at)
		l := w.typeIDByWord(w.rt.Word(at-rt.WordSize), s.content == slotInterface)
		w.followInterface(p, o, l, source{slot: at, node: link})
	default:
		link, _ := w.enter(node, &s.branch, at)
		w.postpone(p, o, noType, source{slot: at, node: link})
	}
}

func (w *Walker) followArray(at uint64, s *slot, node NodeID) {
	link, _ := w.enter(node, &s.branch, at)
	it := item{addr: at, count: s.length, typ: w.elemOf(s), node: link, task: scanValues}
	if it.typ == noType {
		it.task, it.count = scanWords, uint32(uint64(s.length)*w.rt.Size(s.typ)/rt.WordSize)
	}
	w.push(&w.large, it)
}

// followPointer takes p, which points to a value of type l in o.
func (w *Walker) followPointer(p uint64, o *object, b *branch, l typeID, from source) {
	if o.NoScan && !w.isElement(o, l) {
		w.claim(o, from.node)
		return
	}
	if !isWhole(p, o, w.types[l].size) {
		// The edge differs from that of a whole object, which would count as a link of a chain.
		link, _ := w.enter(from.node, &branch{edge: b.edge | 1, typ: b.typ, user: b.user}, from.slot)
		w.postpone(p, o, l, source{slot: from.slot, node: link})
		return
	}
	w.enterObject(o, b, scanSmall, l, from)
}

func (w *Walker) enterObject(o *object, b *branch, t task, l typeID, from source) {
	node, how := w.enter(from.node, b, from.slot)
	if n := &w.nodes[node]; how == descended {
		n.Identity += o.Base
	} else if how == folded {
		n.Last = o.Base
	}
	q := &w.ready
	if w.types[l].owner == guards && !w.guardsTurn {
		q = &w.guards
	} else if how == folded && w.nearRoots {
		q = &w.chains
	}
	w.enqueue(q, o, t, l, node)
}

// isElement reports whether a value of type l is a small part of the large object o.
func (w *Walker) isElement(o *object, l typeID) bool {
	return o.Size >= largeArray && l != noType && w.types[l].size <= o.Size/2
}

// isWhole reports whether a value of so many bytes at p is all of o, and not a field or an element of it.
// The allocator rounds a size up to its class, and puts a header before a value of over 512 bytes.
func isWhole(p uint64, o *object, size uint64) bool {
	if o.Size <= rt.MaxSmall {
		return p == o.Base && layout.ClassSize(size) == o.Size
	}
	return p-o.Base <= rt.WordSize && size > o.Size/2
}

// followInterface takes an interface's second word p, given its dynamic type.
// A value that is one pointer is p itself, and p points to a copy of any other.
func (w *Walker) followInterface(p uint64, o *object, id typeID, from source) {
	if id == noType {
		w.postpone(p, o, noType, from)
		return
	}
	l := &w.types[id]
	b := branch{edge: w.addressEdge(StepValue, uint64(l.typ), from.position)}
	if l.direct && !l.isPointer {
		link, _ := w.enter(from.node, &b, from.slot)
		w.scanValue(from.slot, l, link)
		return
	}
	if l.isPointer {
		if l.elem == unresolved {
			l.elem = w.typeIDOf(w.rt.Elem(l.typ))
		}
		id = l.elem
	}
	b.kind, b.typ, b.userType = Object, w.types[id].typ, w.types[id].owner == users
	if o.NoScan && !w.isElement(o, id) { // it gets a node all the same, to name the container's elements
		w.enterObject(o, &b, scanSmall, id, from)
		return
	}
	w.followPointer(p, o, &b, id, from)
}
