package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/sample"
)

// gaugeGrace is how long a gauge may fail at first, as while its cache syncs, without that being a failure.
const gaugeGrace = time.Minute

// A Sampler is a [sample.Sampler].
type Sampler interface {
	Take(t float64, out *model.Sample)
	Outlook() allowance.Outlook
	SetKillLevel(model.KillLevel)
	WatchSlices([]model.SliceReader)
}

// sampling takes samples for the loop, and runs the detectors on them.
type sampling struct {
	config  *Config
	started time.Time
	sampler Sampler
	gauges  []*sample.GaugeReader
	cadence sample.Cadence

	// Other goroutines set these.
	relearns atomic.Uint64
	diedOf   atomic.Pointer[[]model.Resource]

	observation detect.Observation
	// mu lets history read the detectors between samples.
	mu        sync.Mutex
	detectors *detect.Set
}

// A sampled is the result of one sample.
type sampled struct {
	snapshot *detect.Snapshot
	// starved is set while the host has to wait for the processor.
	starved bool
}

func newSampling(c *Config, started time.Time) *sampling {
	s := &sampling{config: c, started: started, sampler: c.Sampler, cadence: sample.Cadence{Interval: c.Interval, Speedup: c.Speedup}}
	var all []detect.Series
	samplerConfig := sample.Config{Target: c.Target, Speedup: float64(c.Speedup)}
	for i, r := range model.Builtin() {
		all = append(all, detect.Series{Resource: r, Unit: r.Unit(), Budget: c.Limits[r]})
		samplerConfig.Budgets[i] = c.Limits[r]
	}
	for _, g := range c.Gauges {
		all = append(all, detect.Series{Resource: g.Resource, Unit: g.Unit, Budget: c.Limits[g.Resource]})
		s.gauges = append(s.gauges, sample.NewGaugeReader(g, c.Limits[g.Resource], c.Interval))
	}
	if s.sampler == nil {
		s.sampler = sample.New(samplerConfig)
	}
	s.detectors = detect.NewSet(all, detect.Config{Caution: c.Caution, Speedup: float64(c.Speedup)}, started.Round(0))
	s.observation.Gauges = make([]model.Reading, len(s.gauges))
	s.diedOf.Store(new([]model.Resource))
	return s
}

// take samples and judges, and returns the wait before the next sample. It allocates only the snapshot.
func (s *sampling) take(now time.Time, late time.Duration) (sampled, time.Duration) {
	o, delay := &s.observation, s.cadence.Late(late)
	o.Time, o.Wall, o.Lead = now.Sub(s.started).Seconds(), now, s.config.Restart.Lead(delay)
	o.Relearns, o.DiedOf = s.relearns.Load(), *s.diedOf.Load()
	s.sampler.Take(o.Time, &o.Sample)
	for i, g := range s.gauges {
		o.Gauges[i] = g.Latest()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config.Target.Ended() { // the findings stay as they were while it lived
		return sampled{snapshot: s.detectors.Last()}, s.config.Interval
	}
	return sampled{s.detectors.Observe(o), delay > 0}, s.cadence.Next(o.Time, &o.Sample)
}

func (s *sampling) history(r model.Resource) []model.Point {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.detectors.Last().States, func(st detect.State) bool { return st.Resource == r }); i >= 0 {
		return s.detectors.History(i)
	}
	return nil
}

// conditions are what the allowance needs to know of the host.
func (s sampled) conditions() allowance.Conditions {
	// spareTasks is more threads than the guard's work can make the runtime start.
	const spareTasks = 16
	c := allowance.Conditions{Starved: s.starved}
	for i := range s.snapshot.States {
		st := &s.snapshot.States[i]
		c.Leak = c.Leak || st.Verdict == model.Leak || st.Result.Restart
		c.Rising = c.Rising || c.Leak || st.Verdict == model.Growing
		if r := &st.Reading; (i == model.PIDsIndex || i == model.ThreadsIndex) && r.Limit > 0 && r.Limit-r.Value < spareTasks {
			c.FewTasks = true
		}
	}
	return c
}

// reportFailedReads tells of reads that have begun to fail, or work again.
func (e *Engine) reportFailedReads(before, now *detect.Snapshot) {
	for i := range now.States {
		st := &now.States[i]
		switch was, is := e.readFails(before, i), e.readFails(now, i); {
		case is && !was:
			e.SetFailure(string(st.Resource), fmt.Errorf("cannot read %s: %w", st.Resource, st.Reading.Err))
		case was && !is:
			e.SetFailure(string(st.Resource), nil)
		}
	}
}

// readFails excuses what this system never had, and a gauge that is still within its grace.
func (e *Engine) readFails(snap *detect.Snapshot, i int) bool {
	st := &snap.States[i]
	switch {
	case st.Reading.Err == nil:
		return false
	case st.EverKnown, i < model.BuiltinCount:
		return st.EverKnown
	}
	return snap.Age() > e.config.Speedup.Scale(gaugeGrace) || errors.Is(st.Reading.Err, contain.ErrCrashed)
}

// firstBaseline is when the first profiles and censuses are taken. Under a limit that
// waits until it is known how fast the host is starting.
func (e *Engine) firstBaseline(snap *detect.Snapshot) time.Duration {
	const wait, leastWait = 20 * time.Second, 500 * time.Millisecond
	if snap.States[model.MemoryIndex].Reading.Limit == 0 {
		return 0
	}
	return max(e.config.Speedup.Scale(wait), leastWait)
}
