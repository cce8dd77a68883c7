package mark

import (
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/heapwalk/scratch"
)

// Extent is the size of the program's memory, in bytes.
type Extent struct {
	Spans  uint64 // heap spans in use
	Mapped uint64 // the heap's whole address space, with free pages and stacks
	Roots  uint64 // stacks and package variables
	// FewTypes asks for small tables, which do for a program whose heap has few types.
	FewTypes bool
}

// Sizes of the walker's tables. Those that grow with the heap come to about 1.6% of it.
const (
	baseNodes, spanBytesPerNode     = 24 << 10, 64 << 10
	baseItems, spanBytesPerItem     = 8 << 10, 64 << 10
	baseMarks, spanBytesPerMark     = 256 << 10, 96 // a byte of marks covers 128 bytes of 16-byte objects
	baseSamples, spanBytesPerSample = 2 << 10, 256 << 10
	spareArenas                     = 3 // the heap may start in the middle of one, and grow during the walk
	maxWatched                      = 1 << 10
	sideItems                       = 4 << 10
	maxLayouts, maxSlots            = 6 << 10, 20 << 10
	maxNodes, maxItems              = 1 << 22, 1 << 22
)

// stepBudget bounds a walk's work. A step is about one word read, and the heap may grow meanwhile.
func (e Extent) stepBudget() uint64 { return 1<<24 + e.Spans + e.Roots }

func (e Extent) scaled(size uint64) uint64 {
	if e.FewTypes {
		return size / 6
	}
	return size
}

// cramped reports whether a table of types or nodes may have been too small.
func (w *Walker) cramped() bool {
	const margin = 64 // a type's slots are added together
	return !w.hasRoomFor(Object) || w.table.full() || len(w.layouts) == cap(w.layouts) || len(w.slots)+margin > cap(w.slots)
}

// MaxNodes is the most nodes that a walk returns.
func (e Extent) MaxNodes() int {
	return int(min(e.scaled(baseNodes)+e.Spans/spanBytesPerNode, maxNodes))
}

// ScratchSize is the size of the mapping that a walk uses.
func ScratchSize(e Extent) int {
	var counter scratch.Region
	new(Walker).reserve(&counter, e)
	return counter.Used()
}

func (w *Walker) reserve(r *scratch.Region, e Extent) {
	nodes, layouts := e.MaxNodes(), int(e.scaled(maxLayouts))
	w.nodes = scratch.Take[Node](r, nodes)[:0]
	w.table.buckets = scratch.Take[int32](r, tableBuckets)
	w.table.entries = scratch.Take[tableEntry](r, nodes*3/2+layouts)[:0]
	w.layouts = scratch.Take[layout](r, layouts)[:0]
	w.slots = scratch.Take[slot](r, int(e.scaled(maxSlots)))[:0]
	w.watched = scratch.Take[uint64](r, maxWatched)[:0]
	w.samples = scratch.Take[Sample](r, int(baseSamples+e.Spans/spanBytesPerSample))[:0]

	w.heap.arenas = scratch.Take[arenaEntry](r, arenaEntries)
	w.heap.pages = scratch.Take[page](r, int(min((e.Mapped+e.Mapped/4)>>rt.ArenaShift+spareArenas, arenaEntries/2))*pagesPerArena)
	w.heap.marks = scratch.Take[uint8](r, int(min(baseMarks+e.Spans/spanBytesPerMark, 1<<31-1)))

	w.ready.items = scratch.Take[item](r, int(min(baseItems+e.Spans/spanBytesPerItem, maxItems)))
	for _, q := range []*queue{&w.untyped, &w.large, &w.suspects, &w.chains, &w.locals, &w.stray} {
		q.items = scratch.Take[item](r, sideItems)
	}
}
