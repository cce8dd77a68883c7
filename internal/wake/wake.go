// Package wake lets one goroutine wake another without blocking.
package wake

import (
	"context"
	"time"
)

// A Signal wakes one goroutine. Sends that are not yet received count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait waits for ch, for d, or for the end of ctx. It reports whether ctx is still live.
func Wait(ctx context.Context, ch <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ch:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
