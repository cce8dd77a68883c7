//go:build leakguard_bench

package leakguard

import "github.com/leakguard/go-leakguard/internal/engine"

// BenchTicker lets the benchmark module run a guard's ticks back to back, each
// an interval after the last on the guard's own clock. It is no part of the API.
func BenchTicker(opts Options) (tick func(), stop func() error, err error) {
	if opts, err = opts.withDefaults(); err != nil {
		return nil, nil, err
	}
	tick, stop = engine.BenchTicker(opts.engineConfig())
	return tick, stop, nil
}
