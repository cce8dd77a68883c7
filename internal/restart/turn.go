package restart

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// permitRetry is the wait before Permit is asked again.
	permitRetry = 5 * time.Second
	// However late it is asked, Permit has answerShare of ShutdownTime to answer in, up to answerTime of real time.
	answerShare, answerTime = 10, 2 * time.Second
)

// A request is one call of Permit.
type request struct {
	// early is set if the restart was not yet due.
	early           bool
	asked, deadline time.Time
	answer          chan error
}

func (r *Restarter) ask(ctx context.Context, early bool, within time.Duration) request {
	q := request{early: early, asked: time.Now(), deadline: time.Now().Add(within), answer: make(chan error, 1)}
	if early {
		ctx = model.WithEarlyTurn(ctx)
	}
	go func() {
		ctx, cancel := context.WithDeadline(ctx, q.deadline)
		defer cancel()
		_, err := r.permit.Call(ctx)
		q.answer <- err
	}()
	return q
}

// awaitTurn waits out the jitter and for the permit, and then checks the need once more.
// denied is why there is no permit, if there is none.
func (r *Restarter) awaitTurn(ctx context.Context, n candidate) (latest candidate, ok bool, denied error) {
	if ok, denied = r.awaitPermit(ctx, n); !ok {
		return n, false, nil
	}
	// A Permit may answer after the growth has stopped.
	if next := r.review(); next != nil && !next.state().Result.Stalled {
		return *next, true, denied
	}
	return n, false, nil
}

// awaitPermit follows the need from sample to sample. Only a restart that is due goes ahead without a permit.
func (r *Restarter) awaitPermit(ctx context.Context, n candidate) (ok bool, denied error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var jitter time.Duration
	if most := min(r.Jitter, r.untilDeadline(n)/2); most > 0 {
		jitter = rand.N(most)
	}
	grace := max(leastStep, min(answerTime, r.ShutdownTime/answerShare))
	earliest, retry := time.Now().Add(grace), max(time.Millisecond, r.Speedup.Scale(permitRetry))
	untilDeadline := func() time.Duration { return max(r.untilDeadline(n), time.Until(earliest)) }

	var q request
	ask := time.NewTimer(jitter)
	defer ask.Stop()
	denied = errors.New("no answer")
	for {
		overdue := model.Forever
		if n.due() {
			overdue = untilDeadline()
		}
		select {
		case <-ask.C:
			switch {
			case n.state().Result.Stalled:
				ask.Reset(retry)
			case r.Permit == nil:
				return true, nil
			default:
				q = r.ask(ctx, !n.due(), max(untilDeadline(), grace))
			}
		case err := <-q.answer:
			denied, q.answer = r.noteAnswer(err, denied), nil
			// The deadline that Permit was given holds, unless the growth has slowed so
			// much that half as long again is still left.
			expired := !q.early && !time.Now().Before(q.deadline) && r.untilDeadline(n) < q.deadline.Sub(q.asked)/2
			if denied == nil || (expired && n.due()) {
				return true, denied
			}
			if q.early && n.due() {
				ask.Reset(0)
			} else {
				ask.Reset(retry)
			}
		case <-r.Wake:
			next := r.review() // which withdraws the pending decision if the restart is called off
			if next == nil {
				return false, nil
			}
			// What could wait a moment ago cannot now, so Permit may answer otherwise.
			if next.due() && !n.due() {
				if earliest = time.Now().Add(grace); q.answer == nil {
					ask.Reset(0)
				}
			}
			n = *next
		case <-time.After(overdue):
			if r.Permit == nil {
				denied = nil
			}
			return true, denied
		case <-ctx.Done():
			return false, nil
		}
	}
}

// noteAnswer reports a Permit that crashed, and returns the latest reason for having no permit.
func (r *Restarter) noteAnswer(err, before error) (denied error) {
	if errors.Is(err, contain.ErrCrashed) {
		r.engine.SetFailure("permit", fmt.Errorf("Options.Restart.Permit %w", err))
	} else {
		r.engine.SetFailure("permit", nil)
	}
	if errors.Is(err, contain.ErrStuck) {
		return before // the last real reason says more than a call that was cut off
	}
	return err
}
