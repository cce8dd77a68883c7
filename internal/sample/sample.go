// Package sample turns the kernel's and the runtime's figures into one reading
// for each of the guard's built-in resources.
package sample

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// maxThreads is the runtime's default. Its only getter is also a setter.
const maxThreads = 10000

// Config is what a Sampler needs to know.
type Config struct {
	Budgets [model.BuiltinCount]float64
	Speedup float64
	Target  target.Target
}

// A Sampler takes samples, on one goroutine at a time.
type Sampler struct {
	budgets [model.BuiltinCount]float64
	speedup float64
	// threadLimit is the runtime's or the user's, or 0.
	threadLimit float64

	kernel      target.Kernel
	groupWorked bool
	// leastOutside is the least that a cgroup without memory.stat has used beyond this process.
	leastOutside float64
	unexplained  floor

	runtime target.Runtime
	// figures are the runtime's, in the sample that is being taken.
	figures   procstat.Runtime
	heap      heapModel
	garbage   garbageMeter
	cycle     cycleMeter
	peaks     peakModel
	gcCycles  uint64
	collector collectorMeter
	fds       pacer
	tasks     pacer
	inotify   inotifyMeter
	turnover  turnoverMeter
	stepwise  stepMeter
	killLevel killLevel
}

// New returns a Sampler. What the target cannot give has an error in each sample.
func New(c Config) *Sampler {
	s := &Sampler{budgets: c.Budgets, speedup: c.Speedup, fds: pacer{speedup: c.Speedup}, tasks: pacer{speedup: c.Speedup}}
	s.kernel, s.runtime = c.Target.Kernel, c.Target.Runtime
	s.threadLimit = c.Budgets[model.ThreadsIndex]
	if !c.Target.NotGo {
		s.threadLimit = tighter(maxThreads, s.threadLimit)
	}
	s.collector.window = max(1, collectorWindow/c.Speedup)
	s.garbage.speedup, s.cycle.speedup = c.Speedup, c.Speedup
	s.heap.window = floorWindow / c.Speedup
	s.leastOutside = math.Inf(1)
	s.stepwise.speedup = c.Speedup
	s.inotify = inotifyMeter{pacer: pacer{speedup: min(c.Speedup, inotifySpeedup)}, gap: probeGap / c.Speedup}
	s.turnover = turnoverMeter{gap: turnoverGap / c.Speedup, startUp: startUp / c.Speedup}
	return s
}

// Take fills out with the sample at t seconds. It allocates only with the descriptor table full.
func (s *Sampler) Take(t float64, out *model.Sample) {
	*out = model.Sample{}
	r := &out.Readings
	var missing error
	s.figures, missing = s.runtime.Read()
	r[model.GoroutinesIndex] = unless(missing, model.NewReading(float64(s.figures.Goroutines), s.budgets[model.GoroutinesIndex]), "Goroutines")
	r[model.ThreadsIndex] = unless(missing, model.NewReading(float64(s.figures.Threads), s.threadLimit), "Threads")
	var freeSlots int
	if r[model.FDsIndex], freeSlots = s.descriptors(t); r[model.FDsIndex].Known {
		out.Inotify = s.inotify.read(t, s.kernel.Process, r[model.FDsIndex].Value, freeSlots)
	}
	r[model.PIDsIndex] = s.pids(t, r[model.ThreadsIndex])
	usage, usageErr := s.usage(t, int(r[model.FDsIndex].Value))
	if usageErr != nil {
		r[model.MemoryIndex].Err, r[model.OffheapIndex].Err = usageErr, usageErr
	}
	if lacks(missing, "LiveHeap", "GCCycles", "HeapGoal", "Roots", "Allocated", "Mapped", "Released", "HeapObjects", "HeapUnused", "HeapFree", "GOGC", "GOMEMLIMIT") {
		// Without a model of the collector, the heap has no limit but its budget.
		if usageErr == nil {
			s.memory(t, usage, out)
		}
		r[model.HeapIndex] = unless(missing, s.heapReading(s.budgets[model.HeapIndex]), "LiveHeap", "GCCycles")
	} else {
		s.interpret(t, usage, out)
	}
	r[model.OffheapIndex] = unless(missing, r[model.OffheapIndex], "Mapped", "Released")
}

// lacks reports whether any of some figures is among those that are missing.
func lacks(missing error, figures ...procstat.MissingError) bool {
	return missing != nil && slices.ContainsFunc(figures, func(f procstat.MissingError) bool { return errors.Is(missing, f) })
}

// unless returns a reading, unless one of the figures that it was made from is missing.
func unless(missing error, r model.Reading, figures ...procstat.MissingError) model.Reading {
	if lacks(missing, figures...) {
		return model.Reading{Err: missing}
	}
	return r
}

// Replay is [Sampler.Take] for the memory of a simulated process, whose figures are given.
func (s *Sampler) Replay(t float64, figures procstat.Runtime, usage Usage, out *model.Sample) {
	*out, s.figures = model.Sample{}, figures
	s.interpret(t, usage, out)
}

// interpret fills in all that concerns memory, but for a reading that already has an error.
func (s *Sampler) interpret(t float64, usage Usage, out *model.Sample) {
	s.garbage.observe(t, &s.figures, s.stepwise.observe(t, &s.figures))
	if out.Readings[model.MemoryIndex].Err == nil {
		s.memory(t, usage, out)
	}
	s.liveHeap(t, out)
	out.Stepwise = s.stepwise.read(t, &s.figures, out, s.heap.fits)
	if memory := &out.Readings[model.MemoryIndex]; memory.Known && memory.Limit > 0 && !s.heap.fits {
		s.cycle.observe(t, &s.figures, memory.Value, s.stepwise.hugeAllocation())
		out.Cycle = s.cycle.read(t, &s.figures, memory, out.Stepwise.Expected)
	}
	out.Collector = s.collector.read(t, &s.figures)
}

func (s *Sampler) pids(t float64, threads model.Reading) model.Reading {
	if s.kernel.Group == nil {
		return model.Reading{Err: s.kernel.GroupErr}
	}
	p, err := s.kernel.Group.PIDs()
	switch {
	case err != nil:
		return model.Reading{Err: err}
	case p.Limited:
		r := model.NewReading(float64(p.Count), tighter(float64(p.Limit), s.budgets[model.PIDsIndex]))
		if !p.Leaf {
			r.Ancestor = p.Path
		}
		return r
	case s.kernel.Exclusive:
		return model.NewReading(float64(p.Count), s.budgets[model.PIDsIndex])
	case s.kernel.Process == nil:
		return model.Reading{Err: s.kernel.ProcessErr}
	}
	// Other programs' tasks matter only under a common limit.
	return s.tasks.read(t, s.budgets[model.PIDsIndex], func() (int, error) {
		children, err := s.kernel.Process.Children()
		return int(threads.Value) + len(children), cmp.Or(err, threads.Err)
	})
}

// tighter returns the lower of two limits, where 0 means none.
func tighter(a, b float64) float64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
