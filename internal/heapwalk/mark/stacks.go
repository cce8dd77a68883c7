package mark

import (
	"math/bits"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	frameBatch = 128
	maxUnused  = 8 << 10 // of a stack's unused bytes, how many to charge; more would hide growth between doublings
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

// markNonOwners marks the objects that lead to everything and own nothing: the walker's own state, each p and each g.
func (w *Walker) markNonOwners() {
	claim := func(addr uint64) {
		var o object
		if w.findNew(addr, &o) {
			w.claim(&o, Root)
		}
	}
	w.try(func() { claim(w.config.Skip) })
	w.try(func() { claim(w.rt.GoroutineList()) })
	w.eachProcessor(claim)
	w.eachGoroutine(func(g uint64) {
		if claim(g); g != 0 {
			w.moment = Moment{max(w.moment.Goroutine, w.rt.GoroutineID(g)), max(w.moment.Wait, w.rt.WaitingSince(g))}
		}
	})
}

// scanGoroutines takes what only a g retains, such as its timer, its labels and its deferred calls.
func (w *Walker) scanGoroutines() {
	follow := func(p uint64) {
		var target object
		if p != 0 && w.findNew(p, &target) {
			w.postpone(p, &target, noType, source{node: Root})
		}
	}
	w.eachGoroutine(func(g uint64) {
		var o object
		if !w.heap.find(g, &o) || o.Size > rt.MaxSmall {
			return
		}
		for mask := w.rt.Mask(o.Base, o.Size); mask != 0; mask &= mask - 1 {
			follow(w.rt.Word(o.Base + uint64(bits.TrailingZeros64(mask))*rt.WordSize))
		}
		w.rt.DeferredPointers(g, func() { w.spend(1) }, follow)
		w.drainIfHalfFull()
	})
	w.drain()
}

// scanStacks finishes one goroutine before the next, so that the same one owns what two of them use in each walk.
// The user's come first. Those that have begun since the last walk may be passing, and come last.
func (w *Walker) scanStacks() {
	newest := w.config.Earlier.Goroutine
	w.eachGoroutine(func(g uint64) {
		switch s, ok := w.rt.StackOf(g); {
		case !ok:
		case newest != 0 && w.rt.GoroutineID(g) > newest && len(w.newcomers) < cap(w.newcomers):
			w.newcomers = append(w.newcomers, g)
		case len(w.helpers) < cap(w.helpers) && !w.runsUsersCode(s):
			w.helpers = append(w.helpers, g)
		default:
			w.scanStack(&s)
		}
	})
	for _, later := range [...][]uint64{w.helpers, w.newcomers} {
		for _, g := range later {
			w.try(func() {
				if s, ok := w.rt.StackOf(g); ok {
					w.scanStack(&s)
				}
			})
		}
	}
	w.drain()
}

// runsUsersCode reports whether a goroutine was started for the user's code, and does not just call it now and then.
func (w *Walker) runsUsersCode(s rt.Stack) bool {
	for _, f := range w.rt.NextFrames(&s, w.frames[:]) {
		if site := w.callSite(f.PC); site.node != Root && !site.launcher {
			return site.owner == users
		}
	}
	return false
}

// scanStack charges each frame to its function. The runtime's frames, and the wrapper of a go statement,
// count as part of the function that they call or, failing that, of the one that calls them.
// An outer call lasts longer than an inner one, so it is finished first.
//
// The collector stops a goroutine to scan it. This does not, and the runtime may copy the stack meanwhile to grow or
// shrink it. The old one stays mapped, so that gives stale words and no fault.
func (w *Walker) scanStack(s *rt.Stack) {
	if w.rt.IsCallers(s) {
		return
	}
	unused := min(s.Unused(), maxUnused)
	var inner rt.MappedFrame // the callee of the last frame in a batch
	for {
		frames := w.rt.NextFrames(s, w.frames[:])
		if len(frames) == 0 {
			return
		}
		sites := w.frameSites[:len(frames)]
		for i, f := range frames {
			sites[i] = w.callSite(f.PC)
		}
		mapped := func(i int) rt.MappedFrame {
			if i == len(frames) {
				return inner
			}
			return rt.MappedFrame{Frame: frames[i], Map: &sites[i].stackMap}
		}
		owner, first := &w.calls[0], 0
		for i, site := range sites {
			if site.node != Root {
				owner = site
				w.nodes[site.node].Entries++
				w.chargeStack(site.node, unused)
				unused = 0
			} else if i < len(frames)-1 {
				continue
			}
			for ; first <= i; first++ {
				w.scanFrame(s, mapped(first), mapped(first+1), owner)
			}
			if w.ready.size+w.untyped.size > 0 {
				w.drain()
			}
		}
		inner = mapped(0)
	}
}

func (w *Walker) chargeStack(frames NodeID, bytes uint64) {
	w.stacks += bytes
	w.nodes[frames].Size += bytes
	w.nodes[frames].Used += bytes
}

// A callSite is what is known of a return address.
type callSite struct {
	stackMap rt.StackMap
	node     NodeID // of its function, or Root for the runtime and wrappers
	owner    codeOwner
	launcher bool // its package runs the functions of others
}

// callSite returns the zero one if there is no room for more.
func (w *Walker) callSite(pc uint64) *callSite {
	key := w.addressEdge(keyPC, pc, 0)
	if i, ok := w.table.get(Root, key); ok || !w.rt.Text.Has(pc) || len(w.calls) == cap(w.calls) {
		return &w.calls[i]
	}
	w.spend(typeCost)
	site, entry := callSite{stackMap: w.rt.StackMapAt(pc)}, w.rt.FuncEntry(pc-1)
	if name := w.rt.FuncName(entry); name != "" && !strings.HasPrefix(name, "runtime.") && !strings.Contains(name, ".gowrap") {
		pkg := rt.PackageOf(name)
		site.owner, site.launcher = w.ownerOf(pkg), pkg == "sync" || strings.HasSuffix(pkg, "/errgroup") || strings.HasSuffix(pkg, "/util/wait")
		if site.node, _ = w.enter(Root, &branch{edge: w.addressEdge(StepFrame, entry, 0), kind: Frame}, entry); site.node != Root {
			w.nodes[site.node].Instances = 1
		}
	}
	w.table.put(Root, key, int32(len(w.calls)))
	w.calls = append(w.calls, site)
	return &w.calls[len(w.calls)-1]
}
