package leaktest

import (
	"fmt"
	"math"
	"runtime"
	"slices"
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
	// uncounted is the heap that usage leaves out, and exempt the part of that which the program's holders have.
	uncounted, exempt float64
}

// A leak is a resource that grows with the calls.
type leak struct {
	resource int
	perCall  float64
}

const (
	// Each checkpoint comes after checkpointRatio times the calls of the one before, and
	// the last judgedSteps, about two thirds of all calls, give the verdict.
	checkpointRatio = 1.3
	judgedSteps     = 4
	// In this many steps the calls more than double, and so does a map that leaks.
	stepsPerDoubling = 3
	// leakingClimbs is how many doublings in a row the heap must climb in. A pool
	// or a map with churn may take a late step or two, and still be bounded.
	leakingClimbs = 3
	// graceTime is how long leftovers get to go away by themselves, and longestGrace
	// how long while they do keep going.
	graceTime, longestGrace = time.Second, 30 * time.Second
)

// A soak calls the function and watches the process.
type soak struct {
	t            testing.TB
	f            func()
	failedBefore bool
	process      *procstat.Process // nil where there is no /proc
	runtime      procstat.RuntimeReader
	survey       *heapSurvey
	mayStopEarly bool
	began        time.Time
	timeLeft     time.Duration // from began to the test's deadline

	calls    int
	points   []checkpoint
	stopped  bool  // by a failure, or because the process has grown too much
	cutShort bool  // time ran out while the heap was still in doubt
	err      error // from the last checkpoint
}

func newSoak(t testing.TB, f func(), o Options) *soak {
	s := &soak{t: t, f: f, failedBefore: t.Failed(), mayStopEarly: o.Calls == 0, began: time.Now(), timeLeft: math.MaxInt64}
	if at, ok := deadline(t); ok {
		s.timeLeft = at.Sub(s.began)
	}
	s.points = make([]checkpoint, 0, 256) // never grows, which would count as heap
	s.process, _ = procstat.Open()        // Check says what is lost without it
	s.survey = newHeapSurvey(o)
	return s
}

func deadline(t testing.TB) (at time.Time, ok bool) {
	defer func() { _ = recover() }() // T.Deadline panics in a synctest bubble
	if t, has := t.(interface{ Deadline() (time.Time, bool) }); has {
		return t.Deadline()
	}
	return at, false
}

func (s *soak) failed() bool { return s.t.Failed() && !s.failedBefore }

func (s *soak) close() {
	if s.process != nil {
		_ = s.process.Close()
	}
}

// call makes n calls, and reports whether the test is still passing.
func (s *soak) call(n int) bool {
	for range n {
		if s.failed() {
			return false
		}
		s.f()
		s.calls++
	}
	return true
}

// run returns what leaks, after about the given number of calls: fewer if the
// function is slow, and more if the heap grows in steps.
func (s *soak) run(calls int) ([]leak, error) {
	plan := checkpoints(calls)
	for len(plan) > 0 && !s.stopped && (s.calls < leastCalls || !s.mayStopEarly || s.hasTime(defaultDuration+s.survey.took)) {
		s.advance(plan[0])
		plan = plan[1:]
	}
	if len(plan) > 0 && !s.stopped {
		if slices.ContainsFunc(judge(s.points), notHeap) {
			if leaks, err := s.confirm(judge); err != nil || slices.ContainsFunc(leaks, notHeap) {
				return leaks, err
			}
		}
		// A cache gets as many calls to fill on a slow machine as on a fast one.
		for len(plan) > 0 && climbs(s.points) > 0 && s.mayGoOn() {
			s.advance(plan[0])
			plan = plan[1:]
		}
	}
	if len(plan) > 0 {
		return s.confirm(judgeWithSteps)
	}
	if leaks, err := s.confirm(judge); err != nil || len(leaks) > 0 {
		return leaks, err
	}
	// A map or slice is flat between its doublings, so only more calls tell it
	// from a cache that is full. Each pass must add a climb, or it is the last.
	for want := 1; want < leakingClimbs && climbs(s.points) >= want; want++ {
		for i := 0; i < stepsPerDoubling && s.mayGoOn(); i++ {
			s.advance(int(math.Ceil(float64(s.calls) * checkpointRatio)))
		}
		if climbs(s.points) == leakingClimbs {
			break
		}
	}
	return s.confirm(judgeWithSteps)
}

// advance makes calls up to the next checkpoint, and records it.
func (s *soak) advance(next int) {
	if !s.call(next - s.calls) {
		s.stopped = true
		return
	}
	var now usage
	now, s.err = s.measure()
	uncounted := s.survey.uncounted(now)
	now[heap] -= uncounted
	s.points = append(s.points, checkpoint{s.calls, now, uncounted, s.survey.last.Exempt})
	tooBig := s.nearLimit(now) || (s.mayStopEarly && grewTooMuch(s.points[0].usage, now))
	s.stopped = s.err != nil || (len(s.points) > judgedSteps && tooBig)
}

