package sample

import (
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// overshoot is how far past its goal a heap's memory goes: the collector ends
	// late, and free pages are not all of the size that is needed.
	overshoot = 1.05
	// What the expected peak gained in the last one to two growthWindows may be
	// gained again. It is seconds before Speedup, and leastGrowthWindow real ones.
	growthWindow, leastGrowthWindow = 15, 0.25
)

// A peakModel predicts the most memory that the process will use at its present size.
type peakModel struct {
	// lowest and highest belong to the sampling goroutine.
	lowest  floor
	highest ceiling

	mu     sync.Mutex
	learnt peakHistory
}

// A peakHistory is what the samples so far add to a fresh reading.
type peakHistory struct {
	// last stands in for a reading that fails.
	last        allowance.Outlook
	descriptors int
	// lowestPeak is the least that was expected lately, and highestUsed the most that was used since start-up.
	lowestPeak, highestUsed float64
	// quietGarbage is the most that a quiet process allocates between collections, and 0 for a busy one.
	quietGarbage float64
	// softLimitFits is set if GOMEMLIMIT and all other memory stay under the limit.
	softLimitFits bool
}

// updatePeaks takes in a sample whose memory has the given limit and usage.
func (s *Sampler) updatePeaks(t float64, o allowance.Outlook, out *model.Sample) {
	m, h := &s.peaks, peakHistory{descriptors: int(out.Readings[model.FDsIndex].Value), softLimitFits: s.heap.fits}
	if o.Limit != m.learnt.last.Limit {
		m.lowest, m.highest = floor{}, ceiling{} // they may be those of another cgroup
	}
	if s.garbage.quiet {
		h.quietGarbage = max(1, s.garbage.most)
	}
	if t >= startUp/s.speedup {
		o.ReachesGoal = t < s.garbage.busyUntil
		h.highestUsed = m.highest.add(t, o.Used, peakWindow/s.speedup)
	}
	h.lowestPeak = m.lowest.add(t, h.predict(o, &s.figures).Peak, max(leastGrowthWindow, growthWindow/s.speedup))
	h.last = o
	m.mu.Lock()
	defer m.mu.Unlock()
	m.learnt = h
}

// predict completes an outlook that has its limit and usage.
func (h *peakHistory) predict(o allowance.Outlook, rt *procstat.Runtime) allowance.Outlook {
	// withHeap is the usage once the heap's objects take that much.
	withHeap := func(objects float64) float64 {
		return o.Used + max(0, overshoot*objects+float64(rt.HeapUnused)-float64(footprint(rt)))
	}
	live, goal := float64(rt.LiveHeap), float64(rt.HeapGoal)
	o.Collections, o.HeapWeight, o.PerCollection = rt.GCCycles, 1, max(0, goal-live)
	o.BeforeCollection = max(0, live+goalReached*(goal-live)-float64(rt.HeapObjects))
	switch atGoal := withHeap(goal); {
	case squeezed(rt) && h.softLimitFits:
		// The collector makes room for new objects by running sooner.
		o.Peak = min(atGoal, o.Limit-max(0, packing*goal-live))
	case atGoal > o.Limit && (h.quietGarbage > 0 || rt.GOGC < 0):
		// The process lives only because it never reaches its goal, so a higher one costs nothing.
		o.Peak, o.Quiet = max(withHeap(live+h.quietGarbage), h.highestUsed), true
	default:
		o.Peak, o.HeapWeight = max(atGoal, h.highestUsed), 1+float64(rt.GOGC)/100
	}
	o.Growth = max(0, o.Peak-h.lowestPeak)
	return o
}

// Outlook reads where memory is heading now. It is safe for other goroutines.
func (s *Sampler) Outlook() allowance.Outlook {
	m := &s.peaks
	m.mu.Lock()
	h := m.learnt
	m.mu.Unlock()
	rt, missing := s.runtime.Read()

	o := h.last
	byProcess := o.KernelLimit == 0
	if !byProcess {
		group, err := s.kernel.Group.MemoryWithDescriptors(h.descriptors)
		if byProcess = group.CacheIncluded; err == nil && group.Limited && !byProcess {
			var budget float64
			if o.Limit < o.KernelLimit {
				budget = o.Limit
			}
			o.KernelLimit, o.Used = float64(group.Limit), float64(group.Used)
			o.Limit = tighter(o.KernelLimit, budget)
		}
	}
	if byProcess && s.kernel.Process != nil {
		// The sample may cover more than this process, and be too old to cover all of it.
		if own, err := s.kernel.Process.Memory(); err == nil {
			o.Used = max(o.Used, float64(own.Unreclaimable))
		}
	}
	if o = h.predict(o, &rt); lacks(missing, "LiveHeap", "HeapGoal", "GOGC") {
		o.Peak = 2 * o.Used // as far as the default GOGC can take it
	}
	return o
}
