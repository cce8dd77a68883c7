package sample

import (
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// leastStepwise is the share of the memory limit below which a slice or map is of no concern.
	leastStepwise = 1.0 / 16
	// leastSpan is the seconds, before Speedup, that its steps must span. A start-up or a relist is over sooner.
	leastSpan = 600
	// A slice or map is forgotten once its next step has taken this many times as long as expected.
	overdue = 1.5
	// keptPace is the share of its pace that a slice or map must keep over its last steps. A warm-up loses more.
	keptPace = 0.7
	// soonest is the share of the shortest expected wait after which a step may come.
	soonest = 0.75
	// usable is the share of the memory limit that can be counted on at a step. Its other figures are all taken at their worst.
	usable = 0.99
	// retained is the share of its heap goal that the runtime keeps in free pages.
	retained = 0.1
	// forcedCollection is the seconds, before Speedup, after which the runtime collects at the latest.
	forcedCollection = 120
	// limitWindow is the seconds, before Speedup, for which the heap's limit is remembered at least.
	limitWindow = 600
	// underway is the share of its next step that a map must have made for that to be more than noise.
	underway = 0.125
)

// A step is a slice or map's growth to a size.
type step struct{ at, size float64 }

// A progression is steps that each multiply a slice or map's size by the same ratio.
type progression struct {
	steps       int
	first       float64
	last        step
	ratio       float64
	pace        float64 // a step's size over the wait for it, which is constant if the slice or map fills steadily
	fastestPace float64
}

// wait is the expected time from the last step to the next.
func (p *progression) wait() float64 { return p.ratio * p.last.size / p.pace }

// goesOn reports whether the next step is still to be expected.
func (p *progression) goesOn(t float64) bool {
	return p.steps > 0 && t-p.last.at < overdue*p.wait()
}

// forecast follows the steps up to the first from one size to the next that does not fit.
func (p *progression) forecast(fits func(from, to float64) bool) model.Stepwise {
	size := p.last.size
	next, total := p.ratio*size, p.ratio*size
	for fits(size, next) {
		size, next = next, p.ratio*next
		total += next
	}
	return model.Stepwise{
		Steps: p.steps, First: p.first, Last: p.last.at, Size: p.last.size, Rate: p.pace * (p.ratio - 1) / (p.ratio * p.ratio),
		FatalSize: next, FatalNext: size == p.last.size,
		FatalAt: p.last.at + total/p.pace, Earliest: p.last.at + soonest*total/p.fastestPace,
	}
}

// A stepMeter foresees the step at which one growing slice, buffer or map no
// longer fits. Between steps its memory is flat, however fast it is being filled.
type stepMeter struct {
	speedup float64
	arrays  arrayFinder
	maps    mapFinder
	length  lengthMeter
	// lastArray is the last forecast of an array.
	lastArray model.Stepwise
	// limit is the last memory limit that was seen.
	limit float64

	// beside is the most memory that was in use beside the array, over a whole cycle of the collector or two.
	beside ceiling
	// heapLimit is the highest of late, since a map's step makes a quiet host busy while it lasts.
	heapLimit ceiling
	// inUse is the last sample's memory. This one's may include an array that the runtime's figures do not.
	inUse float64
	// lastStep is when the array last grew, and allocated the runtime's count then.
	lastStep  float64
	allocated uint64
}

// observe takes the runtime's figures. It returns the size that a growing array has just been copied to, or 0.
func (m *stepMeter) observe(t float64, rt *procstat.Runtime) float64 {
	m.arrays.observe(t, rt, m.limit)
	return m.arrays.grown()
}

// hugeAllocation is the size of the last sample's, if it had one large enough to be of concern. It may not yet be known as an array's step.
func (m *stepMeter) hugeAllocation() float64 {
	if m.arrays.latest < leastStepwise*m.limit {
		return m.arrays.grown()
	}
	return m.arrays.latest
}

