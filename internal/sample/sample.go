// Package sample turns the kernel's and the runtime's figures into one reading
// for each of the guard's built-in resources.
package sample

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

// maxThreads is the runtime's default. Its only getter is also a setter.
const maxThreads = 10000

// Config is what a Sampler needs to know.
type Config struct {
	Budgets [model.BuiltinCount]float64
	Speedup float64
	// Root stands in for / in tests.
	Root string
}

// A Sampler takes samples, on one goroutine at a time.
type Sampler struct {
	budgets [model.BuiltinCount]float64
	speedup float64

	process    *procstat.Process
	processErr error
	group      *cgroup.Group
	groupErr   error
	// exclusive is decided once, so that a visitor's shell makes no step in the history.
	exclusive   bool
	groupWorked bool
	// leastOutside is the least that a cgroup without memory.stat has used beyond this process.
	leastOutside float64

	runtime procstat.RuntimeReader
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
	container containerMeter
	killLevel killLevel
}

// Open never fails: what cannot be read here has an error in each sample.
func Open(c Config) *Sampler {
	s := &Sampler{budgets: c.Budgets, speedup: c.Speedup, fds: pacer{speedup: c.Speedup}, tasks: pacer{speedup: c.Speedup}}
	s.collector.window = max(1, collectorWindow/c.Speedup)
	s.garbage.speedup, s.cycle.speedup = c.Speedup, c.Speedup
	s.heap.window = floorWindow / c.Speedup
	s.leastOutside = math.Inf(1)
	s.container.speedup = c.Speedup
	s.inotify = inotifyMeter{pacer: pacer{speedup: c.Speedup}, gap: probeGap / c.Speedup, noneLeft: noInotifyLeft}
	s.turnover = turnoverMeter{dir: filepath.Join(cmp.Or(c.Root, "/"), "proc", "self", "fd"), gap: turnoverGap / c.Speedup, startUp: startUp / c.Speedup}
	if c.Root == "" {
		s.process, s.processErr = procstat.Open()
		s.group, s.groupErr = cgroup.Open()
	} else {
		s.process, s.processErr = procstat.OpenRoot(c.Root)
		s.group, s.groupErr = cgroup.OpenRoot(c.Root)
	}
	if s.group != nil {
		alone, err := s.group.Exclusive()
		s.exclusive = os.Getpid() == 1 || (alone && err == nil)
	}
	return s
}

// Process is nil where there is no /proc. It is safe for other goroutines.
func (s *Sampler) Process() *procstat.Process { return s.process }

// Group is nil where there is no cgroup. It is safe for other goroutines.
func (s *Sampler) Group() *cgroup.Group { return s.group }

// Close releases the kept files.
func (s *Sampler) Close() (err error) {
	if s.process != nil {
		err = s.process.Close()
	}
	if s.group != nil {
		err = errors.Join(err, s.group.Close())
	}
	return err
}

// Take fills out with the sample at t seconds. It allocates only with the descriptor table full.
func (s *Sampler) Take(t float64, out *model.Sample) {
	*out = model.Sample{}
	r := &out.Readings
	var err error
	if s.figures, err = s.runtime.Read(); err != nil {
		err = fmt.Errorf("runtime metrics: %w", err)
		r[model.GoroutinesIndex].Err, r[model.ThreadsIndex].Err = err, err
	} else {
		r[model.GoroutinesIndex] = model.NewReading(float64(s.figures.Goroutines), s.budgets[model.GoroutinesIndex])
		r[model.ThreadsIndex] = model.NewReading(float64(s.figures.Threads), tighter(maxThreads, s.budgets[model.ThreadsIndex]))
	}
	var freeSlots int
	if r[model.FDsIndex], freeSlots = s.descriptors(t); r[model.FDsIndex].Known {
		out.Inotify = s.inotify.read(t, s.process, r[model.FDsIndex].Value, freeSlots)
	}
	r[model.PIDsIndex] = s.pids(t, s.figures.Threads)
	usage, usageErr := s.usage(int(r[model.FDsIndex].Value))
	if usageErr != nil {
		r[model.MemoryIndex].Err, r[model.OffheapIndex].Err = usageErr, usageErr
	}
	s.interpret(t, usage, out)
	if err != nil {
		r[model.HeapIndex], r[model.OffheapIndex] = model.Reading{Err: err}, model.Reading{Err: err}
	}
}

// Replay is [Sampler.Take] for the memory of a simulated process, whose figures are given.
func (s *Sampler) Replay(t float64, figures procstat.Runtime, usage Usage, out *model.Sample) {
	*out, s.figures = model.Sample{}, figures
	s.interpret(t, usage, out)
}

// interpret fills in all that concerns memory, but for a reading that already has an error.
func (s *Sampler) interpret(t float64, usage Usage, out *model.Sample) {
	array := s.container.observe(t, &s.figures)
	s.garbage.observe(t, &s.figures, array)
	if out.Readings[model.MemoryIndex].Err == nil {
		s.memory(t, usage, out)
	}
	s.liveHeap(t, out)
	out.Container = s.container.read(t, &s.figures, out, s.heap.fits)
	if memory := &out.Readings[model.MemoryIndex]; memory.Known && memory.Limit > 0 && !s.heap.fits {
		s.cycle.observe(t, &s.figures, memory.Value, array)
		out.Cycle = s.cycle.read(t, &s.figures, memory, out.Container.Expected)
	}
	out.Collector = s.collector.read(t, &s.figures)
}

func (s *Sampler) pids(t float64, threads int) model.Reading {
	if s.group == nil {
		return model.Reading{Err: s.groupErr}
	}
	p, err := s.group.PIDs()
	switch {
	case err != nil:
		return model.Reading{Err: err}
	case p.Limited:
		r := model.NewReading(float64(p.Count), tighter(float64(p.Limit), s.budgets[model.PIDsIndex]))
		if !p.Leaf {
			r.Ancestor = p.Path
		}
		return r
	case s.exclusive:
		return model.NewReading(float64(p.Count), s.budgets[model.PIDsIndex])
	case s.process == nil:
		return model.Reading{Err: s.processErr}
	}
	// Other programs' tasks matter only under a common limit.
	return s.tasks.read(t, s.budgets[model.PIDsIndex], func() (int, error) {
		children, err := s.process.Children()
		return threads + len(children), err
	})
}

// tighter returns the lower of two limits, where 0 means none.
func tighter(a, b float64) float64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
