package restart

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/wake"
)

const (
	// permitRetry is the wait before Permit is asked again.
	permitRetry = 5 * time.Second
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
	d := n.decision(model.RestartLeaving, time.Now())
	if denied != nil {
		d.Unpermitted = true
		d.Reason = fmt.Sprintf("going ahead at the deadline without a permit (%s); %s", describe.Clip(denied.Error(), describe.MaxMessage/4), d.Reason)
	}
	evidenceCtx, cancel := context.WithTimeout(ctx, r.stepTime(n, evidenceTime))
	defer cancel()
	bundle := r.engine.SaveEvidence(evidenceCtx, d, n.finding())
	if ctx.Err() != nil {
		return true // the application is already stopping, for a reason of its own
	}

	r.setDecision(d) // readiness goes off
	r.announce(slog.LevelError, model.EventRestart, "restarting: "+d.Reason, n, bundle)
	r.drain(ctx, n)
	cause := r.engine.NewCause(n.finding())
	r.writeTermination(n, cause)
	r.engine.Flush(r.stepTime(n, deliveryTime))
	r.shutDown(cause)
	return true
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

// awaitTurn waits out the jitter and for the permit, while following the need
// from sample to sample. denied is why there is no permit, if there is none.
func (r *Restarter) awaitTurn(ctx context.Context, n candidate) (latest candidate, ok bool, denied error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var jitter time.Duration
	if most := min(r.Jitter, r.untilDeadline(n)/2); most > 0 {
		jitter = rand.N(most)
	}
	// Permit is asked once even if the deadline has passed, since the answer may be at hand.
	earliest := time.Now().Add(leastStep)
	deadline := func() time.Duration { return max(r.untilDeadline(n), time.Until(earliest)) }

	var answer chan error
	var asked, promised time.Time // when Permit was called, and the deadline that it was given
	ask := time.NewTimer(jitter)
	defer ask.Stop()
	denied = errors.New("no answer")
	for {
		select {
		case <-ask.C:
			if r.Permit == nil {
				return n, true, nil
			}
			answer, asked, promised = make(chan error, 1), time.Now(), time.Now().Add(deadline())
			go func(answer chan<- error, promised time.Time) {
				ctx, cancel := context.WithDeadline(ctx, promised)
				defer cancel()
				_, err := r.permit.Call(ctx)
				answer <- err
			}(answer, promised)
		case err := <-answer:
			if !errors.Is(err, contain.ErrStuck) {
				denied = err // the last real reason says more than a call that was cut off
			}
			if errors.Is(err, contain.ErrCrashed) {
				r.engine.SetFailure("permit", fmt.Errorf("Options.Restart.Permit %w", denied))
			} else {
				r.engine.SetFailure("permit", nil)
			}
			// The deadline that Permit was given holds, unless the growth has slowed so
			// much that half as long again is still left.
			expired := !time.Now().Before(promised) && r.untilDeadline(n) < promised.Sub(asked)/2
			if denied == nil || expired {
				return n, true, denied
			}
			ask.Reset(max(time.Millisecond, r.Speedup.Scale(permitRetry)))
		case <-r.Wake:
			next := r.review() // which withdraws the pending decision if the restart is called off
			if next == nil {
				return n, false, nil
			}
			n = *next
		case <-time.After(deadline()):
			if r.Permit == nil {
				denied = nil
			}
			return n, true, denied
		case <-ctx.Done():
			return n, false, nil
		}
	}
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
		time.AfterFunc(patience, func() { overdue(patience, "Options.Restart.ExitAfter will end it at "+human.Duration(exitAfter)) })
	}
	if exitAfter > 0 {
		time.AfterFunc(exitAfter, func() {
			overdue(exitAfter, "Options.Restart.ExitAfter ends it now")
			r.engine.Log(slog.LevelError, "exiting, as the shutdown has not finished", slog.String("after", human.Duration(exitAfter)))
			r.engine.Flush(leastStep)
			os.Exit(1)
		})
	}
	go contain.Run(func() { r.Shutdown(cause) }, func(crash error) {
		if crash != nil {
			r.engine.SetFailure("shutdown", fmt.Errorf("Options.Restart.Shutdown %w", crash))
		}
	})
}
