package sample

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// softLimitUse is how much of GOMEMLIMIT is resident at most: the runtime
	// aims 3% below it. So a GOMEMLIMIT equal to the limit can still fit.
	softLimitUse = 0.97
	// refitMargin keeps a GOMEMLIMIT that barely fits from flapping.
	refitMargin = 0.98
	// packing is how much of the heap's memory can be live objects when the
	// collector runs without pause. The rest is fragments and new garbage, of which a
	// busy process has most: the runtime lets it pile up once collecting takes half of the CPU.
	packing = 0.88
	// thrashingFirst is the share of the heap's other limit below which thrashing is a limit of its own.
	thrashingFirst = 0.9
	// leastHeapLimit keeps the limit from reaching 0, which means none.
	leastHeapLimit = 1 << 20
)

// liveHeap fills in Heap, and takes collectable garbage out of the judged memory.
func (s *Sampler) liveHeap(t float64, out *model.Sample) {
	rt, r := &s.figures, &out.Readings
	limit, burstLimit := s.budgets[model.HeapIndex], 0.0
	overhead := s.heap.overhead.add(t, float64(rt.Mapped-rt.Released)-float64(footprint(rt)), s.heap.window)
	fatal := math.Inf(1)
	if memory := tighter(r[model.MemoryIndex].Limit, s.budgets[model.MemoryIndex]); memory > 0 {
		atGoal, measured := s.heap.fatalLive(t, rt, &s.garbage, r[model.OffheapIndex].Value, overhead, memory)
		fatal = measured
		if limit = tighter(limit, math.Floor(measured)); math.Floor(atGoal) < limit {
			burstLimit = math.Floor(atGoal)
		}
		if s.heap.fits && r[model.MemoryIndex].Known {
			// The footprint may rise to GOMEMLIMIT by design, and is no threat when it does.
			garbage := float64(footprint(rt)) - float64(rt.LiveHeap)
			r[model.MemoryIndex].Judged = min(r[model.MemoryIndex].Value, max(r[model.OffheapIndex].Value, r[model.MemoryIndex].Value-garbage))
		}
	}
	bound := model.BoundUsual
	// With no room left for garbage the collector runs without pause, however far off the kill is.
	thrashing := math.Floor(max(leastHeapLimit, softLimitUse*float64(rt.GOMEMLIMIT)-overhead))
	if rt.GOMEMLIMIT > 0 && thrashing < thrashingFirst*fatal && tighter(limit, thrashing) != limit {
		limit, burstLimit, bound = thrashing, 0, model.BoundGOMEMLIMIT
	}
	r[model.HeapIndex] = s.heapReading(limit)
	r[model.HeapIndex].BurstLimit, r[model.HeapIndex].Bound = burstLimit, bound
}

// heapReading is fresh once for each collection.
func (s *Sampler) heapReading(limit float64) model.Reading {
	r, cycles := model.NewReading(float64(s.figures.LiveHeap), limit), s.figures.GCCycles
	r.Known, r.Fresh, s.gcCycles = cycles > 0, cycles != s.gcCycles, cycles
	return r
}

func footprint(rt *procstat.Runtime) uint64 { return rt.HeapObjects + rt.HeapUnused + rt.HeapFree }

// A heapModel predicts how the collector will use memory.
type heapModel struct {
	// fits is whether GOMEMLIMIT holds the process under its memory limit.
	fits, decided bool
	// Only memory that stays lowers the heap's limit. A surge is Memory's to report.
	offheap, overhead, roots, unused floor
	window                           float64
}

// fatalLive returns the live heap at which the process would reach its memory limit:
// if the heap grew to its goal in each cycle, and with the garbage that was measured.
func (m *heapModel) fatalLive(t float64, rt *procstat.Runtime, garbage *garbageMeter, offheap, overhead, limit float64) (atGoal, measured float64) {
	offheap = m.offheap.add(t, offheap, m.window)
	allowed := limit
	if m.decided && !m.fits {
		allowed *= refitMargin
	}
	m.fits, m.decided = rt.GOMEMLIMIT > 0 && softLimitUse*float64(rt.GOMEMLIMIT)+offheap <= allowed, true

	room := limit - offheap - overhead
	if m.fits || rt.GOGC < 0 {
		atGoal = max(leastHeapLimit, packing*room)
		return atGoal, atGoal
	}
	// The heap grows to its goal, live + (live + roots) * GOGC/100, before it is collected.
	growth := float64(rt.GOGC) / 100
	atGoal = max(leastHeapLimit, (room-growth*m.roots.add(t, float64(rt.Roots), m.window))/(1+growth))
	unused := m.unused.add(t, float64(rt.HeapUnused), m.window)
	if !garbage.quiet {
		return atGoal, atGoal
	}
	return atGoal, max(atGoal, room-unused-garbage.most)
}
