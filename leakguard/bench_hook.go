//go:build leakguard_bench

package leakguard

import (
	"context"
	"time"
)

// BenchTicker lets the benchmark module run a guard's ticks back to back, each
// an interval after the last on the guard's own clock. It is no part of the API.
func BenchTicker(opts Options) (tick func(), stop func() error, err error) {
	if opts, err = opts.withDefaults(); err != nil {
		return nil, nil, err
	}
	p := assemble(context.Background(), &opts, openSampler(&opts))
	clock, before := time.Now(), p.board.snapshot.Load()
	return func() {
		now := p.watcher.tick(clock)
		clock, before = clock.Add(nextSample(&opts, before, now)), now
	}, p.watcher.source.Close, nil
}
