package mark

import "github.com/leakguard/go-leakguard/internal/heapwalk/rt"

const (
	largeContainer = 64   // entries; a smaller container is walked with the struct that it is in
	largeArray     = 1024 // bytes; a smaller array is not worth pinning, and a smaller string gets no node
)

func (w *Walker) queueFor(entries uint64) *queue {
	if entries > largeContainer {
		return &w.large
	}
	return &w.ready
}

// followSlice takes the slice or string at slot at, whose pointer p leads into the array o.
func (w *Walker) followSlice(at, p uint64, o *object, s *slot, parent NodeID) {
	length := w.rt.Word(at + rt.WordSize)
	if length > o.Size || length*uint64(s.length) > o.Size { // read while it was being replaced
		length = o.Size / uint64(max(s.length, 1))
	}
	elem, entries := noType, length
	if !o.NoScan && s.content == slotSlice {
		elem, entries = w.elemOf(s), w.occupied(p, o, length, w.rt.Word(at+2*rt.WordSize), uint64(s.length))
	}
	w.enterArray(o, &s.branch, elem, source{slot: at, node: parent}, entries, length*uint64(s.length))
}

// occupied is a slice's length, less its zero values if it may be a ring buffer or a hash table.
// Those are as long as their capacity, whatever they hold.
func (w *Walker) occupied(p uint64, o *object, length, capacity, size uint64) (count uint64) {
	if o.NoScan || o.Size < largeArray || length != capacity || size < rt.WordSize || length*size > o.End()-p {
		return length
	}
	cycle := w.heap.cycle
	for value := p; value < p+length*size; value += size {
		at := value
		for at < value+size && w.rt.Word(at) == 0 {
			at += rt.WordSize
		}
		if at < value+size {
			count++
		}
		w.spend(1 + (at-value)/(8*rt.WordSize))
	}
	if cycle != w.heap.cycle && w.rt.IsFree(p) { // it was replaced meanwhile, and must not be scanned
		o.NoScan = true
	}
	return count
}

func (w *Walker) enterArray(o *object, b *branch, elem typeID, from source, length, used uint64) {
	if o.Size < largeArray {
		w.enqueue(&w.ready, o, scanSmallArray, elem, w.enterContainer(from.node, b, from.slot, length, 0))
		return
	}
	node := w.enterContainer(from.node, b, from.slot, length, w.identityOf(o))
	if used > 0 { // an empty slice is spare room, and no piece of anything
		w.nodes[node].Arrays += o.Size
		w.nodes[node].Used += used
	}
	w.enqueue(w.queueFor(length), o, scanSmallArray, elem, node)
}

// identityOf hashes the start of a large array. Appending moves an array, but keeps its first values.
func (w *Walker) identityOf(o *object) uint64 {
	_, data := w.rt.Header(o.Object)
	return Hash(w.rt.Word(data), w.rt.Word(data+rt.WordSize))
}

// noteSubslice counts a slice or a string whose large array is already marked.
func (w *Walker) noteSubslice(at uint64, s *slot, parent NodeID) {
	if value, ok := w.table.get(parent, s.edge); ok {
		w.nodes[value>>arrivalBits].Used += w.rt.Word(at+rt.WordSize) * uint64(s.length)
	}
}

func (w *Walker) followMap(o *object, b *branch, group typeID, from source) {
	if o.Size != w.rt.Layout.Map.Header.Size || o.NoScan {
		w.postpone(o.Base, o, noType, from)
		return
	}
	w.claim(o, w.enterMap(rt.Map(o.Base), b, group, from))
}

// enterMap takes a map's header. A map of up to eight entries points straight to one group of slots. A larger one has
// a directory of tables, each with an array of groups, and all of those are charged to the map's node.
func (w *Walker) enterMap(m rt.Map, b *branch, group typeID, from source) NodeID {
	header := w.rt.ReadMap(m)
	if !w.rt.CanHold(header) {
		header.Len = 0
	}
	node := w.enterContainer(from.node, b, from.slot, header.Len, uint64(m))
	it := item{addr: uint64(m), typ: group, node: node, task: scanMap}
	if header.Tables == 0 && w.nodes[node].turn <= w.rank {
		w.followGroups(header.Directory, &it)
	} else {
		w.push(w.queueFor(header.Len), it)
	}
	return node
}

