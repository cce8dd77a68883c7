package mark

import (
	"os"
	"unsafe"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/heapwalk/scratch"
)

// Extent is the size of the program's memory, in bytes.
type Extent struct {
	Spans           uint64 // heap spans in use
	Mapped          uint64 // the heap's whole address space, with free pages and stacks
	Stacks, Globals uint64
}

// Sizes of the walker's tables. They are ample, since a page takes memory only once it is written.
const (
	baseNodes, spanBytesPerNode     = 256 << 10, 16 << 10
	baseItems, spanBytesPerItem     = 8 << 10, 64 << 10
	baseSorted, spanBytesPerSorted  = 64 << 10, 4 << 10
	baseMarks, spanBytesPerMark     = 1 << 20, 32 // a byte of marks covers 64 bytes of the smallest objects, and the heap may double
	baseSamples, spanBytesPerSample = 2 << 10, 256 << 10
	spareArenas                     = 3 // the heap may start in the middle of one, and grow during the walk
	maxCallSites                    = 16 << 10
	maxWatched                      = 1 << 10
	sideItems                       = 4 << 10
	maxTypes, maxSlots              = 32 << 10, 256 << 10
	maxNodes, maxItems              = 1 << 22, 1 << 22
)

// stepBudget bounds a walk's work. A step is about one word read, and the heap may grow meanwhile.
func (e Extent) stepBudget() uint64 { return 1<<24 + e.Spans + e.Stacks + e.Globals }

// scratchSize is the size of the mapping that a walk uses.
func scratchSize(e Extent) int {
	var counter scratch.Region
	new(Walker).reserve(&counter, e)
	return counter.Used()
}

func (w *Walker) reserve(r *scratch.Region, e Extent) {
	nodes, types := int(min(baseNodes+e.Spans/spanBytesPerNode, maxNodes)), maxTypes
	w.nodes = scratch.Take[Node](r, nodes)[:0]
	w.table.buckets = scratch.Take[int32](r, mostBuckets)[:0]
	w.calls = scratch.Take[callSite](r, maxCallSites)[:0]
	w.helpers, w.newcomers = scratch.Take[uint64](r, sideItems)[:0], scratch.Take[uint64](r, sideItems)[:0]
	w.sharing.sample = scratch.Take[sharedSample](r, sharedSamples)
	w.sharing.counts = scratch.Take[[MaxRanks + 1]float32](r, MaxRanks+1)
	w.table.entries = scratch.Take[tableEntry](r, nodes*3/2+types)[:0]
	w.types = scratch.Take[typeInfo](r, types)[:0]
	w.slots = scratch.Take[slot](r, maxSlots)[:0]
	w.watched = scratch.Take[uint64](r, maxWatched)[:0]
	w.samples = scratch.Take[Sample](r, int(baseSamples+e.Spans/spanBytesPerSample))[:0]

	w.heap.arenas = scratch.Take[arenaEntry](r, arenaEntries)
	w.heap.pages = scratch.Take[page](r, int(min(2*e.Mapped>>rt.ArenaShift+spareArenas, arenaEntries/2))*pagesPerArena)
	w.heap.marks = scratch.Take[uint8](r, int(min(baseMarks+e.Spans/spanBytesPerMark, 1<<31-1)))

	w.ready.items = scratch.Take[item](r, int(min(baseItems+e.Spans/spanBytesPerItem, maxItems)))
	w.sorter.whole = scratch.Take[item](r, int(min(baseSorted+e.Spans/spanBytesPerSorted, maxItems)))
	for _, q := range w.sideQueues() {
		q.items = scratch.Take[item](r, sideItems)
	}
}

func (w *Walker) sideQueues() [7]*queue {
	return [...]*queue{&w.untyped, &w.large, &w.ranked, &w.chains, &w.locals, &w.guards, &w.unowned}
}

// Touched is how much of the mapping has been written, and so takes memory. The sorter asks for its own.
func (w *Walker) Touched() uint64 {
	total := written(w.nodes) + written(w.table.buckets) + written(w.table.entries) + written(w.types) + written(w.slots) +
		written(w.calls) + written(w.helpers) + written(w.newcomers) + written(w.sharing.sample) + written(w.sharing.counts) + written(w.watched) + written(w.samples) + written(w.heap.marks[:w.heap.usedMarks]) + written(w.ready.items[:w.ready.used])
	for _, q := range w.sideQueues() {
		total += written(q.items[:q.used])
	}
	// The table of pages is written only as far as the heap reaches.
	return total + written(w.heap.pages[:min(w.config.Extent.Mapped>>rt.PageShift, uint64(w.heap.usedPages))])
}

// written is the size of the pages that a table covers.
func written[T any](table []T) uint64 {
	osPage := uint64(os.Getpagesize()) // up to 64 KiB on arm64
	var entry T
	return (uint64(len(table))*uint64(unsafe.Sizeof(entry)) + osPage - 1) &^ (osPage - 1)
}

// stayWithinGrant asks for more memory before the grant is used up.
func (w *Walker) stayWithinGrant() error {
	// About margin can be written between two pauses.
	const margin, leastStep = 32 << 10, 256 << 10
	for w.Touched()+margin > w.config.Granted {
		step := max(w.config.Granted/8, leastStep)
		if err := w.config.Ask(float64(step)); err != nil {
			return err
		}
		w.config.Granted += step
	}
	return nil
}
