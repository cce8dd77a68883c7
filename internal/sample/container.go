package sample

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// leastContainer is the share of the memory limit below which a container is of no concern.
	leastContainer = 1.0 / 16
	// A container is forgotten once its next step has taken this many times as long as expected.
	overdue = 1.5
	// keptPace is the share of its pace that a container must keep over its last steps. A warm-up loses more.
	keptPace = 0.7
	// soonest is the share of the shortest expected wait after which a step may come.
	soonest = 0.9
	// usable is the share of the memory limit that can be counted on at a step.
	usable = 0.96
	// retained is the share of its heap goal that the runtime keeps in free pages.
	retained = 0.1
	// forcedCollection is the seconds, before Speedup, after which the runtime collects at the latest.
	forcedCollection = 120
	// underway is the share of the heap's room that a map's step must have taken to be more than noise.
	underway = 0.25
)

// A step is a container's growth to a size.
type step struct{ at, size float64 }

// A progression is steps that each multiply a container's size by the same ratio.
type progression struct {
	steps       int
	first       float64
	last        step
	ratio       float64
	pace        float64 // a step's size over the wait for it, which is constant if the container fills steadily
	fastestPace float64
}

// newProgression takes steps, newest first, of which the first recent ones give the pace. It is zero if they are slowing.
func newProgression(steps []step, recent int, ratio float64) progression {
	p := progression{steps: len(steps), first: steps[len(steps)-1].at, last: steps[0], ratio: ratio}
	pace := func(i int) float64 { return steps[i].size / (steps[i].at - steps[i+1].at) }
	for i := range recent - 1 {
		p.pace, p.fastestPace = p.pace+pace(i)/float64(recent-1), max(p.fastestPace, pace(i))
	}
	if pace(0) < keptPace*pace(recent-2) || math.IsInf(p.pace, 0) {
		return progression{}
	}
	return p
}

// goesOn reports whether the next step is still to be expected.
func (p *progression) goesOn(t float64) bool {
	return p.steps > 0 && t-p.last.at < overdue*p.ratio*p.last.size/p.pace
}

// forecast follows the steps up to the first from one size to the next that does not fit.
func (p *progression) forecast(fits func(from, to float64) bool) model.Container {
	size := p.last.size
	next, total := p.ratio*size, p.ratio*size
	for fits(size, next) {
		size, next = next, p.ratio*next
		total += next
	}
	return model.Container{
		Steps: p.steps, First: p.first, Last: p.last.at, Size: p.last.size, Rate: p.pace * (p.ratio - 1) / (p.ratio * p.ratio),
		FatalSize: next, FatalNext: size == p.last.size,
		FatalAt: p.last.at + total/p.pace, Earliest: p.last.at + soonest*total/p.fastestPace,
	}
}

// A containerMeter foresees the step at which one growing slice, buffer or map no
// longer fits. Between steps its memory is flat, however fast it is being filled.
type containerMeter struct {
	speedup float64
	arrays  arrayFinder
	maps    mapFinder

	// beside is the most memory that was lately in use beside the array.
	beside ceiling
	// inUse is the last sample's memory. This one's may include an array that the runtime's figures do not.
	inUse float64
	// lastStep is when the array last grew, and allocated the runtime's count then.
	lastStep  float64
	allocated uint64
}

// read takes a sample whose memory and heap are filled in. softLimitFits is set if GOMEMLIMIT holds garbage under the limit.
func (m *containerMeter) read(t float64, rt *procstat.Runtime, s *model.Sample, softLimitFits bool) model.Container {
	memory, heap := &s.Readings[model.MemoryIndex], &s.Readings[model.HeapIndex]
	if !memory.Known || memory.Limit == 0 {
		return model.Container{}
	}
	m.arrays.observe(t, rt, memory.Limit, heap.Fresh)
	if heap.Fresh {
		m.maps.observe(t, heap.Value, memory.Limit)
	}
	var c model.Container
	switch {
	case m.arrays.found.goesOn(t):
		c = m.forecastArray(t, rt, s, softLimitFits)
	case m.maps.found.goesOn(t) && m.maps.found.last.size > m.arrays.largest:
		others := m.maps.level - m.maps.found.last.size
		c = m.maps.found.forecast(func(_, to float64) bool { return others+to <= heap.Limit })
		c.Underway = heap.Value >= m.maps.level+underway*math.Abs(heap.Limit-m.maps.level)
		if heap.Bound == model.BoundGOMEMLIMIT && heap.Value < heap.Limit {
			c.Underway = false // thrashing kills nothing, so there is no need to leave before it
		}
	}
	// The runtime gives free pages back when the heap has to grow: all of them to stay under GOMEMLIMIT.
	if m.inUse = memory.Value - float64(rt.HeapFree); !softLimitFits {
		m.inUse += min(float64(rt.HeapFree), retained*float64(rt.HeapGoal))
	}
	if c.Size < leastContainer*memory.Limit {
		return model.Container{}
	}
	return c
}

func (m *containerMeter) forecastArray(t float64, rt *procstat.Runtime, s *model.Sample, softLimitFits bool) model.Container {
	p := &m.arrays.found
	held := p.last.size
	if m.arrays.mayHoldOld(rt) {
		held += p.last.size / p.ratio
	}
	if p.last.at != m.lastStep {
		m.lastStep, m.allocated = p.last.at, rt.Allocated
	}
	beside := m.beside.add(t, max(0, m.inUse-held), floorWindow/m.speedup)

	otherLive := max(0, float64(rt.LiveHeap)-held)
	outsideHeap := s.Readings[model.OffheapIndex].Value + float64(rt.Mapped-rt.Released-footprint(rt))
	window := forcedCollection / m.speedup
	garbage := float64(rt.Allocated-m.allocated) * window / max(window, t-m.lastStep)
	c := p.forecast(func(from, to float64) bool {
		need := beside + from + to
		if live := otherLive + from + to; !softLimitFits && rt.GOGC >= 0 {
			// The collection that a step starts finds both arrays live, and sets its next goal by them.
			need = max(need, outsideHeap+live+min(garbage, live*float64(rt.GOGC)/100))
		}
		return need <= usable*s.Readings[model.MemoryIndex].Limit
	})
	c.Array = true
	return c
}
