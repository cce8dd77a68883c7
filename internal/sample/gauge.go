package sample

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// leastGaugeTime is real time under any Speedup, since a gauge's own work is no faster.
	leastGaugeTime = 2 * time.Second
	// largestGauge leaves room for the detector's arithmetic.
	largestGauge = 1e100
)

// A Gauge is one of the application's own numbers.
type Gauge struct {
	Resource model.Resource
	Unit     model.Unit
	Read     func(context.Context) (float64, error)
}

// A GaugeReader calls a gauge on a goroutine of its own, and keeps the last reading.
type GaugeReader struct {
	read     *contain.Func[float64]
	limit    float64
	interval time.Duration

	posted atomic.Pointer[model.Reading]
	seen   *model.Reading
}

// NewGaugeReader returns a reader for a gauge with a budget, or 0.
func NewGaugeReader(g Gauge, budget float64, interval time.Duration) *GaugeReader {
	r := &GaugeReader{read: contain.NewFunc(g.Read), limit: budget, interval: interval}
	r.posted.Store(&model.Reading{Limit: r.limit})
	return r
}

// Run reads the gauge once an interval, until ctx ends.
func (r *GaugeReader) Run(ctx context.Context) {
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

func (r *GaugeReader) readOnce(ctx context.Context) model.Reading {
	ctx, cancel := context.WithTimeout(ctx, max(r.interval, leastGaugeTime))
	defer cancel()
	value, err := r.read.Call(ctx)
	if err == nil && (math.IsNaN(value) || math.Abs(value) > largestGauge) {
		err = fmt.Errorf("returned %v", value)
	}
	if err != nil {
		return model.Reading{Err: fmt.Errorf("the gauge's Read: %w", err)}
	}
	return model.NewReading(value, r.limit)
}

// Latest returns the last reading. It is for the sampling goroutine.
func (r *GaugeReader) Latest() model.Reading {
	posted := r.posted.Load()
	reading := *posted
	reading.Fresh = reading.Known && posted != r.seen
	r.seen = posted
	return reading
}
