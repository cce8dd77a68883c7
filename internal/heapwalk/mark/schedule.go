package mark

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// push adds work to q. Work in a ranked container waits for its turn, and work that finds its queue full is done early.
func (w *Walker) push(q *queue, it item) {
	it.cycle = w.heap.cycle
	if w.nodes[it.node].turn > w.rank {
		q = &w.ranked
	}
	if q.full() {
		if q = &w.ready; q.full() {
			w.dropped++
			return
		}
	}
	*q.add() = it
}

// resume puts back the rest of a large container, so that it is finished before the next is begun.
func (w *Walker) resume(it item) {
	if w.large.full() {
		w.push(&w.ready, it)
	} else {
		w.large.addFirst(it)
	}
}

// drain scans all that can be reached without entering a large container.
func (w *Walker) drain() {
	for !w.try(w.runBatches) {
		w.spend(1)
	}
}

func (w *Walker) runBatches() {
	for {
		for len(w.pending) > 0 {
			it := &w.pending[0]
			w.pending = w.pending[1:] // first, so that a fault loses only this item
			if it.cycle == w.heap.cycle || w.survived(it) {
				it.cycle = w.heap.cycle
				w.run(it)
			}
		}
		switch {
		case w.ready.size > 0:
			if w.pending = w.ready.takeBatch(w.batch[:]); w.sorter.container != Root {
				w.pending = w.sorter.collect(w.pending)
			}
		case w.untyped.size > 0:
			w.pending = w.untyped.takeBatch(w.batch[:])
		default:
			return
		}
		w.spend(uint64(len(w.pending)))
		if len(w.pending) > 1 {
			w.prefetch()
		}
	}
}

// survived reports whether an item's object seems to have outlived the collections since it was queued.
// A queue keeps nothing alive, so the object may have been swept and its memory given to another.
func (w *Walker) survived(it *item) bool {
	w.lastStale = w.steps
	if it.task == scanMap { // it reads the header afresh, which may be on a stack
		return true
	}
	var o object
	if !w.heap.find(it.addr, &o) || w.rt.IsFree(o.Base) {
		return false
	}
	switch it.task {
	case scanSmall, scanSmallArray, scanGuessed, scanLarge:
		return o.Base == it.addr && uint32(o.Size) == it.count && !o.NoScan
	case scanValues:
		return it.addr+uint64(it.count)*w.types[it.typ].size <= o.End() && !o.NoScan
	case scanTrie:
		return w.rt.IsTrieBranch(o.Object) || w.rt.IsTrieEntry(o.Object)
	}
	return true
}

// prefetch loads from each object of the batch, so that their cache misses overlap.
func (w *Walker) prefetch() {
	if w.rt.Batches() {
		w.announce()
		return
	}
	var sum uint64
	for i := range w.pending {
		addr := w.pending[i].addr &^ (rt.WordSize - 1)
		sum += w.rt.Prefetch(addr) + w.rt.Prefetch(w.rt.MaskAddress(addr))
	}
	w.prefetched = sum
}

// drainFirst does the first item of q, and all that it leads to.
func (w *Walker) drainFirst(q *queue) {
	w.batch[0] = q.takeFirst()
	w.pending = w.batch[:1]
	w.spend(1)
	w.drain()
}

func (w *Walker) drainQueue(q *queue) {
	for q.size > 0 {
		w.drainFirst(q)
	}
}

// finish walks all that the work so far leads to, and then all that a queue does.
func (w *Walker) finish(q *queue) {
	w.drain()
	for w.drainContainers(); q.size > 0; w.drainContainers() {
		w.drainQueue(q)
	}
}

// drainContainers walks large containers, then ranked ones, then chains.
// Chains are last so that the map of an LRU cache, whose length is exact, owns the entries and its list does not.
func (w *Walker) drainContainers() {
	for {
		switch {
		case w.large.size > 0:
			w.drainLarge()
		case w.ranked.size > 0:
			w.drainNextRank()
		case w.chains.size > 0:
			w.try(func() { w.refreshHead(&w.chains.items[w.chains.head]) })
			w.drainFirst(&w.chains)
		default:
			w.rank = 0
			return
		}
	}
}

// refreshHead reads the head of a link's chain again. The link was found long ago, and may have left the chain.
func (w *Walker) refreshHead(link *item) {
	n := &w.nodes[link.node]
	if n.Kind != Object || n.Instances != 1 || link.task == identify {
		return
	}
	var o object
	if p := w.rt.Word(n.Slot); w.findNew(p, &o) && o.Size == uint64(link.count) && !w.rt.IsFree(p) {
		n.Entries++
		w.enqueue(&w.ready, &o, link.task, link.typ, link.node)
	}
}

func (w *Walker) drainNextRank() {
	q := &w.ranked
	w.rank = math.MaxUint8
	for i := range q.size {
		w.rank = min(w.rank, w.nodes[q.items[q.index(i)].node].turn)
	}
	w.spend(uint64(q.size))
	for range q.size {
		if w.nodes[q.items[q.head].node].turn <= w.rank {
			w.drainFirst(q)
		} else {
			it := q.takeFirst()
			*q.add() = it
		}
	}
}

func (w *Walker) run(it *item) {
	switch it.task {
	case scanSmall, scanSmallArray, scanGuessed:
		w.scanSmall(it)
	case scanLarge:
		w.scanLarge(it)
	case scanValues:
		w.scanValues(*it)
	case scanWords:
		w.scanWords(*it)
	case scanMap:
		w.scanMap(*it)
	case scanTrie:
		w.scanTrie(it)
	case identify:
		w.identify(it)
	case readLocal:
		w.readLocal(it)
	}
}
