package goproc

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/procstat"
)

// less returns a-b, or 0 if b is the greater. Figures that are read without the runtime's locks may disagree for a moment.
func less(a, b uint64) uint64 { return a - min(a, b) }

// Collections counts the finished ones.
func (r *Runtime) Collections() uint64 {
	return r.Uint32(r.globals[outside.MemStats] + r.outside.Stats.Collections)
}

// Figures returns what runtime/metrics would, but for Threads.
func (r *Runtime) Figures() procstat.Runtime {
	pacer, l := r.globals[outside.GCController], &r.outside.Pacer
	// A collection sets the live heap before it counts itself.
	f := procstat.Runtime{GCCycles: r.Collections(), Goroutines: r.countGoroutines()}
	r.Expire()
	f.LiveHeap, f.Roots = r.Word(pacer+l.Marked), r.Word(pacer+l.StackScan)+r.Word(pacer+l.GlobalsScan)
	f.Allocated, f.HeapFree, f.Released = r.Word(pacer+l.Allocated), r.Word(pacer+l.Free), r.Word(pacer+l.Released)
	f.HeapObjects = less(f.Allocated, r.Word(pacer+l.Freed))
	f.HeapUnused, f.Mapped = less(r.Word(pacer+l.InUse), f.HeapObjects), r.Word(pacer+l.Ready)+f.Released
	f.GOGC, f.HeapGoal = max(-1, int(int32(r.Uint32(pacer+l.Percent)))), r.Word(pacer+l.PercentGoal)
	limit := r.Word(pacer + l.MemoryLimit)
	if f.HeapGoal = min(f.HeapGoal, goalUnder(limit, &f)); limit < math.MaxInt64 {
		f.GOMEMLIMIT = limit
	}
	// While the program reads its own metrics, a generation is counted twice for a moment.
	f.Stacks, f.LargeAllocated, f.LargeAllocations = math.MaxUint64, f.Allocated, math.MaxUint64
	for range 2 {
		s := &r.outside.Stats
		f.Stacks, f.LargeAllocated, f.LargeAllocations = min(f.Stacks, r.sum(s.Stacks)), min(f.LargeAllocated, r.sum(s.LargeBytes)), min(f.LargeAllocations, r.sum(s.LargeCount))
		r.Expire()
	}
	f.Stacks = min(f.Stacks, f.Mapped)
	return f
}

// GlobalsSize is that of the package variables that may have pointers.
func (r *Runtime) GlobalsSize() uint64 { return r.Globals[0].Size() + r.Globals[1].Size() }

// sum adds up a count of the heap over its generations.
func (r *Runtime) sum(field uint64) (total uint64) {
	const generations = 3
	l := &r.outside.Stats
	first := r.globals[outside.MemStats] + l.Generation - generations*l.Size
	for i := range uint64(generations) {
		total += r.Word(first + i*l.Size + field)
	}
	return total
}

// goalUnder is the heap's goal under a soft limit, as the runtime's memoryLimitHeapGoal has it.
func goalUnder(limit uint64, f *procstat.Runtime) uint64 {
	const headroomPercent, leastHeadroom = 3, 1 << 20
	ready := f.Mapped - f.Released
	goal := less(limit, less(ready, f.HeapFree+f.HeapObjects)+less(ready, limit))
	headroom := max(goal/100*headroomPercent, leastHeadroom)
	return max(f.LiveHeap, headroom, less(goal, headroom))
}

// countGoroutines is all that were ever made, less those that wait to be used again.
func (r *Runtime) countGoroutines() int {
	sched, l := r.globals[outside.Sched], &r.outside.Scheduler
	free := r.Uint32(sched + l.Free)
	if l.FreeNoStack != 0 {
		free += r.Uint32(sched + l.FreeNoStack)
	}
	for p := range r.Processors {
		if p != 0 { // as while GOMAXPROCS is being raised
			free += r.Uint32(p + l.FreeOnP)
		}
	}
	return int(min(max(1, less(r.Word(r.AllGs+rt.WordSize), free)), math.MaxInt32))
}
