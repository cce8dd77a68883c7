package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/restart"
)

// Situation implements [restart.Engine].
func (e *Engine) Situation() restart.Situation {
	st := e.read()
	return restart.Situation{Snapshot: st.snapshot, Suspects: st.blame.Found, RecentRestarts: len(e.RecentRestarts()), OwnTasks: e.ownTasks}
}

// SaveEvidence implements [restart.Engine]. The leak is announced first, so that its event comes before the bundle's.
func (e *Engine) SaveEvidence(ctx context.Context, d *model.RestartDecision, f model.Finding) (dir string) {
	e.takeLastLook(ctx)
	e.inLoop(e.announceAll)
	if e.writer == nil {
		return ""
	}
	return e.writer.WriteForRestart(ctx, d, f)
}

// NewCause implements [restart.Engine].
func (e *Engine) NewCause(f model.Finding) error { return e.config.NewCause(f) }

// Err returns the cause of the restart, or nil if there has been none.
func (e *Engine) Err() error { return e.read().cause }

// Leaving returns the decision to restart, or nil until a restart goes ahead.
func (e *Engine) Leaving() *model.RestartDecision {
	if d := e.read().decision; d != nil && d.State == model.RestartLeaving {
		return d
	}
	return nil
}

// RecentRestarts lists the guard's restarts within the window, this life's included.
func (e *Engine) RecentRestarts() []time.Time {
	times := slices.Clone(e.read().past.Restarts)
	if d := e.Leaving(); d != nil {
		times = append(times, d.Time)
	}
	// A time far ahead comes from a clock that was wrong, and must not block restarts for long.
	return slices.DeleteFunc(times, func(t time.Time) bool { return time.Since(t).Abs() > e.config.Restart.Window })
}

// ownTasks counts the threads and children, where the limit covers more than this container.
func (e *Engine) ownTasks() (n float64, ok bool) {
	process, group := e.config.Target.Process, e.config.Target.Group
	if process == nil || group == nil {
		return 0, false
	}
	if pids, err := group.PIDs(); err != nil || pids.Leaf || !pids.Limited {
		return 0, false
	}
	children, err := process.Children()
	return e.Snapshot().States[model.ThreadsIndex].Reading.Value + float64(len(children)), err == nil
}

// Announce implements [restart.Engine].
func (e *Engine) Announce(level slog.Level, event model.Event) {
	e.inLoop(func() {
		e.announceAll()
		e.Emit(level, event)
	})
}

// SetDecision implements [restart.Engine].
func (e *Engine) SetDecision(d *model.RestartDecision) {
	e.inLoop(func() { e.update(func(st *state) { st.decision = d }) })
}

// SetCause implements [restart.Engine].
func (e *Engine) SetCause(cause error) {
	e.inLoop(func() { e.update(func(st *state) { st.cause = cause }) })
}
