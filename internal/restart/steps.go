package restart

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/wake"
)

const (
	// Real work is no faster under Speedup, so these times are real. Each such step
	// gets stepShare of the time left before the limit, but leastStep at any rate.
	evidenceTime, deliveryTime, terminationTime = 3 * time.Second, 500 * time.Millisecond, 250 * time.Millisecond
	stepShare, leastStep                        = 0.25, 50 * time.Millisecond
	// leastShutdownTime is the least real time after which a shutdown is called overdue.
	leastShutdownTime = 5 * time.Second
)

// restart takes the steps of a restart. It returns false if the restart is called off.
func (r *Restarter) restart(ctx context.Context, n candidate) bool {
	r.setDecision(n.decision(model.RestartPending, time.Now()))
	r.engine.Log(slog.LevelInfo, "restart pending", slog.String("resource", string(n.state().Resource)),
		slog.String("deadline_in", human.Duration(max(0, r.untilDeadline(n)))))
	n, ok, denied := r.awaitTurn(ctx, n)
	if !ok {
		if ctx.Err() == nil {
			r.engine.Log(slog.LevelInfo, "restart called off", slog.String("resource", string(n.state().Resource)))
		}
		return false
	}

	n.Suspects = r.engine.Situation().Suspects
	decided := time.Now()
	evidenceCtx, cancel := context.WithTimeout(ctx, r.stepTime(n, evidenceTime))
	defer cancel()
	bundle := r.engine.SaveEvidence(evidenceCtx, n.leaving(decided, denied), n.finding())
	if ctx.Err() != nil {
		return true // the application is already stopping, for a reason of its own
	}

	n.Suspects = r.engine.Situation().Suspects // the evidence takes a last look for the cause
	d := n.leaving(decided, denied)
	r.setDecision(d) // readiness goes off
	r.announce(slog.LevelError, model.EventRestart, "restarting: "+d.Reason, n, bundle)
	r.drain(ctx, n)
	cause := r.engine.NewCause(n.finding())
	r.writeTermination(n, cause)
	r.engine.Flush(r.stepTime(n, deliveryTime))
	r.shutDown(cause)
	return true
}

// leaving describes a restart that goes ahead. denied is why it has no permit, if it has none.
func (n candidate) leaving(now time.Time, denied error) *model.RestartDecision {
	d := n.decision(model.RestartLeaving, now)
	if denied != nil {
		d.Unpermitted = true
		d.Reason = fmt.Sprintf("going ahead at the deadline without a permit (%s); %s", describe.Clip(denied.Error(), describe.MaxMessage/4), d.Reason)
	}
	return d
}

func (r *Restarter) untilDeadline(n candidate) time.Duration {
	return model.Seconds(n.state().Result.Deadline - r.engine.Now())
}

// untilLimit is the time left by the latest sample.
func (r *Restarter) untilLimit(n candidate) time.Duration {
	if snap := r.engine.Situation().Snapshot; snap.States[n.index].Result.Restart {
		n.Snapshot = snap
	}
	if result := &n.state().Result; result.HasForecast {
		return model.Seconds(result.LimitAt - r.engine.Now())
	}
	return r.untilDeadline(n) + n.Snapshot.Lead
}

// stepTime is how long a step may take that would like to have want.
func (r *Restarter) stepTime(n candidate, want time.Duration) time.Duration {
	return min(want, max(leastStep, model.Seconds(stepShare*r.untilLimit(n).Seconds())))
}

// drain stays up with readiness off, for as long as that leaves time to shut down.
func (r *Restarter) drain(ctx context.Context, n candidate) {
	for end := time.Now().Add(r.Drain); ; {
		wait := min(time.Until(end), r.untilLimit(n)-(n.Snapshot.Lead-r.Drain))
		if wait <= 0 || !wake.Wait(ctx, r.Wake, wait) {
			return
		}
	}
}

// shutDown calls Shutdown, and sets the timers for a process that outlives it.
func (r *Restarter) shutDown(cause error) {
	r.engine.SetCause(cause)
	patience, exitAfter := max(r.ShutdownTime, leastShutdownTime), r.ExitAfter
	overdue := func(after time.Duration, next string) {
		r.engine.SetFailure("shutdown overdue", fmt.Errorf("the process is still running %s after Shutdown was called; %s", human.Duration(after), next))
	}
	switch {
	case exitAfter == 0:
		time.AfterFunc(patience, func() {
			overdue(patience, "see that Shutdown ends main, and set Options.Restart.ExitAfter to have the guard exit if it does not")
		})
	case exitAfter > patience:
		time.AfterFunc(patience, func() { overdue(patience, "the guard will end it at "+human.Duration(exitAfter)) })
	}
	if exitAfter > 0 {
		time.AfterFunc(exitAfter, func() {
			overdue(exitAfter, "the guard ends it now")
			r.engine.Log(slog.LevelError, "exiting, as the shutdown has not finished", slog.String("after", human.Duration(exitAfter)))
			r.engine.Flush(leastStep)
			r.ending.Kill()
		})
	}
	go contain.Run(func() { r.Shutdown(cause) }, func(crash error) {
		if crash != nil {
			r.engine.SetFailure("shutdown", fmt.Errorf("Options.Restart.Shutdown %w", crash))
		}
	})
}
