package mark

import (
	"math/bits"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A local is a kind of pointer on a stack.
type local uint8

const (
	localStruct    local = iota
	localContainer       // it may be a copy of a field, which should get the name
	localArray           // the same, and it may be an array that its slice has outgrown
	localOther           // it points into a container or a chain, as a loop's variable does
)

// A frameArray is the last array seen in a frame.
type frameArray struct {
	pointer        item
	size, identity uint64
}

// scanFrame takes the words that the stack maps call live. Where there is no map it takes every word that could be a
// pointer, as the collector does for a frame that a signal has preempted, and like it skips free objects.
func (w *Walker) scanFrame(s *rt.Stack, frame, callee rt.MappedFrame, site *callSite) {
	if site.node != Root {
		w.chargeStack(site.node, frame.Size())
	}
	var last frameArray
	w.spend(1)
	w.rt.FramePointers(s, frame, callee, func(at uint64, mapped bool) {
		w.spend(1)
		p := w.rt.Word(at)
		if p == 0 || s.Has(p) || w.rt.Text.Has(p) { // most words are these, which need no search
			return
		}
		var o object
		if !w.findNew(p, &o) || w.rt.IsFree(o.Base) {
			return
		}
		position := min(frame.End-at, maxDistinctBytes) &^ (rt.WordSize - 1)
		pointer := source{at, position, site.node}.item(p, noType)
		switch kind := w.classify(p, &o, at); {
		case kind == localOther:
			w.push(&w.unowned, pointer)
		case site.owner == guards:
			pointer.task = readLocal
			w.push(&w.guards, pointer)
		case kind == localArray:
			last = w.dropStaleCopy(last, frameArray{pointer, o.Size, w.identityOf(&o)})
		case kind == localStruct && mapped:
			w.followUntyped(p, &o, pointer.source(), w.rt.MapAround(at))
		default:
			w.deferLocal(pointer)
		}
		w.drainIfHalfFull()
	})
	if last.size > 0 {
		w.deferLocal(last.pointer)
	}
}

// dropStaleCopy returns the array to compare with the next. Of two that begin alike, the smaller is a stale copy.
func (w *Walker) dropStaleCopy(last, next frameArray) frameArray {
	switch {
	case last.size == 0:
	case last.identity != next.identity:
		w.deferLocal(last.pointer)
	case last.size > next.size:
		w.push(&w.unowned, next.pointer)
		return last
	default:
		w.push(&w.unowned, last.pointer)
	}
	return next
}

func (w *Walker) deferLocal(pointer item) {
	pointer.task = readLocal
	w.push(&w.locals, pointer)
}

// readLocal follows a slot of a stack. If the slot has changed, the words beside it say nothing of what it held.
func (w *Walker) readLocal(it *item) {
	var o object
	switch {
	case !w.findNew(it.addr, &o):
	case w.rt.Word(it.slot) == it.addr:
		w.followUntyped(it.addr, &o, it.source(), w.rt.MapAround(it.slot))
	default:
		w.push(&w.unowned, it.source().item(it.addr, noType))
	}
}

// classify sorts a word of a stack by how likely it is to own what it points to.
func (w *Walker) classify(p uint64, o *object, slot uint64) local {
	if _, ok := w.mapAt(slot, w.rt.MapAround(slot)); ok || w.rt.IsMap(o.Object) || w.rt.ChanElem(o.Object) != 0 {
		return localContainer
	}
	if w.rt.IsMapExtra(slot) {
		return localOther
	}
	if _, ok := w.arrayOf(o); ok {
		return localArray
	}
	if o.NoScan {
		return localStruct
	}
	if o.Size > rt.MaxSmall {
		if t, _ := w.rt.Header(o.Object); isWhole(p, o, w.rt.Size(t)) && !w.rt.IsGroup(t) {
			return localStruct
		}
		return localOther
	}
	if p != o.Base || w.isInnerNode(o) {
		return localOther
	}
	return localStruct
}

// isInnerNode reports whether a small object looks like a part of a map, or points to another of its own shape.
func (w *Walker) isInnerNode(o *object) bool {
	if w.rt.IsTable(o.Object) || w.rt.IsTrieBranch(o.Object) {
		return true
	}
	mask := w.rt.Mask(o.Base, o.Size)
	for rest := mask; rest != 0; rest &= rest - 1 {
		var next object
		p := w.rt.Word(o.Base + uint64(bits.TrailingZeros64(rest))*rt.WordSize)
		if !w.heap.find(p, &next) || next.NoScan || next.Base == o.Base {
			continue
		}
		isDirectory := rest == mask && mask == 1<<(o.Size/rt.WordSize)-1 && w.rt.IsTable(next.Object)
		if isDirectory || (next.Size == o.Size && w.rt.Mask(next.Base, next.Size) == mask) {
			return true
		}
	}
	return false
}
