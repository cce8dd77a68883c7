package leakguard

import (
	"context"
	"time"
)

// A bell wakes one goroutine without blocking. Rings that are not yet heard count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// forever is a wait that no process outlives.
const forever = 100 * 365 * 24 * time.Hour

// await waits for ch, for d, or for the end of ctx. It reports whether ctx is still live.
func await(ctx context.Context, ch <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ch:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// seconds converts without overflow.
func seconds(s float64) time.Duration {
	return time.Duration(max(-forever.Seconds(), min(s, forever.Seconds())) * float64(time.Second))
}
