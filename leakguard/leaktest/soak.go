package leaktest

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/procstat"
)

// The resources, as indexes into a usage.
const (
	fds = iota
	goroutines
	heap
	resources
)

type usage [resources]float64

// A checkpoint is the usage after some number of calls.
type checkpoint struct {
	calls int
	usage usage
}

// A leak is a resource that grows with the calls.
type leak struct {
	resource int
	perCall  float64
}

const (
	// Each checkpoint comes after stride times the calls of the one before, and
	// the last judged steps, about two thirds of all calls, give the verdict.
	stride = 1.3
	judged = 4
	// grace is how long leftovers get to go away by themselves, and longestGrace
	// how long while they do keep going.
	grace, longestGrace = time.Second, 30 * time.Second
)

// A soak calls the function and watches the process.
type soak struct {
	t            testing.TB
	f            func()
	failedBefore bool
	process      *procstat.Process // nil where there is no /proc
	runtime      procstat.RuntimeReader
	calls        int
}

func newSoak(t testing.TB, f func()) *soak {
	s := &soak{t: t, f: f, failedBefore: t.Failed()}
	s.process, _ = procstat.Open() // Check says what is lost without it
	return s
}

func (s *soak) close() {
	if s.process != nil {
		_ = s.process.Close()
	}
}

// call makes n calls, and reports whether the test is still passing.
func (s *soak) call(n int) bool {
	for range n {
		if s.t.Failed() && !s.failedBefore {
			return false
		}
		s.f()
		s.calls++
	}
	return true
}

// run makes up to the given number of calls, and returns what leaks.
func (s *soak) run(calls int, mayStopEarly bool) ([]leak, error) {
	began := time.Now()
	points := make([]checkpoint, 0, 128) // never grows, which would count as heap
	for _, next := range checkpoints(calls) {
		if !s.call(next - s.calls) {
			return nil, nil
		}
		now, err := s.measure()
		if err != nil {
			return nil, err
		}
		points = append(points, checkpoint{s.calls, now})
		// The next step takes a third as long again.
		late := s.calls >= leastCalls && float64(time.Since(began))*stride > float64(defaultDuration)
		if len(points) > judged && (s.nearLimit(now) || mayStopEarly && (late || bloated(points[0].usage, now))) {
			break
		}
	}
	return s.confirm(points[len(points)-judged-1:])
}

// checkpoints returns rising numbers of calls that end with the last.
func checkpoints(last int) []int {
	if last <= 1 {
		return []int{1}
	}
	return append(checkpoints(min(last-1, int(float64(last)/stride+0.5))), last)
}

func bloated(first, now usage) bool {
	return now[fds]-first[fds] > 2000 || now[goroutines]-first[goroutines] > 50000 || now[heap]-first[heap] > 512<<20
}

// nearLimit leaves the descriptors that finding the line will take.
func (s *soak) nearLimit(now usage) bool {
	if s.process == nil {
		return false
	}
	limit, err := s.process.DescriptorLimit()
	return err == nil && now[fds] > float64(limit)/3
}

func (s *soak) measure() (usage, error) {
	// Let what the last call set going come to an end.
	const moment, moments = time.Millisecond, 20
	for before, i := runtime.NumGoroutine(), 0; i < moments; i++ {
		time.Sleep(moment)
		after := runtime.NumGoroutine()
		if after >= before {
			break
		}
		before = after
	}
	// The second collection empties sync.Pools, and frees what had finalizers.
	runtime.GC()
	runtime.GC()
	figures, err := s.runtime.Read()
	if err != nil {
		return usage{}, err
	}
	now := usage{goroutines: float64(figures.Goroutines), heap: float64(figures.LiveHeap)}
	if s.process != nil {
		n, err := s.process.CountDescriptors()
		if err != nil {
			return usage{}, fmt.Errorf("counting descriptors: %w", err)
		}
		now[fds] = float64(n)
	}
	return now, nil
}

// confirm waits before it calls growth a leak, since what each call leaves for
// a short while also grows with the calls.
func (s *soak) confirm(points []checkpoint) ([]leak, error) {
	const poll = grace / 5
	last := &points[len(points)-1]
	began := time.Now()
	for until := began.Add(grace); ; {
		leaks := judge(points)
		if len(leaks) == 0 || time.Now().After(until) || time.Since(began) > longestGrace {
			return leaks, nil
		}
		time.Sleep(poll)
		now, err := s.measure()
		if err != nil {
			return nil, err
		}
		for _, l := range leaks {
			const falling = 0.02
			if last.usage[l.resource]-now[l.resource] > falling*l.perCall*float64(last.calls) {
				until = time.Now().Add(grace)
			}
		}
		for r := range now {
			last.usage[r] = min(last.usage[r], now[r])
		}
	}
}

// judge returns the resources that grew in both halves of the points, hardly
// slower in the second, and still at the end.
func judge(points []checkpoint) []leak {
	// Less than this is the runtime's own coming and going.
	least := usage{fds: 4, goroutines: 4, heap: 16 << 10}
	leastPerCall := usage{fds: 0.002, goroutines: 0.002, heap: 6}
	const slowing = 0.4

	var leaks []leak
	for r := range resources {
		rate := func(from, to int) float64 {
			return (points[to].usage[r] - points[from].usage[r]) / float64(points[to].calls-points[from].calls)
		}
		whole, early, late := rate(0, judged), rate(0, judged/2), rate(judged/2, judged)
		grew := points[judged].usage[r] - points[0].usage[r]
		if grew >= least[r] && min(early, late) >= leastPerCall[r] && late >= slowing*early && rate(judged-1, judged) >= leastPerCall[r]/2 {
			leaks = append(leaks, leak{r, whole})
		}
	}
	return leaks
}
