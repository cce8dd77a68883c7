package mark

import (
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// rootNode returns the one node of a kind for some code, or Root if the tree is full.
func (w *Walker) rootNode(kind model.RuntimeRoot, code uint64, entry rt.Type) NodeID {
	edge := w.addressEdge(StepRoot, code, uint64(kind))
	id, _ := w.enter(Root, &branch{edge: edge, kind: Records, typ: entry}, uint64(edge))
	w.nodes[id].Instances = 1
	return id
}

func (w *Walker) eachProcessor(visit func(p uint64)) {
	w.try(func() {
		for p := range w.rt.Processors {
			w.spend(typeCost)
			visit(p)
		}
	})
}

func (w *Walker) processorType(p uint64) *typeInfo {
	o, _ := w.rt.ObjectAt(p)
	t, _ := w.rt.Header(o)
	return &w.types[w.typeIDOf(t)]
}

// scanTimers takes the heaps of all processors as one container, since timers move between them.
// Each timer points back into its processor, so any path would lead to them if those were not marked.
func (w *Walker) scanTimers() {
	w.eachProcessor(func(p uint64) {
		l := w.processorType(p)
		for i := l.first; i < l.last; i++ {
			s, o := &w.slots[i], object{}
			if at := p + uint64(s.offset); s.content == slotSlice && w.rt.IsTimerEntry(s.typ) && w.findNew(w.rt.Word(at), &o) {
				node := w.rootNode(model.Timers, 0, s.typ)
				w.nodes[node].Entries += min(w.rt.Word(at+rt.WordSize), o.Size/uint64(max(s.length, 1)))
				w.enqueue(&w.ready, &o, scanSmallArray, w.elemOf(s), node)
				w.finish(&w.locals) // before the heap is replaced
			}
		}
	})
}

// scanProcessors takes the rest of what they keep, such as their caches.
func (w *Walker) scanProcessors() {
	w.eachProcessor(func(p uint64) { w.scanValue(p, w.processorType(p), Root) })
	w.drain()
}

// scanSpecials takes finalizers, cleanups and weak handles.
func (w *Walker) scanSpecials() {
	w.config.Index.Queued(func(s rt.Special) {
		node := w.rootNode(model.QueuedFinalizers, 0, 0)
		w.nodes[node].Entries++
		w.followSpecial(s, node, s.Object)
	})
	w.try(func() {
		w.rt.SpansWithSpecials(func() { w.spend(1) }, func(span rt.Span) {
			var lastCleaned uint64
			w.try(func() {
				w.rt.Specials(span, func(s rt.Special) {
					if w.spend(1); s.Kind != 0 {
						w.scanSpecial(s, s.Object == lastCleaned)
					}
					if s.Kind == rt.Cleanup {
						lastCleaned = s.Object
					}
				})
			})
		})
	})
}

// scanSpecial does as the collector does: it follows what a finalizer or a cleanup needs, and leaves the object itself
// unmarked. If that leads back to the object, it can never be freed. If not, it is garbage that the next collection finds.
func (w *Walker) scanSpecial(s rt.Special, repeated bool) {
	var o, handle object
	if !w.heap.find(s.Object, &o) {
		return
	}
	if s.Kind == rt.WeakHandle {
		if w.findNew(s.Arg, &handle) {
			w.claim(&handle, Root)
		}
		return
	}
	code, live := w.rt.CodeOf(s.Func), w.heap.marked(&o)
	var node NodeID
	switch {
	case code == 0: // the record has been freed
		return
	case live && s.Kind == rt.Finalizer:
	case live:
		if node = w.rootNode(model.RepeatedCleanups, code, 0); repeated {
			w.nodes[node].Entries++
		}
	case s.Kind == rt.Finalizer:
		node = w.rootNode(model.FinalizerCycles, code, s.Type)
		w.scanUnclaimed(&o, w.typeIDOf(w.rt.Elem(s.Type)), node)
	default:
		node = w.rootNode(model.CleanupCycles, code, 0)
	}
	w.nodes[node].Last = s.Func
	w.followSpecial(s, node, 0)
	switch {
	case live:
	case w.heap.marked(&o):
		w.nodes[node].Entries++
	case s.Kind == rt.Finalizer:
		w.claim(&o, node)
	}
}

// scanUnclaimed follows the pointers of an object, and leaves it unmarked.
func (w *Walker) scanUnclaimed(o *object, l typeID, node NodeID) {
	it := item{addr: o.Base, count: uint32(o.Size), typ: l, node: node, task: scanGuessed}
	if o.Size > rt.MaxSmall {
		it.task = scanLarge
	}
	if !o.NoScan {
		w.push(&w.ready, it)
	}
}

// followSpecial walks all that a record's own pointers lead to, and one more.
func (w *Walker) followSpecial(s rt.Special, node NodeID, more uint64) {
	for i, p := range [...]uint64{s.Func, s.Caller, s.Arg, more} {
		var o object
		if p != 0 && w.findNew(p, &o) {
			w.postpone(p, &o, noType, source{position: uint64(i) * rt.WordSize, node: node})
		}
	}
	w.spend(1)
	w.finish(&w.locals)
}
