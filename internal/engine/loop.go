package engine

import (
	"context"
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

// A loop owns the state, and routes one sample or report at a time. It never waits for a part, so no part can stall another.
type loop struct {
	// routing is held while something is routed. Waking a goroutine for that would add a fifth to a tick.
	routing sync.Mutex
	ended   bool

	// mu is held only to copy the state, or to assign to it.
	mu    sync.Mutex
	state state

	announcer *notify.Announcer
	// holdTimer fires when a leak's warning can no longer wait for its line.
	holdTimer *time.Timer
	schedule  evidence.Schedule
}

func (e *Engine) initLoop(first *detect.Snapshot) {
	e.state.snapshot = first
	e.announcer = notify.NewAnnouncer(first, e.config.Speedup)
	e.holdTimer = time.AfterFunc(model.Forever, func() { e.inLoop(func() { e.announceDue(e.Now()) }) })
	e.schedule = evidence.Schedule{Speedup: e.config.Speedup}
}

// runLoop takes a sample after gap and routes it, and then again as the cadence says.
func (e *Engine) runLoop(ctx context.Context, gap time.Duration) {
	timer := time.NewTimer(gap)
	defer timer.Stop()
	for due := time.Now().Add(gap); ; due = time.Now().Add(gap) {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		gap = e.tick(time.Now(), time.Since(due))
		timer.Reset(gap)
	}
}

// tick takes one sample and routes it, and returns the wait before the next.
func (e *Engine) tick(now time.Time, late time.Duration) time.Duration {
	s, gap := e.sampling.take(now, late)
	e.inLoop(func() { e.onSample(s) })
	return gap
}

// inLoop runs fn while nothing else is being routed. Once the guard has ended it does nothing.
func (e *Engine) inLoop(fn func()) {
	e.routing.Lock()
	defer e.routing.Unlock()
	if !e.ended {
		e.recoverPanic(fn)
	}
}

// endLoop makes the last announcements. Nothing is routed after it.
func (e *Engine) endLoop() {
	e.inLoop(e.announceAll)
	e.inLoop(func() {
		e.ended = true
		e.holdTimer.Stop()
	})
}

// read returns a copy of the state, for any goroutine.
func (e *Engine) read() state {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state
}

// update changes the state. It is called only in the loop.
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
		e.publish(e.announcer.Changes(now, e.state.blame.Found))
		e.announceDue(e.Now())
	}
	e.publish(e.announcer.Reminders(now, e.state.blame.Found, e.state.decision))
	if hasNewRise(before, now) {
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
	notices, wait := e.announcer.Due(e.state.snapshot, e.state.blame.Found, e.state.blame.Settled, now)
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
