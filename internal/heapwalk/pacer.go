package heapwalk

import (
	"cmp"
	"context"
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
	process     Process
	collections uint64
	ended       error
}

// canceled is the panic that ends work which returns no error.
type canceled struct{ err error }

func newPacer(ctx context.Context, duty float64) *pacer {
	return &pacer{ctx: ctx, duty: duty, sliceBegan: time.Now()}
}

// follow has the pacer count a process's collections, and notice its end.
func (p *pacer) follow(process Process) {
	if p.process = process; process != nil {
		p.collections, p.ended = process.Collections()
	}
}

// pause sleeps if a slice has ended, and returns the number of collections as of the start of the current one.
func (p *pacer) pause() (collections uint64, err error) {
	if worked := time.Since(p.sliceBegan); worked >= workSlice {
		if p.duty < 1 {
			p.sleep(time.Duration(float64(min(worked, longestSlice)) * (1/p.duty - 1)))
		}
		p.sliceBegan = time.Now()
		p.follow(p.process)
	}
	return p.collections, cmp.Or(p.ctx.Err(), p.ended)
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
