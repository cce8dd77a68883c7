package mark

import (
	"sort"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A source is where a pointer was found.
type source struct {
	slot     uint64
	position uint64 // tells it from the node's other pointers, if they have no type
	node     NodeID
}

// item is the work of identifying what p points to.
func (s source) item(p uint64, hint typeID) item {
	return item{addr: p, slot: s.slot, count: uint32(s.position), typ: hint, node: s.node, task: identify}
}

func (it *item) source() source { return source{it.slot, uint64(it.count), it.node} }

// scanWords takes memory whose pointers are not known, such as a value of a type made by reflect.
func (w *Walker) scanWords(it item) {
	count := min(it.count, slotsPerItem)
	within := rt.Range{Start: it.addr, End: it.addr + uint64(it.count)*rt.WordSize}
	if rest := it; count < it.count {
		rest.addr, rest.count = it.addr+uint64(count)*rt.WordSize, it.count-count
		w.resume(rest)
	}
	w.spend(uint64(count))
	for i := range uint64(count) {
		var o object
		at := it.addr + i*rt.WordSize
		if p := w.rt.Word(at); w.findNew(p, &o) && !w.rt.IsFree(o.Base) {
			w.followUntyped(p, &o, source{slot: at, node: it.node}, within)
		}
	}
}

// followUntyped takes a pointer of unknown type. The words beside it may show it to be part of a larger value.
func (w *Walker) followUntyped(p uint64, o *object, from source, within rt.Range) {
	if l := w.interfaceAt(from.slot, within); l != noType {
		w.followInterface(p, o, l, from)
	} else if m, ok := w.mapAt(from.slot, within); ok {
		b, group := w.foundMap(m, from)
		w.enterMap(m, &b, group, from)
	} else if !w.followUntypedSlice(p, o, from, within) && !w.followUntypedSplitMap(o, from, within) {
		w.postpone(p, o, noType, from)
	}
}

// interfaceAt returns the dynamic type, if slot is the second word of an interface.
func (w *Walker) interfaceAt(slot uint64, within rt.Range) typeID {
	if !within.Has(slot - rt.WordSize) {
		return noType
	}
	return w.typeIDOf(w.rt.DynamicType(w.rt.Word(slot - rt.WordSize)))
}

// mapAt reports whether slot is in the header of a map that did not escape, and so is not an object of its own.
func (w *Walker) mapAt(slot uint64, within rt.Range) (rt.Map, bool) {
	header := w.rt.MapAround(slot)
	m := rt.Map(header.Start)
	return m, within.Has(header.Start) && within.Has(header.End-1) && w.rt.HasDirectory(m)
}

func (w *Walker) found(kind Kind, t rt.Type, from source) branch {
	// A position is a multiple of the word size, which leaves room for the kind.
	return branch{edge: w.addressEdge(StepFound, uint64(t), from.position|uint64(kind)), kind: kind, typ: t}
}

func (w *Walker) foundMap(m rt.Map, from source) (branch, typeID) {
	group := w.rt.GroupOf(m)
	return w.found(Map, group, from), w.typeIDOf(group)
}

// sliceAt reports whether the words after slot could be the length and capacity of a slice of so many bytes.
func (w *Walker) sliceAt(slot uint64, within rt.Range, room uint64) (length, capacity uint64, ok bool) {
	if !within.Has(slot + 2*rt.WordSize) {
		return 0, 0, false
	}
	length, capacity = w.rt.Word(slot+rt.WordSize), w.rt.Word(slot+2*rt.WordSize)
	return length, capacity, 0 < capacity && length <= capacity && capacity <= room
}

// followUntypedSlice reports whether o is a large array, and takes it if so.
func (w *Walker) followUntypedSlice(p uint64, o *object, from source, within rt.Range) bool {
	elem, ok := w.arrayOf(o)
	if !ok {
		return false
	}
	kind, size, room := Slice, max(w.rt.Size(elem), 1), o.End()-p
	length, capacity, ok := w.sliceAt(from.slot, within, room)
	switch {
	case o.NoScan && ok:
		kind, length = Bytes, length*(room/capacity)
	case o.NoScan && within.Has(from.slot+rt.WordSize) && w.rt.Word(from.slot+rt.WordSize)-1 < room: // a string
		kind, length = Bytes, w.rt.Word(from.slot+rt.WordSize)
	case o.NoScan:
		kind, length = Bytes, w.estimateLength(p, room, size)
	case !ok || capacity*size > room || capacity*size < room/2:
		length = w.estimateLength(p, room, size)
	}
	b := w.found(kind, elem, from)
	w.enterArray(o, &b, noType, from, w.occupied(p, o, length, capacity, size), length*size)
	return true
}

// arrayOf reports whether o may be the large array of a slice, and returns the type of its values if it has one.
func (w *Walker) arrayOf(o *object) (elem rt.Type, ok bool) {
	if o.Size < largeArray {
		return 0, false
	}
	if o.NoScan {
		return 0, w.rt.ChanElem(o.Object) == 0
	}
	elem, _ = w.rt.Header(o.Object)
	return elem, elem != 0 && w.rt.Size(elem) <= o.Size/2 && !w.rt.IsGroup(elem)
}

// estimateLength finds the length of a slice by where its array turns to zeros.
// The compiler may keep the length of a local slice anywhere, or in a register.
func (w *Walker) estimateLength(array, room, size uint64) uint64 {
	const probeWords = 8
	return uint64(sort.Search(int(room/size), func(i int) bool {
		start := (array + uint64(i)*size) &^ (rt.WordSize - 1)
		for at := start; at < min(start+probeWords*rt.WordSize, array+room); at += rt.WordSize {
			if w.rt.Word(at) != 0 {
				return false
			}
		}
		return true
	}))
}

// postpone leaves an object unmarked until the typed pointers have had their turn.
// The hint, if any, is the type of the part that p points to.
func (w *Walker) postpone(p uint64, o *object, hint typeID, from source) {
	if o.NoScan && o.Size < rt.MaxSmall {
		w.claim(o, from.node)
		return
	}
	w.push(&w.untyped, from.item(p, hint))
}

// identify claims an object that no typed pointer has led to.
func (w *Walker) identify(it *item) {
	var o object
	if !w.findNew(it.addr, &o) {
		return
	}
	if _, isArray := w.arrayOf(&o); isArray && w.isElement(&o, it.typ) {
		w.nodes[it.node].Arrays += o.Size
	}
	from := it.source()
	switch elem := w.rt.ChanElem(o.Object); {
	case elem != 0:
		b := w.found(Chan, elem, from)
		w.followChan(&o, &b, w.typeIDOf(elem), from)
	case o.NoScan:
		w.claim(&o, it.node)
	case o.Size > rt.MaxSmall:
		t, _ := w.rt.Header(o.Object)
		w.enterValue(&o, w.typeIDOf(t), from)
	case w.rt.IsMap(o.Object):
		b, group := w.foundMap(rt.Map(o.Base), from)
		w.followMap(&o, &b, group, from)
	case w.rt.IsTrieBranch(o.Object):
		b := w.found(SyncMap, 0, from)
		w.followTrie(&o, &b, from)
	case w.rt.IsSudog(o.Object) && it.node != Root:
		w.push(&w.unowned, item{addr: o.Base, node: Root, task: identify})
	default:
		w.identifySmall(&o, it, from)
	}
}

func (w *Walker) enterValue(o *object, id typeID, from source) {
	l := &w.types[id]
	b := branch{edge: w.addressEdge(StepValue, uint64(l.typ), from.position), kind: Object, typ: l.typ, userType: l.owner == users}
	w.enterObject(o, &b, scanGuessed, id, from)
}

// identifySmall takes an object that has only a bitmap. A closure starts with the address of its code, and anything
// else is matched with the binary's types by its size and pointers.
func (w *Walker) identifySmall(o *object, it *item, from source) {
	mask := w.rt.Mask(o.Base, o.Size)
	if code := w.rt.Word(o.Base); mask&1 == 0 && w.rt.Text.Has(code) {
		b := branch{edge: w.addressEdge(StepClosure, code, from.position), kind: Object}
		w.enterObject(o, &b, scanGuessed, w.typeIDOf(w.config.Index.Closure(code)), from)
		return
	}
	shape := Hash(mask, o.Size)
	if l := w.guess(o, mask, newEdge(keyGuess, shape, from.position), from.node); l != noType {
		w.enterValue(o, l, from)
		return
	}
	b := branch{edge: newEdge(StepShape, shape, from.position), kind: Object}
	hint, offset := &w.types[it.typ], it.addr-o.Base
	part := hint.mask << (offset / rt.WordSize)
	if part == 0 || offset+hint.size > o.Size || mask&part != part {
		w.enterObject(o, &b, scanGuessed, noType, from)
		return
	}
	node, _ := w.enter(from.node, &b, from.slot)
	w.claim(o, node)
	w.scanValue(it.addr, hint, node)
	w.scanMasked(rt.Range{Start: o.Base, End: o.End()}, mask&^part, node)
}

// guess lets the first object of a shape at a place in the tree decide for the rest.
func (w *Walker) guess(o *object, mask uint64, key Edge, node NodeID) typeID {
	if id, ok := w.table.get(node, key); ok || w.table.full() || node == Root {
		return typeID(id)
	}
	t, tried := w.config.Index.Guess(o.Object, mask)
	w.spend(uint64(tried) * typeCost)
	id := w.typeIDOf(t)
	w.table.put(node, key, int32(id))
	return id
}
