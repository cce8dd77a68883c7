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
// The runtime never frees a g, but uses that of a goroutine that has ended for a new one.
func (w *Walker) eachGoroutine(visit func(g uint64)) {
	var count uint64
	w.try(func() { count = w.rt.Goroutines() })
	for i := range count {
		w.spend(typeCost)
		w.try(func() { visit(w.rt.Goroutine(i)) })
	}
}

// markNonOwners marks the objects that lead to everything and own nothing: the walker's own state, and each g.
func (w *Walker) markNonOwners() {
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
			if p := w.rt.Word(o.Base + uint64(bits.TrailingZeros64(mask))*rt.WordSize); p != 0 && w.findNew(p, &target) {
				w.postpone(p, &target, noType, source{node: Root})
			}
		}
		w.drainIfHalfFull()
	})
	w.drain()
}

// scanStacks finishes one goroutine before the next, so that the older owns what two of them use.
func (w *Walker) scanStacks() {
	w.eachGoroutine(func(g uint64) {
		if s, ok := w.rt.StackOf(g); ok && !w.rt.IsCallers(&s) {
			w.scanStack(&s)
			w.drain()
		}
	})
}

// scanStack charges each frame to its function. The runtime's frames, and the wrapper of a go statement,
// count as part of the function that they call or, failing that, of the one that calls them.
//
// The collector stops a goroutine to scan it. This does not, and the runtime may copy the stack meanwhile to grow or
// shrink it. The old one stays mapped, so that gives stale words and no fault.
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
				w.chargeStack(node, unused)
				unused = 0
			} else if i < len(frames)-1 {
				continue
			}
			for ; first <= i; first++ {
				w.scanFrame(frames[first].Range, s.Range, node)
			}
		}
	}
}

func (w *Walker) chargeStack(frames NodeID, bytes uint64) {
	w.nodes[frames].Size += bytes
	w.nodes[frames].Used += bytes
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
