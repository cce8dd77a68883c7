package engine

import (
	"math"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/notify"
)

// A state is what the guard knows. The values in it are replaced whole, and never changed.
type state struct {
	snapshot *detect.Snapshot
	blame    blame.Report
	decision *model.RestartDecision
	cause    error

	past       evidence.Past
	skipped    []string
	bundles    uint64
	lastBundle string
}

// A loop owns the state. Its goroutine never waits for a part, so no part can stall another.
type loop struct {
	samples chan sampled
	calls   chan func()
	quit    chan struct{}

	// mu is held only to copy the state, or to assign to it.
	mu    sync.Mutex
	state state

	announcer *notify.Announcer
	// holdTimer fires when a leak's warning can no longer wait for its line.
	holdTimer *time.Timer
	schedule  evidence.Schedule
}

func (e *Engine) initLoop(first *detect.Snapshot) {
	e.samples, e.calls, e.quit = make(chan sampled), make(chan func()), make(chan struct{})
	e.state.snapshot = first
	e.announcer, e.holdTimer = notify.NewAnnouncer(first, e.config.Speedup), time.NewTimer(model.Forever)
	e.schedule = evidence.Schedule{Speedup: e.config.Speedup}
}

func (e *Engine) runLoop() {
	defer e.holdTimer.Stop()
	for {
		select {
		case s := <-e.samples:
			e.recoverPanic(func() { e.onSample(s) })
		case call := <-e.calls:
			e.recoverPanic(call)
		case <-e.holdTimer.C:
			e.recoverPanic(func() { e.announceDue(e.Now()) })
		case <-e.quit:
			return
		}
	}
}

// inLoop runs fn on the loop's goroutine, and waits for it. Once the guard has ended it does nothing.
func (e *Engine) inLoop(fn func()) {
	done := make(chan struct{})
	select {
	case e.calls <- func() { defer close(done); fn() }:
		<-done
	case <-e.quit:
	}
}

// read returns a copy of the state, for any goroutine.
func (e *Engine) read() state {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state
}

// update changes the state. Only the loop calls it.
func (e *Engine) update(change func(*state)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.state)
}

// onSample routes a snapshot to every part that it concerns.
func (e *Engine) onSample(s sampled) {
	before, now := e.state.snapshot, s.snapshot
	e.update(func(st *state) { st.snapshot = now })
	e.allowance.Update(s.conditions())
	e.reportFailedReads(before, now)

	if now.VerdictChanged(before) {
		e.publish(e.announcer.Changes(now, e.state.blame.Suspects))
		e.announceDue(e.Now())
	}
	if hasNewTarget(before, now) {
		e.wakeBlame.Send()
	}
	if e.writer != nil {
		e.writer.Request(e.schedule.Due(before, now, e.firstBaseline(now)))
	}
	if r := e.restarter; r != nil && (r.Needed(now) || r.Needed(before)) {
		r.Wake.Send()
	}
}

// onBlame takes in new suspects, for which a warning may be waiting.
func (e *Engine) onBlame(report blame.Report) {
	e.update(func(st *state) { st.blame = report })
	e.announceDue(e.Now())
}

// announceDue publishes the leaks and suspects that are due at a time.
func (e *Engine) announceDue(now float64) {
	notices, wait := e.announcer.Due(e.state.snapshot, e.state.blame.Suspects, e.state.blame.Settled, now)
	e.holdTimer.Reset(wait)
	e.publish(notices)
}

// announceAll holds nothing back.
func (e *Engine) announceAll() { e.announceDue(math.Inf(1)) }

func (e *Engine) publish(notices []notify.Notice) {
	for _, n := range notices {
		e.Emit(n.Level, n.Event)
		if n.WantsBundle && e.writer != nil {
			e.writer.RequestBundle(n.Event.Finding)
		}
	}
}
