package blame

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/procstat"
)

// leastHistory is the least real time after which what was learnt may be out of date.
const leastHistory = 10 * time.Second

// An Investigator looks for the causes of growth. It is for one goroutine.
type Investigator struct {
	config  Config
	code    *code.Map
	began   time.Time
	pace    pace
	tracer  tracer
	reader  procstat.RuntimeReader
	figures procstat.Runtime

	heap        heapCensus
	goroutines  goroutineCensus
	descriptors series[*descriptorGroup]
	children    series[childGroup]
	threads     series[struct{}]
	offheap     series[struct{}]
	custom      []*customCensus

	// targets maps each resource that grows to whether it is a leak.
	targets map[string]bool
	// rates has their growth per second.
	rates map[string]float64
	// standing holds the last sure suspects of each leak.
	standing map[string][]story
	// focused is when the censuses that are being compared began.
	focused time.Duration
	// notes say what went wrong at the last census.
	notes []string
}

// New returns an Investigator. It does nothing until its first step.
func New(config Config) *Investigator {
	v := &Investigator{config: config, pace: pace{speedup: 1}}
	if config.Speedup > 0 {
		v.pace.speedup = config.Speedup
	}
	for _, c := range config.Censuses {
		v.custom = append(v.custom, &customCensus{Census: c})
	}
	v.tracer.allowance = config.Allowance
	v.tracer.reset()
	return v
}

// Close ends a running trace. So does the end of the context given to Step.
func (v *Investigator) Close() { v.tracer.stop() }

// Step does what is due: a baseline if nothing grows, and else censuses and the
// next reading of a trace. It never waits. A trace goes on between steps, for
// as long as ctx lasts.
func (v *Investigator) Step(ctx context.Context, s Situation) (r Report) {
	defer func() {
		// A fault in blame must cost the host no more than the suspects.
		if p := recover(); p != nil {
			v.forget()
			r = Report{Notes: []string{fmt.Sprint("the search for suspects failed, and starts afresh: ", p)}, Next: v.pace.scaled(longestGap / 6)}
		}
	}()
	if v.code == nil {
		v.code, v.began = code.NewMap(v.config.Modules), time.Now()
	}
	if ctx.Err() != nil {
		v.Close()
		return Report{Next: v.pace.scaled(firstGap)}
	}
	leak := v.aim(s)
	if start := v.clock(); start >= v.pace.censusDue {
		if v.config.Allowance.Overdrawn() {
			v.pace.censusDue = start + v.config.Allowance.Rest()
		} else {
			stopwatch := allowance.Stopwatch()
			v.takeCensuses(ctx, moment{start.Seconds(), len(s.Targets) == 0})
			cost := stopwatch()
			v.config.Allowance.Charge(cost)
			v.pace.tookCensus(v.clock(), cost, len(s.Targets) == 0, leak)
		}
	}
	v.collectCustom(ctx, leak)
	if len(s.Targets) == 0 {
		return v.report(nil, false)
	}

	more := true
	if v.tracer.running() {
		cost, unread := allowance.Stopwatch(), time.Since(v.tracer.lastRead)
		more = v.tracer.read(ctx, v.tasks())
		v.pace.charge(v.clock(), cost()+time.Duration(float64(unread)*tracingDuty))
	}
	lists := v.shortlists()
	v.steerTrace(ctx, lists, leak, more)
	return v.report(lists, leak)
}

func (v *Investigator) clock() time.Duration { return time.Since(v.began) }

func (v *Investigator) tasks() int {
	const threadWeight = 16 // each thread that runs touches a trace buffer
	return runtime.NumGoroutine() + threadWeight*v.figures.Threads
}

// aim takes in a change of targets, and reports whether one of them is a leak.
func (v *Investigator) aim(s Situation) (leak bool) {
	targets := make(map[string]bool, len(s.Targets))
	news, firstLeak := false, !slices.Contains(slices.Collect(maps.Values(v.targets)), true)
	v.rates = make(map[string]float64, len(s.Targets))
	for _, t := range s.Targets {
		targets[t.Resource], v.rates[t.Resource] = t.Leak, t.Rate
		was, known := v.targets[t.Resource]
		if !known || t.Leak && !was {
			news = true
			v.refocus(t)
		}
		leak = leak || t.Leak
	}
	v.heap.rate = v.rates[heap]
	switch {
	case s.Rebase && leak:
		// A leak that stands through the change keeps its suspects, since a
		// restart may be near. What the new workload fills is then only a jump.
		v.pace.restart(v.clock(), true)
	case s.Rebase:
		v.forget()
		v.pace.restart(v.clock(), true)
	case news:
		// A line found long ago may have been a warm-up's.
		if leak && firstLeak && !v.tracer.running() && time.Since(v.tracer.lastRead) > max(v.pace.scaled(longestGap), leastHistory) {
			v.tracer.doubt()
		}
		v.pace.restart(v.clock(), leak)
		for _, c := range v.custom {
			if len(c.grown) == 0 && v.pace.solvent(leak) {
				c.due = 0 // it was resting from a baseline
			}
		}
	case len(targets) == 0 && len(v.targets) > 0:
		v.tracer.reset()
		v.standing = nil
		v.pace.restart(v.clock(), false)
	}
	v.targets = targets
	return leak
}