// scanMap takes one table. It reads the header each time, since the directory may have been replaced.
// A table that has not split yet fills several places of the directory, and its mark keeps it from counting twice.
func (w *Walker) scanMap(it item) {
	if w.rt.HasBuckets() {
		w.scanBuckets(it)
		return
	}
	header := w.rt.ReadMap(rt.Map(it.addr))
	directory, tables := header.Directory, header.Tables
	if tables == 0 {
		w.followGroups(directory, &it)
		return
	}
	var o object
	if !w.heap.find(directory, &o) || uint64(it.count) >= min(tables, (o.End()-directory)/rt.WordSize) {
		return
	}
	if !w.heap.marked(&o) {
		w.claim(&o, it.node)
	}
	if rest := it; uint64(it.count)+1 < tables {
		rest.count++
		w.resume(rest)
	}
	if w.findNew(w.rt.Word(directory+uint64(it.count)*rt.WordSize), &o) && w.rt.IsTable(o.Object) {
		w.claim(&o, it.node)
		w.followGroups(w.rt.Groups(o.Object), &it)
	}
}

func (w *Walker) followGroups(groups uint64, m *item) {
	var o object
	if w.findNew(groups, &o) {
		w.enqueue(&w.ready, &o, scanSmallArray, m.typ, m.node)
	}
}

// followChan takes a channel's buffer, but not its waiters, which lead to goroutines.
// A buffer without pointers is in the same object as the channel, and so is already marked.
func (w *Walker) followChan(o *object, b *branch, elem typeID, from source) {
	if w.rt.ChanElem(o.Object) == 0 {
		w.postpone(o.Base, o, noType, from)
		return
	}
	values, length := w.rt.ChanBuffer(o.Object)
	node := w.enterContainer(from.node, b, from.slot, length, o.Base)
	w.claim(o, node)
	var buffer object
	if w.findNew(values, &buffer) {
		w.enqueue(w.queueFor(length), &buffer, scanSmallArray, elem, node)
	}
}

func (w *Walker) followTrie(o *object, b *branch, from source) {
	if !w.rt.IsTrieBranch(o.Object) {
		w.postpone(o.Base, o, noType, from)
		return
	}
	node := w.enterContainer(from.node, b, from.slot, 0, o.Base)
	w.claim(o, node)
	w.push(&w.large, item{addr: o.Base, node: node, task: scanTrie})
}

// scanTrie takes a node of a sync.Map, which is a hash trie of branches and entries. Its pointers are to a header that
// both begin with, so their type does not say which they lead to. The item's count is 1 for an entry.
func (w *Walker) scanTrie(it *item) {
	l := &w.rt.Layout.SyncMap
	if it.count == 0 {
		children := it.addr + l.Children
		for at, end := children, children+l.FanOut*rt.WordSize; at < end; at += rt.WordSize {
			if p := w.rt.Word(at); p != 0 {
				w.followTrieNode(at, p, it.node)
			}
		}
		return
	}
	if n := &w.nodes[it.node]; n.Kind == SyncMap {
		n.Entries++
	}
	if p := w.rt.Word(it.addr + l.Overflow); p != 0 {
		w.followTrieNode(it.addr+l.Overflow, p, it.node)
	}
	for _, offset := range [...]uint64{l.Key, l.Value} {
		var o object
		switch at := it.addr + offset; {
		case !w.heap.find(w.rt.Word(at), &o):
		case w.heap.marked(&o):
			w.noteShared(&o, it.node)
		default:
			t := w.typeIDByWord(w.rt.Word(at-rt.WordSize), false)
			w.followInterface(w.rt.Word(at), &o, t, source{slot: at, position: offset, node: it.node})
		}
	}
}

func (w *Walker) followTrieNode(at, p uint64, node NodeID) {
	var o object
	if !w.findNew(p, &o) {
		return
	}
	it := item{addr: o.Base, node: node, task: scanTrie}
	if w.rt.IsTrieEntry(o.Object) {
		it.count = 1
	} else if !w.rt.IsTrieBranch(o.Object) {
		w.postpone(p, &o, noType, source{slot: at, node: node})
		return
	}
	w.claim(&o, node)
	w.push(&w.ready, it)
}
