// Package sample turns the kernel's and the runtime's figures into one reading
// for each of the guard's built-in resources.
package sample

import (
	"errors"
	"fmt"
	"os"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/procstat"
)

// The indexes of the resources in [Sample.Readings] and [Config.Budgets].
const (
	Memory = iota
	Heap
	Offheap
	FDs
	Goroutines
	Threads
	PIDs
	Resources // how many there are
)

// maxThreads is the runtime's default. Its only getter is also a setter.
const maxThreads = 10000

// A Reading is one resource at one moment.
type Reading struct {
	// Value is the figure, if Known. Judged is the part of it that verdicts rest on.
	Value, Judged float64
	// Limit is 0 if there is none.
	Limit float64
	// BurstLimit is the heap's alone. It is the live heap from which a burst of garbage
	// could be fatal, if that is below Limit, and else 0.
	BurstLimit float64
	// Ancestor names the cgroup that Value is of, if that is not the process's own.
	Ancestor string
	Known    bool
	// Fresh is false if Value repeats an earlier reading.
	Fresh bool
	Err   error
}

// Fresh returns a reading that has just been taken.
func Fresh(value, limit float64) Reading {
	return Reading{Value: value, Judged: value, Limit: limit, Known: true, Fresh: true}
}

// A Sample is every built-in resource at one moment.
type Sample struct {
	Readings  [Resources]Reading
	Parts     Parts
	Runtime   procstat.Runtime
	Collector Collector
}

// Parts are what offheap is made of, in bytes.
type Parts struct {
	Kernel, Tmpfs, OtherProcesses, Mappings float64
}

// Config is what a Sampler needs to know.
type Config struct {
	Budgets [Resources]float64
	Speedup float64
	// Root stands in for / in tests.
	Root string
}

// A Sampler takes samples, on one goroutine at a time.
type Sampler struct {
	budgets [Resources]float64
	speedup float64

	process    *procstat.Process
	processErr error
	group      *cgroup.Group
	groupErr   error
	// exclusive is decided once, so that a visitor's shell makes no step in the history.
	exclusive   bool
	groupWorked bool

	runtime   procstat.RuntimeReader
	heap      heapModel
	garbage   garbageMeter
	peaks     peakModel
	gcCycles  uint64
	collector collectorMeter
	fds       pacer
	tasks     pacer
}

// Open never fails: what cannot be read here has an error in each sample.
func Open(c Config) *Sampler {
	s := &Sampler{budgets: c.Budgets, speedup: c.Speedup, fds: pacer{speedup: c.Speedup}, tasks: pacer{speedup: c.Speedup}}
	s.collector.window = max(1, collectorWindow/c.Speedup)
	s.garbage.speedup = c.Speedup
	s.heap.window = floorWindow / c.Speedup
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

// Take fills out with the sample at t seconds. It does not allocate.
func (s *Sampler) Take(t float64, out *Sample) {
	*out = Sample{}
	r := &out.Readings
	var err error
	if out.Runtime, err = s.runtime.Read(); err != nil {
		err = fmt.Errorf("runtime metrics: %w", err)
		r[Goroutines].Err, r[Threads].Err = err, err
	} else {
		r[Goroutines] = Fresh(float64(out.Runtime.Goroutines), s.budgets[Goroutines])
		r[Threads] = Fresh(float64(out.Runtime.Threads), tighter(maxThreads, s.budgets[Threads]))
	}
	r[FDs] = s.descriptors(t)
	r[PIDs] = s.pids(t, out.Runtime.Threads)
	s.garbage.observe(t, &out.Runtime)
	s.memory(t, out)
	if err != nil {
		r[Heap].Err, r[Offheap] = err, Reading{Err: err}
		return
	}
	s.liveHeap(t, out)
	out.Collector = s.collector.read(t, &out.Runtime)
}

func (s *Sampler) descriptors(t float64) Reading {
	if s.process == nil {
		return Reading{Err: s.processErr}
	}
	rlimit, err := s.process.DescriptorLimit()
	if err != nil {
		return Reading{Err: err}
	}
	limit := tighter(float64(rlimit), s.budgets[FDs])
	if !s.process.CountIsCheap() {
		return s.fds.read(t, limit, s.process.CountDescriptors)
	}
	n, err := s.process.CountDescriptors()
	if err != nil {
		return Reading{Err: err}
	}
	return Fresh(float64(n), limit)
}

func (s *Sampler) pids(t float64, threads int) Reading {
	if s.group == nil {
		return Reading{Err: s.groupErr}
	}
	p, err := s.group.PIDs()
	switch {
	case err != nil:
		return Reading{Err: err}
	case p.Limited:
		r := Fresh(float64(p.Count), tighter(float64(p.Limit), s.budgets[PIDs]))
		if !p.Leaf {
			r.Ancestor = p.Path
		}
		return r
	case s.exclusive:
		return Fresh(float64(p.Count), s.budgets[PIDs])
	case s.process == nil:
		return Reading{Err: s.processErr}
	}
	// Strangers' tasks matter only under a common limit.
	return s.tasks.read(t, s.budgets[PIDs], func() (int, error) {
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
