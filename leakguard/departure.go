package leakguard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/human"
)

const (
	// permitRetry is the wait before Permit is asked again.
	permitRetry = 5 * time.Second
	// Real work is no faster under Speedup, so these times are real. Each such step
	// gets stepShare of the time left before the limit, but leastStep at any rate.
	evidenceTime, terminationTime = 3 * time.Second, 250 * time.Millisecond
	// leastShutdownTime is the least real time after which a shutdown is called overdue.
	leastShutdownTime    = 5 * time.Second
	stepShare, leastStep = 0.25, 50 * time.Millisecond
)

// depart takes the steps of a restart. It returns false if the restart is called off.
func (r *restarter) depart(ctx context.Context, n need) bool {
	r.post(n, RestartPending, r.reason(n))
	r.outlet.log(slog.LevelInfo, "restart pending", slog.String("resource", string(n.state().resource)),
		slog.String("deadline_in", human.Duration(max(0, r.untilDeadline(n)))))
	n, ok, denial := r.awaitTurn(ctx, n)
	if !ok {
		if ctx.Err() == nil {
			r.outlet.log(slog.LevelInfo, "restart called off", slog.String("resource", string(n.state().resource)))
		}
		return false
	}

	d := r.decision(n, RestartLeaving, r.reason(n))
	if denial != nil {
		d.Unpermitted = true
		d.Reason = fmt.Sprintf("going ahead at the deadline without a permit (%s); %s", clip(denial.Error(), maxMessage/4), d.Reason)
	}
	cause := &RestartError{Finding: r.board.finding(n.snap, n.index)}
	r.announcer.flush()
	dir := r.lastEvidence(ctx, n, d, cause.Finding)
	if ctx.Err() != nil {
		return true // the application is already stopping, for a reason of its own
	}

	r.board.restart.Store(d)
	r.report(n, slog.LevelError, EventRestart, d, dir)
	r.drain(ctx, n)
	r.writeTermination(n, cause)
	r.outlet.flush(r.stepTime(n, listenerWait))
	r.shutDown(cause)
	return true
}

func (r *restarter) untilDeadline(n need) time.Duration {
	return seconds(n.state().result.Deadline - r.board.now())
}

// untilLimit is the time left by the latest sample.
func (r *restarter) untilLimit(n need) time.Duration {
	if snap := r.board.snapshot.Load(); snap.states[n.index].result.Restart {
		n.snap = snap
	}
	if result := &n.state().result; result.HasForecast {
		return seconds(result.LimitAt - r.board.now())
	}
	return r.untilDeadline(n) + n.snap.lead(r.opts)
}

// stepTime is how long a step may take that would like to have want.
func (r *restarter) stepTime(n need, want time.Duration) time.Duration {
	return min(want, max(leastStep, seconds(stepShare*r.untilLimit(n).Seconds())))
}

// awaitTurn waits out the jitter and for the permit, while following the need
// from sample to sample. denial is why there is no permit, if there is none.
func (r *restarter) awaitTurn(ctx context.Context, n need) (latest need, ok bool, denial error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var jitter time.Duration
	if most := min(r.opts.Restart.Jitter, r.untilDeadline(n)/2); most > 0 {
		jitter = rand.N(most)
	}
	// Permit is asked once even if the deadline has passed, since the answer may be at hand.
	earliest := time.Now().Add(leastStep)
	deadline := func() time.Duration { return max(r.untilDeadline(n), time.Until(earliest)) }

	var answer chan error
	var asked, promised time.Time // when Permit was called, and the deadline that it was given
	ask := time.NewTimer(jitter)
	defer ask.Stop()
	denial = errors.New("no answer")
	for {
		select {
		case <-ask.C:
			if r.opts.Restart.Permit == nil {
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
				denial = err // the last real reason says more than a call that was cut off
			}
			if errors.Is(err, contain.ErrCrashed) {
				r.outlet.fail("permit", fmt.Errorf("Options.Restart.Permit %w", denial))
			} else {
				r.outlet.mend("permit")
			}
			// The promised deadline holds, unless the growth has slowed so much that the wait brought the limit little nearer.
			if denial == nil || (!time.Now().Before(promised) && r.untilDeadline(n) < promised.Sub(asked)/2) {
				return n, true, denial
			}
			ask.Reset(max(minInterval, r.opts.scaled(permitRetry)))
		case <-r.news:
			next, ok := r.decide()
			if !ok {
				return n, false, nil
			}
			n = next
		case <-time.After(deadline()):
			if r.opts.Restart.Permit == nil {
				denial = nil
			}
			return n, true, denial
		case <-ctx.Done():
			return n, false, nil
		}
	}
}

// lastEvidence has a bundle written, and waits for it only while there is time and the disk answers.
func (r *restarter) lastEvidence(ctx context.Context, n need, d *RestartDecision, f Finding) (dir string) {
	wait := r.stepTime(n, evidenceTime)
	if r.keeper.stuck.Load() {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return r.keeper.writeBeforeRestart(ctx, d, f)
}

// drain stays up with readiness off, for as long as that leaves time to shut down.
func (r *restarter) drain(ctx context.Context, n need) {
	for end := time.Now().Add(r.opts.Restart.Drain); ; {
		wait := min(time.Until(end), r.untilLimit(n)-n.snap.shutdownTime(r.opts))
		if wait <= 0 || !await(ctx, r.news, wait) {
			return
		}
	}
}

func (r *restarter) shutDown(cause *RestartError) {
	r.board.cause.Store(cause)
	patience, exitAfter := max(r.opts.Restart.ShutdownTime, leastShutdownTime), r.opts.Restart.ExitAfter
	overdue := func(after time.Duration, next string) {
		r.outlet.fail("shutdown overdue", fmt.Errorf("the process is still running %s after Shutdown was called; %s", human.Duration(after), next))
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
			r.outlet.log(slog.LevelError, "exiting, as the shutdown has not finished", slog.String("after", human.Duration(exitAfter)))
			r.outlet.flush(farewell)
			os.Exit(1)
		})
	}
	go contain.Run(func() { r.opts.Restart.Shutdown(cause) }, func(crash error) {
		if crash != nil {
			r.outlet.fail("shutdown", fmt.Errorf("Options.Restart.Shutdown %w", crash))
		}
	})
}
