package restart

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// Engine is what a [Restarter] needs of the rest of the guard.
type Engine interface {
	Situation() Situation
	// Now is the present on the snapshots' axis.
	Now() float64
	// SetDecision replaces the current decision. Nil withdraws it.
	SetDecision(*model.RestartDecision)
	// Announce emits an event, after any leak that is still held back.
	Announce(slog.Level, model.Event)
	// SaveEvidence has a restart's bundle written. It returns "" if ctx ends first.
	SaveEvidence(context.Context, *model.RestartDecision, model.Finding) (dir string)
	// NewCause returns the error for a restart that f calls for, and SetCause makes it the guard's.
	NewCause(f model.Finding) error
	SetCause(error)

	Log(slog.Level, string, ...slog.Attr)
	// SetFailure reports a kind of failure, or with a nil error that it has ended.
	SetFailure(kind string, err error)
	// Flush waits that long at most for events and log lines to be delivered.
	Flush(time.Duration)
}

// A Restarter acts on a policy's decisions. It waits for the user's callbacks, so it has a goroutine of its own.
type Restarter struct {
	Policy
	engine Engine
	ending target.Ending
	// Wake is to be sent when a snapshot, or the one before it, is [Policy.Needed].
	Wake wake.Signal

	permit *contain.Func[struct{}]
	// termination is the termination log, opened early in case the descriptor table is full by then.
	termination *os.File
	current     *model.RestartDecision
	// reported holds the refusals that have been announced, each of which is announced once.
	reported map[refusalKey]bool
}

type refusalKey struct {
	resource model.Resource
	rule     string
}

// New returns a Restarter, which does nothing until it is run.
func New(p Policy, ending target.Ending, engine Engine) *Restarter {
	return &Restarter{
		Policy: p, engine: engine, ending: ending, Wake: wake.NewSignal(), reported: map[refusalKey]bool{},
		permit: contain.NewFunc(func(ctx context.Context) (struct{}, error) { return struct{}{}, p.Permit(ctx) }),
	}
}

// Run returns when ctx ends, or Shutdown has been called.
func (r *Restarter) Run(ctx context.Context) {
	if r.termination = r.openTermination(ctx); r.termination != nil {
		defer r.termination.Close()
	}
	for wake.Wait(ctx, r.Wake, model.Forever) {
		switch n := r.review(); {
		case n == nil:
		case !r.DryRun:
			if r.restart(ctx, *n) {
				return
			}
		case n.due() && !r.currentIs(model.RestartDryRun):
			d := n.decision(model.RestartDryRun, time.Now())
			d.Reason = "would restart now: " + d.Reason
			r.setDecision(d)
			r.announce(slog.LevelWarn, model.EventRestartDryRun, d.Reason, *n, "")
		}
	}
}

// review returns the candidate that a restart may meet now. If there is none, it
// reports the refusals, or withdraws the current decision.
func (r *Restarter) review() *candidate {
	situation := r.engine.Situation()
	situation.Pending = r.currentIs(model.RestartPending)
	urgent, refused := r.decide(situation)
	if urgent != nil {
		return urgent
	}
	if len(refused) == 0 {
		r.setDecision(nil)
	}
	for _, n := range refused {
		key := refusalKey{n.state().Resource, n.refusal.rule}
		if !r.reported[key] || !r.currentIs(model.RestartRefused) {
			r.setDecision(n.decision(model.RestartRefused, time.Now()))
		}
		if r.reported[key] {
			continue
		}
		r.reported[key] = true
		level := slog.LevelWarn
		if n.state().Verdict != model.Leak {
			level = slog.LevelInfo // it may be only a start-up peak, of which the spike has warned
		}
		r.announce(level, model.EventRestartRefused, fmt.Sprintf("not restarting, although %s is near its limit: %s", key.resource, n.refusal.reason), n, "")
	}
	return nil
}

func (r *Restarter) currentIs(state model.RestartState) bool {
	return r.current != nil && r.current.State == state
}

func (r *Restarter) setDecision(d *model.RestartDecision) {
	r.current = d
	r.engine.SetDecision(d)
}

// announce emits the current decision, with the latest suspects.
func (r *Restarter) announce(level slog.Level, kind model.EventKind, message string, n candidate, bundle string) {
	n.Suspects = r.engine.Situation().Suspects
	r.engine.Announce(level, model.Event{Kind: kind, Message: message, Finding: n.finding(), Restart: r.current, Bundle: bundle})
}
