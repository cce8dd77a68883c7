package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

// scanBuckets takes a map of before Go 1.24. The old array comes first, since entries move from it to the new.
func (w *Walker) scanBuckets(it item) {
	m := rt.Map(it.addr)
	if old := w.rt.OldBuckets(m); old != 0 && it.count == 0 {
		it.count++
		w.resume(it)
		w.followGroups(old, &it)
		return
	}
	w.followGroups(w.rt.ReadMap(m).Directory, &it)

	var o object
	if !w.findNew(w.rt.MapExtra(m), &o) {
		return
	}
	w.claim(&o, it.node)
	for _, list := range w.rt.ChainedLists(o.Base) {
		if !w.findNew(list, &o) {
			continue
		}
		if w.claim(&o, it.node); w.findNew(w.rt.Word(list), &o) && !o.NoScan {
			w.claim(&o, it.node)
			w.push(&w.ready, item{addr: o.Base, count: uint32(o.Size / rt.WordSize), node: it.node, task: scanWords})
		}
	}
}

// followSplitMap reports whether o is the first part of a sync.Map of before Go 1.24, and if so takes both of its
// maps as one container. They change places as it is used, and the newer has all of the entries.
func (w *Walker) followSplitMap(o *object, b branch, from source) bool {
	maps, bucket := w.rt.SplitMap(from.slot, o.Object)
	if bucket == 0 {
		return false
	}
	newest := maps[1]
	if newest == 0 {
		newest = maps[0]
	}
	b.kind, b.typ = SyncMap, 0
	length := w.rt.ReadMap(newest).Len
	node := w.enterContainer(from.node, &b, from.slot, length, from.slot)
	w.claim(o, node)
	for _, m := range maps {
		var header object
		if w.findNew(uint64(m), &header) {
			w.claim(&header, node)
			w.push(w.queueFor(length), item{addr: uint64(m), typ: w.typeIDOf(bucket), node: node, task: scanMap})
		}
	}
	return true
}

func (w *Walker) followUntypedSplitMap(o *object, from source, within rt.Range) bool {
	return w.rt.HasBuckets() && within.Has(from.slot+rt.WordSize) && w.followSplitMap(o, w.found(SyncMap, 0, from), from)
}

// followSplitEntry charges an entry and its interface to the map, so that the value is the map's child.
func (w *Walker) followSplitEntry(entry *object, node NodeID) {
	var box, value object
	if w.claim(entry, node); !w.findNew(w.rt.Word(entry.Base), &box) {
		return
	}
	w.claim(&box, node)
	at := box.Base + rt.WordSize
	switch p := w.rt.Word(at); {
	case !w.heap.find(p, &value):
	case w.heap.marked(&value):
		w.noteShared(&value, node)
	default:
		w.followInterface(p, &value, w.typeIDByWord(w.rt.Word(box.Base), false), source{slot: at, node: node})
	}
}
