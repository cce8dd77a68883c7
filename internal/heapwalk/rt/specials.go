package rt

import (
	"math/bits"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// A SpecialKind says what the runtime has attached to an object.
type SpecialKind uint8

// The kinds that are roots.
const (
	Finalizer SpecialKind = iota + 1
	Cleanup
	WeakHandle
)

// A Special is a finalizer, a cleanup or a weak handle. The runtime keeps them outside the heap.
type Special struct {
	Kind SpecialKind
	// Object is what it is attached to. It is 0 for a cleanup that waits to be run.
	Object uint64
	// Type is that of the pointer that a finalizer is called with, if it is known.
	Type Type
	// Func is the function value to call, and Caller the runtime's closure that calls a cleanup.
	Func, Caller uint64
	// Arg points to a cleanup's argument, or is the weak handle.
	Arg uint64
}

// arenas yields the index of each of the heap's arenas.
func (r *Runtime) arenas(yield func(index uint64) bool) {
	list := r.Word(r.ArenaList)
	for i := range min(r.Word(r.ArenaList+WordSize), layout.Arenas) {
		if !yield(r.Word(list+i*WordSize) % layout.Arenas) {
			return
		}
	}
}

// SpansWithSpecials calls visit with each span whose bit its arena has set, and step for each word of those bits.
func (r *Runtime) SpansWithSpecials(step func(), visit func(Span)) {
	const pagesPerWord, wordsPerArena = 64, 1 << (ArenaShift - PageShift) / 64
	l := &r.Layout.Heap
	for index := range r.arenas {
		arena, start := r.Word(r.Arenas+index*WordSize), index<<ArenaShift+l.ArenaBase
		for i := range uint64(wordsPerArena) {
			step()
			for set := r.Word(arena + l.ArenaSpecials + i*WordSize); set != 0; set &= set - 1 {
				if s, ok := r.SpanOf(start + (i*pagesPerWord+uint64(bits.TrailingZeros64(set)))<<PageShift); ok {
					visit(s)
				}
			}
		}
	}
}

// Specials calls visit with each record of a span, in the order of their objects. One that is no root has no Kind.
func (r *Runtime) Specials(s Span, visit func(Special)) {
	l := &r.Layout.Special
	// A record that is freed meanwhile leads into a list of free ones, which is not sorted and may close a loop.
	var last, seen uint64
	for at, steps := r.Word(s.mspan+r.Layout.Span.Specials), 1; at != 0 && at != seen; steps++ {
		offset := r.specialOffset(at)
		if offset < last || offset >= s.Objects*s.ObjectSize {
			return
		}
		var special Special
		switch r.Uint8(at + l.Kind) {
		case l.KindFinalizer:
			special = Special{Kind: Finalizer, Func: r.Word(at + l.Finalizer), Type: r.TypeAt(r.Word(at + l.FinalizedType))}
		case l.KindCleanup:
			special = r.cleanupAt(at + l.Cleanup)
		case l.KindWeak:
			special = Special{Kind: WeakHandle, Arg: r.Word(at + l.WeakHandle)}
		}
		if steps&(steps-1) == 0 {
			seen = at
		}
		special.Object, last, at = s.Start+offset, offset, r.Word(at+l.Next)
		visit(special)
	}
}

// specialOffset is where a record's object is in its span.
func (r *Runtime) specialOffset(record uint64) uint64 {
	if r.Layout.Special.NarrowOffset != 0 {
		return r.Uint16(record + r.Layout.Special.Offset)
	}
	return r.Word(record + r.Layout.Special.Offset)
}

func (r *Runtime) cleanupAt(addr uint64) Special {
	l := &r.Layout.Special
	if l.CleanupArg == 0 { // before Go 1.26 there is only the caller, which has captured the function and its argument
		s := Special{Kind: Cleanup, Caller: r.Word(addr)}
		if r.CodeOf(s.Caller) != 0 {
			s.Func = r.capturedFunc(s.Caller)
		}
		return s
	}
	return Special{Kind: Cleanup, Func: r.Word(addr + l.CleanupFunc), Caller: r.Word(addr + l.CleanupCall), Arg: r.Word(addr + l.CleanupArg)}
}

// capturedFunc returns the function value that a closure has captured first, by value or by reference, or else the closure.
func (r *Runtime) capturedFunc(closure uint64) uint64 {
	value := r.Word(closure + WordSize)
	if r.CodeOf(value) != 0 {
		return value
	}
	if _, inHeap := r.SpanOf(value); inHeap && r.CodeOf(r.Word(value)) != 0 {
		return r.Word(value)
	}
	return closure
}

// CodeOf returns the entry of the function that a function value calls, or 0 if it is not one.
func (r *Runtime) CodeOf(value uint64) uint64 {
	if _, inHeap := r.SpanOf(value); (inHeap || r.inImage(value)) && r.Text.Has(r.Word(value)) {
		return r.Word(value)
	}
	return 0
}

// RunsFinalizers reports whether pc is in the runtime's loop that runs queued finalizers, or the one for cleanups.
func (r *Runtime) RunsFinalizers(pc uint64) bool {
	f := r.FunctionAt(pc)
	return r.isNamed(f, "runtime.runFinalizers") || r.isNamed(f, "runtime.runfinq") || r.isNamed(f, "runtime.runCleanups")
}

// A blockList is the layout of the blocks in which finalizers or cleanups wait to be run.
type blockList struct {
	link, count, first, each, size uint64
	read                           func(addr uint64) Special
}

// Queued calls visit with each finalizer and cleanup that waits to be run. Nothing says which of the collector's
// variables are the heads of their lists, so each is tried as both, and is believed as far as it leads to functions.
func (x *Index) Queued(visit func(Special)) {
	r, l := x.r, &x.r.Layout.Queues
	finalizerAt := func(addr uint64) Special {
		return Special{Kind: Finalizer, Func: r.Word(addr + l.FinalizerFunc), Object: r.Word(addr + l.FinalizerArg)}
	}
	for _, list := range [...]blockList{
		{l.FinalizerLink, l.FinalizerCount, l.Finalizers, l.FinalizerSize, l.FinalizerBlock, finalizerAt},
		{l.CleanupLink, l.CleanupCount, l.Cleanups, l.CleanupSize, l.CleanupBlock, r.cleanupAt},
	} {
		for _, head := range x.rootLists {
			Try(func() { r.readBlocks(r.Word(head), &list, visit) })
		}
	}
}

func (r *Runtime) readBlocks(block uint64, l *blockList, visit func(Special)) {
	// Blocks are never freed, so an old burst leaves many that are empty.
	const maxIdle = 1 << 12
	for idle := 0; idle < maxIdle && r.mayBeOffHeap(block); block = r.Word(block + l.link) {
		count := r.Uint32(block + l.count)
		if l.each == 0 || l.first+count*l.each > l.size {
			return
		}
		idle++
		for i := range count {
			if s := l.read(block + l.first + i*l.each); r.CodeOf(s.Func) != 0 {
				idle = 0
				visit(s)
			}
		}
	}
}

// mayBeOffHeap reports whether a word could point to memory that the runtime has mapped for itself.
func (r *Runtime) mayBeOffHeap(p uint64) bool {
	return p >= 1<<32 && p < 1<<layout.AddressBits && p%WordSize == 0 && !r.HasArena(p) && !r.inImage(p)
}
