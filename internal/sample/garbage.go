package sample

import "github.com/leakguard/go-leakguard/procstat"

// Times are seconds before Speedup.
const (
	// startUp is the part of a life whose peaks say nothing about the rest.
	startUp = 5 * 60
	// peakWindow is how long a peak is remembered at least, so that a daily one is.
	peakWindow = 24 * 60 * 60
	// goalReached is the share of the way to its goal from which a collection
	// counts as caused by allocation. The runtime starts one at 70% of the way at the earliest.
	goalReached = 0.65
)

// A garbageMeter measures how much a process allocates between collections.
//
// A busy process reaches its heap goal in each cycle. A quiet one never does,
// because the runtime also collects every two minutes.
type garbageMeter struct {
	speedup float64

	// The figures at the last collection that was seen.
	cycles, allocated uint64
	live, runway      float64
	// arrays is what growing arrays have allocated since.
	arrays float64

	busyUntil float64
	largest   ceiling

	// quiet is set while collections come before the goal is reached.
	quiet bool
	// most is the most garbage that was made between two collections.
	most float64
}

// observe leaves out array, the new size of one that has just grown. That step is foreseen by itself, and makes no process busy.
func (m *garbageMeter) observe(t float64, rt *procstat.Runtime, array float64) {
	m.arrays += array
	allocated, cycles := float64(rt.Allocated-m.allocated), float64(rt.GCCycles-m.cycles)
	runway := float64(rt.HeapGoal) - float64(rt.LiveHeap)
	if allocated-m.arrays >= goalReached*min(m.runway, runway)*max(1, cycles) {
		m.quiet, m.busyUntil = false, t+floorWindow/m.speedup
	}
	if cycles > 0 && t >= startUp/m.speedup {
		kept := max(m.arrays, float64(rt.LiveHeap)-m.live)
		m.most, m.quiet = m.largest.add(t, max(0, allocated-kept), peakWindow/m.speedup), t > m.busyUntil
	}
	if cycles > 0 || m.runway == 0 {
		m.cycles, m.allocated, m.live, m.runway = rt.GCCycles, rt.Allocated, float64(rt.LiveHeap), runway
		m.arrays = 0
	}
}
