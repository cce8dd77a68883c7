//go:build leakguard_bench

package engine

import (
	"context"
	"time"
)

// BenchTicker returns a function that takes one sample and routes it,
// each a cadence after the last on the guard's own clock. No other part runs.
func BenchTicker(config Config) (tick func(), stop func() error) {
	e := assemble(context.Background(), config)
	clock := time.Now()
	tick = func() { clock = clock.Add(e.tick(clock, 0)) }
	return tick, func() error {
		e.endLoop()
		return e.config.Target.Close()
	}
}
