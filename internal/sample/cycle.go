package sample

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

// Times are seconds before Speedup.
const (
	// latestStart is the share of the way to its goal at which the runtime starts a collection at the latest.
	latestStart = 0.95
	// paceWindow is the least time over which the present pace of allocation is measured.
	paceWindow = 10
	// A pace that grows abrupt times within a few of those is a burst. The tables of a map begin to split more gently.
	abrupt = 8
	// Allocation is followed for horizon, in steps of horizonStep. No pace holds for longer.
	horizon, horizonStep = 300, 2
)

// A cycleMeter says where the collector's present cycle takes memory. Memory is flat while the heap
// reuses its free pages, and then rises as fast as it is allocated, so its own trend is late.
type cycleMeter struct {
	speedup float64

	// sample is the bytes that had been allocated at the last one, and began the same at the last collection.
	sample, began step
	// arrays is the sum of those that were left out.
	arrays       float64
	cycles       uint64
	live, runway float64
	// The last cycle's seconds and bytes a second, and the share of those that was garbage.
	took, pace, garbage float64
	// filled is the share of the way to its goal that garbage took the heap, in each of the last two cycles.
	filled [2]float64
	// periodic is set once a collection has come on the clock. Speedup does not hurry the runtime's, though a simulation may.
	periodic bool

	// window is where the present paceWindow began, and recent the last ones, newest first.
	window step
	recent [4]pace
	// calm is the least of the recent paces.
	calm     floor
	calmPace float64
}

// A pace is the bytes allocated a second in a window that ends at a time, and the memory outside the heap then.
type pace struct{ at, allocation, outside float64 }

// observe leaves out array, the size of one that has just been allocated. That says nothing of the pace.
func (m *cycleMeter) observe(t float64, rt *procstat.Runtime, used, array float64) {
	m.arrays += array
	now, live := step{t, max(m.sample.size, float64(rt.Allocated)-m.arrays)}, float64(rt.LiveHeap)
	if took := t - m.window.at; took >= paceWindow/m.speedup {
		copy(m.recent[1:], m.recent[:])
		m.recent[0] = pace{t, (now.size - m.window.size) / took, used - float64(footprint(rt))}
		m.window, m.calmPace = now, m.calm.add(t, m.recent[0].allocation, limitWindow/m.speedup)
	}
	// What the heap holds beyond the live objects was allocated since the collection, which places that between two samples.
	share := min(1, max(0, float64(rt.HeapObjects)-live)/max(1, now.size-m.sample.size))
	collected := step{t - share*(t-m.sample.at), now.size - share*(now.size-m.sample.size)}
	m.sample = now
	if cycles, took := float64(rt.GCCycles-m.cycles), collected.at-m.began.at; cycles > 0 && took > 0 {
		made := max(1, collected.size-m.began.size)
		garbage := max(0, made-max(0, live-m.live))
		m.took, m.pace, m.garbage = took/cycles, made/took, garbage/made
		m.filled = [2]float64{m.filled[1], garbage / cycles / max(1, m.runway)}
		if early := made/cycles < goalReached*m.runway; early && math.Abs(m.took*m.speedup-forcedCollection) < forcedCollection/2 {
			m.periodic = true
		}
		m.cycles, m.began, m.live, m.runway = rt.GCCycles, collected, live, float64(rt.HeapGoal)-live
	}
}

// read follows observe. splitting says that a map's tables are expected to split.
func (m *cycleMeter) read(t float64, rt *procstat.Runtime, memory *model.Reading, splitting bool) model.Cycle {
	ofGarbage := m.live + min(m.filled[0], m.filled[1], latestStart)*m.runway
	beside := memory.Value - float64(rt.HeapFree+rt.HeapObjects)
	c := model.Cycle{Peak: max(memory.Value, beside+ofGarbage)}

	// The lower of two measures of the pace is taken, so that one burst foretells nothing.
	newer, older := m.recent[0], m.recent[len(m.recent)-1]
	steady := min(m.pace, newer.allocation)
	a := allocator{garbage: m.garbage * steady, kept: (1 - m.garbage) * steady}
	if now, before := newer.allocation-m.calmPace, older.allocation-m.calmPace; splitting && now > 0 && now < abrupt*before {
		a = allocator{garbage: m.calmPace, splits: now, quickening: math.Log(now/before) / (newer.at - older.at)}
	}
	a.outside = m.outsidePace()
	c.Soonest, c.Overruns = m.follow(t, rt, a, memory.Limit-beside)
	return c
}

// outsidePace is the middle one of the recent paces of the memory outside the heap, or that of its floor if less. That memory also
// goes up and down as the kernel provides the heap with pages, later than the runtime counts them or, if they are huge, earlier.
func (m *cycleMeter) outsidePace() float64 {
	var paces [len(m.recent) - 1]float64
	for i := range paces {
		newer, older := m.recent[i], m.recent[i+1]
		paces[i] = (newer.outside - older.outside) / max(newer.at-older.at, paceWindow/m.speedup)
	}
	slices.Sort(paces[:])
	r := &m.recent
	ofFloor := (min(r[0].outside, r[1].outside) - min(r[2].outside, r[3].outside)) / max(r[1].at-r[3].at, paceWindow/m.speedup)
	return max(0, min(paces[len(paces)/2], ofFloor))
}

// An allocator is what a process allocates, in bytes a second, on the heap and outside it. A table that splits leaves half
// as much garbage as it takes, and the pace of that changes by quickening a second.
type allocator struct{ garbage, kept, splits, quickening, outside float64 }

// follow returns the seconds until the heap's objects fill the room, and whether that is before the next collection.
func (m *cycleMeter) follow(t float64, rt *procstat.Runtime, a allocator, room float64) (seconds float64, overruns bool) {
	objects, goal := float64(rt.HeapObjects), m.live+m.runway
	live := m.live + max(0, objects-m.live)*(a.kept+a.splits/2)/max(1, a.garbage+a.kept+a.splits)
	period := float64(forcedCollection)
	if m.periodic {
		period /= m.speedup
	}
	lasts, dt := max(m.took, period), horizonStep/m.speedup
	forced, factor := m.began.at+lasts-t, math.Exp(a.quickening*dt)
	for overruns = true; seconds < horizon/m.speedup; seconds += dt {
		objects, live = objects+dt*(a.garbage+a.kept+a.splits), live+dt*(a.kept+a.splits/2)
		if room -= dt * a.outside; min(objects, goal) >= room {
			return seconds, overruns
		}
		if a.splits *= factor; objects >= goal || seconds >= forced {
			objects, goal, forced, overruns = live, live+m.runway*max(1, live/max(1, m.live)), seconds+lasts, false
		}
	}
	return model.Forever.Seconds(), false
}
