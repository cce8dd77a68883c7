package leakguard

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/sample"
)

const (
	// leastGaugeTime is real time under any Speedup, since a gauge's own work is no faster.
	leastGaugeTime = 2 * time.Second
	// largestGauge leaves room for the detector's arithmetic.
	largestGauge = 1e100
)

// A gaugeReader calls a gauge on a goroutine of its own, and keeps the last reading for the watcher.
type gaugeReader struct {
	read     *contain.Func[float64]
	limit    float64
	interval time.Duration

	posted atomic.Pointer[sample.Reading]
	seen   *sample.Reading
}

func newGaugeReader(g Gauge, opts *Options) *gaugeReader {
	r := &gaugeReader{read: contain.NewFunc(g.Read), limit: opts.Limits[g.resource()], interval: opts.Interval}
	r.posted.Store(&sample.Reading{Limit: r.limit})
	return r
}

func (r *gaugeReader) run(ctx context.Context) {
	ticker := time.NewTicker(r.interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if reading := r.readOnce(ctx); ctx.Err() == nil {
			r.posted.Store(&reading)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (r *gaugeReader) readOnce(ctx context.Context) sample.Reading {
	ctx, cancel := context.WithTimeout(ctx, max(r.interval, leastGaugeTime))
	defer cancel()
	value, err := r.read.Call(ctx)
	if err == nil && (math.IsNaN(value) || math.Abs(value) > largestGauge) {
		err = fmt.Errorf("returned %v", value)
	}
	if err != nil {
		return sample.Reading{Err: fmt.Errorf("the gauge's Read: %w", err)}
	}
	return sample.Fresh(value, r.limit)
}

// latest is for the sampling goroutine.
func (r *gaugeReader) latest() sample.Reading {
	posted := r.posted.Load()
	reading := *posted
	reading.Fresh = reading.Known && posted != r.seen
	r.seen = posted
	return reading
}
