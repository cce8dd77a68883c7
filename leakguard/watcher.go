package leakguard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/procstat"
)

// resized is a change of limit that is more than the wobble of the heap's.
const resized = 0.05

// A source gives samples. Tests put a scripted one in the place of [sample.Sampler].
type source interface {
	Take(t float64, out *sample.Sample)
	Outlook() allowance.Outlook
	Process() *procstat.Process
	Group() *cgroup.Group
	Close() error
}

func openSampler(opts *Options) *sample.Sampler {
	c := sample.Config{Speedup: opts.Speedup}
	for i, r := range builtin() {
		c.Budgets[i] = opts.Limits[r]
	}
	return sample.Open(c)
}

// A follower is told of each snapshot on the sampling goroutine. It must not
// block, and should only decide whether to wake a goroutine of its own.
type follower interface {
	follow(before, now *snapshot)
}

// The watcher samples, runs the detectors and posts a snapshot.
type watcher struct {
	opts      *Options
	board     *board
	outlet    *outlet
	source    source
	gauges    []*gaugeReader
	followers []follower

	relearned atomic.Uint64
	past      *past
	sample    sample.Sample
	delay     delayMeter

	// mu lets history read the detectors between ticks.
	mu        sync.Mutex
	detectors []*levelDetector
}

func newWatcher(opts *Options, b *board, out *outlet, src source) *watcher {
	w := &watcher{opts: opts, board: b, outlet: out, source: src}
	first := &snapshot{epoch: b.started.Round(0)}
	add := func(r Resource, unit Unit) {
		first.states = append(first.states, state{resource: r, unit: unit, budget: opts.Limits[r], verdict: Learning})
		w.detectors = append(w.detectors, newLevelDetector(detect.Config{
			Bytes:   unit == Bytes,
			Caution: opts.Caution,
			Speedup: opts.Speedup,
			Lead:    (opts.Restart.Drain + opts.Restart.ShutdownTime).Seconds(),
		}))
	}
	for _, r := range builtin() {
		add(r, r.builtinUnit())
	}
	for _, g := range opts.Gauges {
		add(g.resource(), g.Unit)
		w.gauges = append(w.gauges, newGaugeReader(g, opts))
	}
	b.snapshot.Store(first)
	return w
}

func (w *watcher) startGauges(ctx context.Context, workers *sync.WaitGroup) {
	for _, g := range w.gauges {
		workers.Go(func() { g.run(ctx) })
	}
}

func (w *watcher) run(ctx context.Context) {
	before := w.board.snapshot.Load()
	due := time.Now().Add(nextSample(w.opts, before, before))
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		w.delay.observe(time.Since(due))
		now := w.tick(time.Now())
		gap := nextSample(w.opts, before, now)
		timer.Reset(gap)
		before, due = now, time.Now().Add(gap)
	}
}

func (w *watcher) relearn() { w.relearned.Add(1) }

// tick is the whole cost of a quiet guard. It allocates only the snapshot.
func (w *watcher) tick(clock time.Time) *snapshot {
	before := w.board.snapshot.Load()
	t := clock.Sub(w.board.started).Seconds()
	w.source.Take(t, &w.sample)

	now := before.next()
	now.t, now.samples, now.relearned = t, before.samples+1, w.relearned.Load()
	now.delay = w.delay.worst
	now.runtime, now.collector = w.sample.Runtime, w.sample.Collector
	now.parts = w.sample.Parts
	if epoch := clock.Round(0).Add(-seconds(t)); epoch.Sub(now.epoch).Abs() > time.Second {
		now.epoch = epoch // the wall clock was stepped, or the machine slept
	}
	for i := range now.states {
		if i < sample.Resources {
			now.states[i].reading = w.sample.Readings[i]
		} else {
			now.states[i].reading = w.gauges[i-sample.Resources].latest()
		}
	}
	w.judge(before, now)
	// By the detector's own verdict, since memory that GOMEMLIMIT holds flat is not calm.
	if memory := &now.states[sample.Memory]; memory.reading.Known && (before.samples == 0 || memory.result.Verdict == detect.Stable) {
		now.calm = memoryMark{memory.reading.Judged, now.parts}
	}

	w.board.snapshot.Store(now)
	w.board.allowance.Update(now.conditions())
	w.reportReads(before, now)
	for _, f := range w.followers {
		f.follow(before, now)
	}
	return now
}

func (w *watcher) judge(before, now *snapshot) {
	w.mu.Lock()
	defer w.mu.Unlock()
	past := w.board.past.Load()
	memory := &now.states[sample.Memory]
	for i, d := range w.detectors {
		st := &now.states[i]
		if past != w.past {
			d.setPrecedent(slices.Contains(past.doomed, st.resource))
		}
		if now.relearned != before.relearned {
			d.relearn(now.t)
		}
		// The heap has a new value only after a collection, and a resize cannot wait for that.
		if limit := st.reading.Limit; st.reading.Fresh || (st.reading.Known && math.Abs(limit-st.judgedLimit) > resized*st.judgedLimit) {
			st.judgedLimit = limit
			if i == sample.Offheap && limit == 0 {
				limit = memory.reading.Limit // what its growth is measured against
			}
			d.observe(now.t, &st.reading, limit, now.lead(w.opts).Seconds())
		}
		st.result = d.current.Result()
		st.everKnown = st.everKnown || st.reading.Known

		verdict := Verdict(st.result.Verdict)
		switch {
		case st.reading.Err != nil:
			verdict = Unavailable
		case verdict == Tight && (st.reading.Limit == 0 || (i == sample.Heap && memory.rising())):
			verdict = Stable // the trouble is memory's, and is reported there
		case i == sample.Memory && now.onlyHeapGrows():
			verdict = Stable // and this is the heap's
		}
		if verdict != st.verdict {
			st.verdict, st.since = verdict, now.t
		}
	}
	w.past = past
}

// reportReads tells of reads that have begun to fail.
func (w *watcher) reportReads(before, now *snapshot) {
	for i := range now.states {
		st := &now.states[i]
		switch was, is := w.failing(before, i), w.failing(now, i); {
		case is && !was:
			w.outlet.fail(string(st.resource), fmt.Errorf("cannot read %s: %w", st.resource, st.reading.Err))
		case was && !is:
			w.outlet.mend(string(st.resource))
		}
	}
}

// failing excuses what this system never had, and a gauge whose cache may still be syncing.
func (w *watcher) failing(snap *snapshot, i int) bool {
	st := &snap.states[i]
	if st.reading.Err == nil || st.everKnown || i < sample.Resources {
		return st.reading.Err != nil && st.everKnown
	}
	return seconds(snap.t) > w.opts.scaled(startUp) || errors.Is(st.reading.Err, contain.ErrCrashed)
}

func (w *watcher) history(r Resource) []Point {
	snap := w.board.snapshot.Load()
	i := slices.IndexFunc(snap.states, func(st state) bool { return st.resource == r })
	if i < 0 {
		return nil
	}
	w.mu.Lock()
	buckets := w.detectors[i].current.History(nil)
	w.mu.Unlock()
	points := make([]Point, len(buckets))
	for i, b := range buckets {
		points[i] = Point{Time: snap.at(b.Time), Low: b.Low, Mean: b.Mean, High: b.High}
	}
	return points
}
