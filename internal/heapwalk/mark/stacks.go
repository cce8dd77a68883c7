package mark

import (
	"math/bits"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	frameBatch = 128
	maxUnused  = 8 << 10 // of a stack's unused bytes, how many to charge; more would hide growth between doublings
	maxLookups = 4 << 10 // of functions by address, each of which may allocate
)

// eachGoroutine calls visit with the address of each g, oldest first.
func (w *Walker) eachGoroutine(visit func(g uint64)) {
	var count uint64
	w.try(func() { count = w.rt.Goroutines() })
	for i := range count {
		w.spend(typeCost)
		w.try(func() { visit(w.rt.Goroutine(i)) })
	}
}

// fenceOff marks the objects that lead to everything and own nothing.
func (w *Walker) fenceOff() {
	claim := func(addr uint64) {
		var o object
		if w.findNew(addr, &o) {
			w.claim(&o, Root)
		}
	}
	w.try(func() { claim(w.config.Skip) })
	w.try(func() { claim(w.rt.GoroutineList()) })
	w.eachGoroutine(claim)
}

// scanGoroutines takes what only a g retains, such as its timer, its labels and its deferred calls.
func (w *Walker) scanGoroutines() {
	w.eachGoroutine(func(g uint64) {
		var o object
		if !w.heap.find(g, &o) || o.Size > rt.MaxSmall {
			return
		}
		for mask := w.rt.Mask(o.Base, o.Size); mask != 0; mask &= mask - 1 {
			var target object
			if p := rt.Word(o.Base + uint64(bits.TrailingZeros64(mask))*rt.WordSize); p != 0 && w.findNew(p, &target) {
				w.postpone(p, &target, noLayout, source{node: Root})
			}
		}
		w.drainIfCrowded()
	})
	w.drain()
}

// scanStacks finishes one goroutine before the next, so that the older owns what two of them use.
func (w *Walker) scanStacks() {
	w.eachGoroutine(func(g uint64) {
		var local byte
		if s, ok := w.rt.StackOf(g); ok && !s.Has(rt.AddressOf(&local)) {
			w.scanStack(&s)
			w.drain()
		}
	})
}

// scanStack charges each frame to its function. The runtime's frames, and the wrapper of a go statement,
// count as part of the function that they call or, failing that, of the one that calls them.
func (w *Walker) scanStack(s *rt.Stack) {
	unused := min(s.Unused(), maxUnused)
	for {
		frames := w.rt.NextFrames(s, w.frames[:])
		if len(frames) == 0 {
			return
		}
		node, first := Root, 0
		for i, f := range frames {
			if own := w.frameNode(f.PC); own != Root {
				node = own
				w.nodes[node].Entries++
				w.nodes[node].Size += unused
				unused = 0
			} else if i < len(frames)-1 {
				continue
			}
			for ; first <= i; first++ {
				w.scanFrame(frames[first].Range, node)
			}
		}
	}
}

// frameNode returns the node of the function that a return address is in, or Root for the runtime and wrappers.
func (w *Walker) frameNode(pc uint64) NodeID {
	key := w.addressEdge(keyPC, pc, 0)
	if id, ok := w.table.get(Root, key); ok || w.lookups == maxLookups {
		return NodeID(id)
	}
	w.lookups++
	entry, id := w.rt.FuncEntry(pc-1), Root
	if name := w.rt.FuncName(entry); name != "" && !strings.HasPrefix(name, "runtime.") && !strings.Contains(name, ".gowrap") {
		if id, _ = w.enter(Root, &branch{edge: w.addressEdge(StepFrame, entry, 0), kind: Frame}, entry); id != Root {
			w.nodes[id].Instances = 1
		}
	}
	w.table.put(Root, key, int32(id))
	return id
}

// scanFrame takes every word that could be a pointer, since it does not know which are live.
func (w *Walker) scanFrame(frame rt.Range, node NodeID) {
	if node != Root {
		w.nodes[node].Size += frame.Size()
	}
	for at := frame.Start &^ (rt.WordSize - 1); at < frame.End; at += rt.WordSize {
		w.spend(1)
		var o object
		p := rt.Word(at)
		if p == 0 || !w.findNew(p, &o) || w.rt.IsFree(o.Base) {
			continue
		}
		from := source{slot: at, position: min(frame.End-at, maxDistinctBytes) &^ (rt.WordSize - 1), node: node}
		switch w.classify(p, &o, at) {
		case localStruct:
			w.followUntyped(from, around(at))
		case localContainer:
			w.push(&w.locals, item{addr: at, count: uint32(from.position), node: node, task: readLocal})
		default:
			w.leaveStray(item{p, at, uint32(from.position), noLayout, node, identify})
		}
		w.drainIfCrowded()
	}
}

// around is the words that may belong to the same value as a slot of a stack.
func around(slot uint64) rt.Range {
	return rt.Range{Start: slot - rt.MapDirectory, End: slot - rt.MapDirectory + rt.MapSize}
}

func (w *Walker) readLocal(it *item) {
	w.followUntyped(source{it.addr, uint64(it.count), it.node}, around(it.addr))
}

type local uint8

const (
	localStruct    local = iota
	localContainer       // it may be a copy of a field, which should get the name
	localStray           // it points into a container or a chain, as a loop's variable does
)

func (w *Walker) classify(p uint64, o *object, slot uint64) local {
	if _, ok := mapAt(slot, around(slot)); ok || w.rt.IsMap(o.Object) || w.rt.ChanElem(o.Object) != 0 {
		return localContainer
	}
	if o.NoScan {
		if o.Size < largeArray {
			return localStruct
		}
		return localContainer
	}
	if _, _, ok := sliceAt(slot, around(slot), (o.End()-p)/rt.WordSize); ok && o.Size >= largeArray {
		return localContainer
	}
	if o.Size > rt.MaxSmall {
		if t, _ := w.rt.Header(o.Object); isWhole(p, o, t.Size()) && !w.rt.IsGroup(t) {
			return localStruct
		}
		return localStray
	}
	if p != o.Base || w.isInnerNode(o) {
		return localStray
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
		p := rt.Word(o.Base + uint64(bits.TrailingZeros64(rest))*rt.WordSize)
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