// refocus drops a long history that does not explain a target. The leak may have
// begun after days in which something harmless grew.
func (v *Investigator) refocus(t Target) {
	if len(v.targets) == 0 {
		v.focused = v.clock()
	}
	if v.clock()-v.focused < max(v.pace.scaled(longestGap), leastHistory) {
		return
	}
	var explained float64
	for _, s := range v.stories()[t.Resource] {
		explained += s.score
	}
	// Memory may grow several times as fast as the live heap behind it.
	const enough = 0.15
	if explained > enough*t.Rate {
		return
	}
	v.focused = v.clock()
	v.heap.refocus(t.Resource == heap || t.Resource == memory)
	v.offheap.refocus(t.Resource == offheap || t.Resource == memory)
	v.goroutines.refocus(t.Resource == goroutines)
	v.goroutines.labels.refocus(t.Resource == goroutines)
	v.descriptors.refocus(t.Resource == fds)
	v.threads.refocus(t.Resource == threads)
	v.children.refocus(t.Resource == pids)
	for _, c := range v.custom {
		c.refocus(false)
	}
}

func (v *Investigator) forget() {
	v.heap, v.standing = heapCensus{}, nil
	v.goroutines.reset()
	v.goroutines.labels.reset()
	v.descriptors.reset()
	v.children.reset()
	v.threads.reset()
	v.offheap.reset()
	for _, c := range v.custom {
		c.forget()
	}
	v.tracer.reset()
}

// wanted reports whether a census that explains the given resources is needed.
func (v *Investigator) wanted(explains func(resource string) bool) bool {
	return len(v.targets) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(v.targets)), explains)
}

func (v *Investigator) takeCensuses(ctx context.Context, at moment) {
	v.notes = nil
	take := func(name string, price allowance.Price, census func() error) {
		if ctx.Err() != nil {
			return
		}
		if err := v.config.Allowance.Do(price, census); err != nil && ctx.Err() == nil {
			v.notes = append(v.notes, failed(name, err))
		}
	}
	v.figures, _ = v.reader.Read() // the guard reports a metric that is missing

	// One leak shows in many resources, so all the cheap counts are looked at,
	// and a costly census follows those that rose.
	if v.wanted(func(r string) bool { return !isGauge(r) }) {
		v.takeThreads(at, v.figures.Threads)
		if v.config.Offheap != nil {
			v.takeOffheap(at)
		}
		if p := v.config.Process; p != nil {
			if n, err := p.CountDescriptors(); err != nil || v.descriptors.worthTaking(at, n) {
				take("descriptors", allowance.DescriptorCensus(n), func() error { return v.takeDescriptors(ctx, at) })
			}
			take("children", allowance.Price{Essential: true}, func() error { return v.takeChildren(at) })
		}
		if n := runtime.NumGoroutine(); v.goroutines.worthTaking(at, n) {
			take("goroutines", v.goroutines.price(n), func() error { return v.goroutines.take(ctx, at, v.code) })
		}
	}
	if v.wanted(func(r string) bool { return r == heap || r == memory }) {
		if runtime.MemProfileRate <= 0 && !at.baseline {
			v.notes = append(v.notes, "the heap has no profile, because runtime.MemProfileRate is 0")
		}
		take("the heap", v.heap.price(), func() error { return v.heap.take(ctx, at, v.code, v.figures) })
	}
	for _, c := range v.custom {
		if v.wanted(c.explains) && c.pending == nil && v.clock() >= c.due {
			c.begin(ctx, at, float64(v.figures.LiveHeap), v.config.Allowance)
		}
	}
}

func failed(census string, err error) string {
	if errors.Is(err, allowance.ErrNoRoom) {
		census += " was skipped"
	}
	return "the census of " + census + ": " + clip(err.Error())
}
