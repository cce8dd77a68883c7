package heapwalk

import (
	"context"
	"runtime/metrics"
	"time"
)

const (
	workSlice = 2 * time.Millisecond
	// A longer slice was spent waiting for a processor, and is not paid for with sleep.
	longestSlice = 5 * workSlice
)

// A pacer sleeps between short slices of work.
type pacer struct {
	ctx         context.Context
	duty        float64
	sliceBegan  time.Time
	timer       *time.Timer
	collections [1]metrics.Sample
}

// canceled is the panic that ends work which returns no error.
type canceled struct{ err error }

func newPacer(ctx context.Context, duty float64) *pacer {
	p := &pacer{ctx: ctx, duty: duty, sliceBegan: time.Now()}
	p.collections[0].Name = "/gc/cycles/total:gc-cycles"
	metrics.Read(p.collections[:])
	return p
}

// pause sleeps if a slice has ended, and returns the number of collections as of the start of the current one.
func (p *pacer) pause() (collections uint64, err error) {
	if worked := time.Since(p.sliceBegan); worked >= workSlice {
		if p.duty < 1 {
			p.sleep(time.Duration(float64(min(worked, longestSlice)) * (1/p.duty - 1)))
		}
		p.sliceBegan = time.Now()
		metrics.Read(p.collections[:])
	}
	return counter(p.collections[0]), p.ctx.Err()
}

func (p *pacer) pauseOrPanic() {
	if _, err := p.pause(); err != nil {
		panic(canceled{err})
	}
}

func (p *pacer) sleep(d time.Duration) {
	if p.timer == nil {
		p.timer = time.NewTimer(d)
	} else {
		p.timer.Reset(d)
	}
	select {
	case <-p.timer.C:
	case <-p.ctx.Done():
		p.timer.Stop()
	}
}
