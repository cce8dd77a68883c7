package cases

import (
	"context"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func lostCancel() zoo.Case {
	return zoo.Case{
		Name:   "context",
		About:  "a context is derived for each event and never cancelled; a busier handler cancels its own",
		Limits: memoryBudget(128 * miB),
		Setup: func(e *zoo.Env) error {
			e.Garbage(heavyGarbage / 2)
			e.Every(time.Second, times(50, handleEvent))
			e.Every(time.Second, times(500, handleRequest))
			return nil
		},
	}
}

// times makes a batch of a task.
func times(n int, task zoo.Task) zoo.Task {
	return func(ctx context.Context) error {
		for range n {
			if err := task(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// An operation can be aborted. Keeping cancel in a field hides its loss from go vet.
type operation struct{ abort context.CancelFunc }

// handleEvent cancels only on failure, so the parent keeps every other child.
func handleEvent(ctx context.Context) error {
	var op operation
	ctx, op.abort = context.WithCancel(ctx) //zoo:guilty
	if err := ctx.Err(); err != nil {
		op.abort()
		return err
	}
	return nil
}

//zoo:innocent
func handleRequest(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return ctx.Err()
}