// read follows observe, with a sample whose memory and heap are filled in. softLimitFits is set if GOMEMLIMIT holds garbage under the limit.
func (m *stepMeter) read(t float64, rt *procstat.Runtime, s *model.Sample, softLimitFits bool) model.Stepwise {
	memory, heap := &s.Readings[model.MemoryIndex], &s.Readings[model.HeapIndex]
	if !memory.Known || memory.Limit == 0 {
		return model.Stepwise{}
	}
	m.limit = memory.Limit
	if heap.Fresh {
		m.maps.observe(t, heap.Value, memory.Limit)
	}
	heapLimit := m.heapLimit.add(t, m.limitDuringMapStep(heap), limitWindow/m.speedup)
	var c model.Stepwise
	// A buffer's steps also look like a map's, and a map's tables can pass for a far smaller array.
	array, doubling := &m.arrays.found, &m.maps.found
	switch {
	case array.goesOn(t) && (!doubling.goesOn(t) || array.last.size > doubling.last.size/4):
		c = m.forecastArray(t, rt, s, softLimitFits)
		m.lastArray = c
	case doubling.goesOn(t) && doubling.last.size > m.arrays.largest:
		c = m.forecastMap(t, heap, heapLimit)
	}
	if a := &m.lastArray; a.Array && (c.Array || c.Steps == 0) && m.length.observe(t, a.Size, m.speedup) {
		if m.length.stopped(t, m.speedup) {
			c = model.Stepwise{Array: true, Stopped: true, Steps: a.Steps, First: a.First, Last: a.Last, Size: a.Size}
		} else {
			c = *a // however overdue its step is by the clock
			m.length.refine(t, &c)
		}
	}
	// The runtime gives free pages back when the heap has to grow: all of them to stay under GOMEMLIMIT.
	if m.inUse = memory.Value - float64(rt.HeapFree); !softLimitFits {
		m.inUse += min(float64(rt.HeapFree), retained*float64(rt.HeapGoal))
	}
	if c.Size < leastStepwise*memory.Limit || c.Last-c.First < leastSpan/m.speedup {
		return model.Stepwise{}
	}
	return c
}

// limitDuringMapStep allows for the old tables, of which half may be garbage at once.
// A busy heap's limit has room for them already.
func (m *stepMeter) limitDuringMapStep(heap *model.Reading) float64 {
	if heap.BurstLimit == 0 {
		return heap.Limit
	}
	return max(heap.BurstLimit, heap.Limit-m.maps.found.last.size/2)
}

func (m *stepMeter) forecastMap(t float64, heap *model.Reading, limit float64) model.Stepwise {
	p := &m.maps.found
	size := p.last.size
	c := p.forecast(func(_, to float64) bool { return m.maps.level-size+to <= limit })
	if !c.FatalNext {
		return model.Stepwise{} // a noisy heap has small steps like these by chance
	}
	// Thrashing kills nothing, so there is no need to leave before it.
	beforeThrashing := heap.Bound == model.BoundGOMEMLIMIT && heap.Value < heap.Limit
	c.Expected = t >= p.last.at+keptPace*p.wait() && !beforeThrashing
	c.Underway = c.Expected && heap.Value >= m.maps.level+underway*size
	return c
}

func (m *stepMeter) forecastArray(t float64, rt *procstat.Runtime, s *model.Sample, softLimitFits bool) model.Stepwise {
	p := &m.arrays.found
	held := p.last.size
	if m.arrays.mayHoldOld(rt) {
		held += p.last.size / p.ratio
	}
	if p.last.at != m.lastStep {
		m.lastStep, m.allocated = p.last.at, rt.Allocated
	}
	beside := m.beside.add(t, max(0, m.inUse-held), forcedCollection/m.speedup)

	otherLive := max(0, float64(rt.LiveHeap)-held, m.arrays.liveBefore-p.last.size/p.ratio)
	outsideHeap := s.Readings[model.OffheapIndex].Value + float64(rt.Mapped-rt.Released-rt.HeapObjects-rt.HeapFree)
	window := forcedCollection / m.speedup
	garbage := float64(rt.Allocated-m.allocated) * window / max(window, t-m.lastStep)
	c := p.forecast(func(from, to float64) bool {
		need := beside + from + to
		if live := otherLive + from + to; !softLimitFits && rt.GOGC >= 0 {
			// The collection that a step starts finds both arrays live, and sets its next goal by them.
			need = max(need, outsideHeap+live+min(garbage, latestStart*live*float64(rt.GOGC)/100))
		}
		return need <= usable*s.Readings[model.MemoryIndex].Limit
	})
	c.Array = true
	return c
}
