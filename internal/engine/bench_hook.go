//go:build leakguard_bench

package engine

import (
	"context"
	"time"
)

// BenchTicker returns a function that takes one sample and hands it to a running
// loop, each a cadence after the last on the guard's own clock. No other part runs.
func BenchTicker(config Config) (tick func(), stop func() error) {
	e := assemble(context.Background(), config)
	go e.runLoop()
	clock := time.Now()
	tick = func() {
		s, gap := e.sampling.take(clock, 0)
		e.samples <- s
		clock = clock.Add(gap)
	}
	return tick, func() error {
		close(e.quit)
		return e.sampling.sampler.Close()
	}
}
