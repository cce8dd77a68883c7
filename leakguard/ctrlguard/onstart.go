package ctrlguard

import (
	"context"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
)

// callbackWait is how long Run waits for Options.OnStart, and for its stop function.
const callbackWait = 10 * time.Second

// callOnStart does not wait for an OnStart that blocks. If that returns later, its stop function is still called.
func (r *run) callOnStart(ctx context.Context) {
	if r.OnStart == nil {
		return
	}
	stops := make(chan func() error, 1)
	r.check("what Options.OnStart sets up", callWithin(ctx, func() error {
		stop, err := r.OnStart(r.guard)
		if stop != nil {
			stops <- stop
		}
		return err
	}))
	r.onClose(func() {
		select {
		case stop := <-stops:
			// Run's context has usually ended, and an exporter still has to flush.
			if err := callWithin(context.WithoutCancel(ctx), stop); err != nil {
				r.log.Error("the stop function of Options.OnStart failed", "error", err)
			}
		default:
		}
	})
}

// callWithin calls one of the application's functions, and gives up on it after callbackWait or when ctx ends.
func callWithin(ctx context.Context, fn func() error) error {
	ctx, cancel := context.WithTimeout(ctx, callbackWait)
	defer cancel()
	_, err := contain.NewFunc(func(context.Context) (struct{}, error) { return struct{}{}, fn() }).Call(ctx)
	return err
}