// hasTime reports whether the next step, which takes a third as long again as
// all before it, would end within the limit.
func (s *soak) hasTime(limit time.Duration) bool {
	return float64(time.Since(s.began))*checkpointRatio <= float64(limit)
}

// mayGoOn reports whether a step that only the heap asks for can be made.
func (s *soak) mayGoOn() bool {
	if s.stopped {
		return false
	}
	// Half of the test's time is left for finding the line.
	s.cutShort = !s.hasTime(s.timeLeft/2) || (s.mayStopEarly && !s.hasTime(longestDuration))
	return !s.cutShort
}

func notHeap(l leak) bool { return l.resource != heap }

// checkpoints returns rising numbers of calls that end with the last.
func checkpoints(last int) []int {
	if last <= 1 {
		return []int{1}
	}
	return append(checkpoints(min(last-1, int(float64(last)/checkpointRatio+0.5))), last)
}

func grewTooMuch(first, now usage) bool {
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
func (s *soak) confirm(verdict func([]checkpoint) []leak) ([]leak, error) {
	if s.err != nil || s.failed() {
		return nil, s.err
	}
	const poll = graceTime / 5
	last := &s.points[len(s.points)-1]
	began := time.Now()
	for until := began.Add(graceTime); ; {
		leaks := verdict(s.points)
		if len(leaks) == 0 || time.Now().After(until) || time.Since(began) > longestGrace {
			return leaks, nil
		}
		time.Sleep(poll)
		now, err := s.measure()
		if err != nil {
			return nil, err
		}
		now[heap] -= last.uncounted
		for _, l := range leaks {
			const falling = 0.02
			if last.usage[l.resource]-now[l.resource] > falling*l.perCall*float64(last.calls) {
				until = time.Now().Add(graceTime)
			}
		}
		for r := range now {
			last.usage[r] = min(last.usage[r], now[r])
		}
	}
}

// Less than this is the runtime's own coming and going.
var (
	leastGrowth  = usage{fds: 4, goroutines: 4, heap: 16 << 10}
	leastPerCall = usage{fds: 0.002, goroutines: 0.002, heap: 6}
)

// judge returns the resources that grew in both halves of the last judged
// steps, hardly slower in the second, and still at the end. The heap must have
// grown in every step, since a bounded map may jump once in each half.
func judge(points []checkpoint) []leak {
	const slowing = 0.4
	points = points[len(points)-judgedSteps-1:]

	var leaks []leak
	for r := range resources {
		rate := func(from, to int) float64 {
			return (points[to].usage[r] - points[from].usage[r]) / float64(points[to].calls-points[from].calls)
		}
		whole, early, late := rate(0, judgedSteps), rate(0, judgedSteps/2), rate(judgedSteps/2, judgedSteps)
		grew := points[judgedSteps].usage[r] - points[0].usage[r]
		slowest := rate(judgedSteps-1, judgedSteps)
		for step := 0; r == heap && step < judgedSteps; step++ {
			slowest = min(slowest, rate(step, step+1))
		}
		if grew >= leastGrowth[r] && min(early, late) >= leastPerCall[r] && late >= slowing*early && slowest >= leastPerCall[r]/2 {
			leaks = append(leaks, leak{r, whole})
		}
	}
	return leaks
}

// judgeWithSteps is like judge, but also finds a heap that grows in steps.
func judgeWithSteps(points []checkpoint) []leak {
	leaks := judge(points)
	if climbs(points) < leakingClimbs || slices.ContainsFunc(leaks, func(l leak) bool { return l.resource == heap }) {
		return leaks
	}
	from, to := points[len(points)-1-leakingClimbs*stepsPerDoubling], points[len(points)-1]
	if grew := to.usage[heap] - from.usage[heap]; grew >= 2*leastGrowth[heap] {
		leaks = append(leaks, leak{heap, grew / float64(to.calls-from.calls)})
	}
	return leaks
}

// climbs counts the latest doublings of the calls in each of which the heap
// grew, and by more than in the one before, up to leakingClimbs.
func climbs(points []checkpoint) int {
	// A map grows by a third more at the least. Steps of one size, as from new
	// connections or threads, must not count.
	const faster = 1.15
	n, later := 0, math.Inf(1)
	for end := len(points) - 1; n < leakingClimbs && end >= stepsPerDoubling; end -= stepsPerDoubling {
		from, to := points[end-stepsPerDoubling], points[end]
		grew := to.usage[heap] - from.usage[heap]
		if grew < max(leastGrowth[heap]/4, leastPerCall[heap]*float64(to.calls-from.calls)) || grew*faster > later {
			break
		}
		n, later = n+1, grew
	}
	return n
}
