package sample

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// A costly count waits this many times its cost: 0.01% of a core while it
	// is level, and 0.1% while it rises.
	levelWait, risingWait = 10_000, 1_000
	// It is taken at least this often in the time left before its limit.
	countsBeforeLimit = 16
	// nearShare is the share of the limit above which a level count is watched like a rising one.
	nearShare = 0.5
)

// A pacer spaces out a count whose cost grows with its size.
type pacer struct {
	speedup float64
	// items is how many things a count looks at, if that is more than it finds.
	items float64

	last    model.Reading
	at, due float64
	// unitCost is the least seen, since a count that was interrupted says nothing of the next.
	unitCost float64
}

func (p *pacer) read(t, limit float64, count func() (int, error)) model.Reading {
	if t < p.due && limit == p.last.Limit {
		return p.last
	}
	began := time.Now()
	n, err := count()
	if err != nil {
		return model.Reading{Err: err}
	}
	r := model.NewReading(float64(n), limit)
	p.plan(t, r, time.Since(began).Seconds())
	return r
}

// plan sets the time of the next count, after one that gave r and took cost seconds.
func (p *pacer) plan(t float64, r model.Reading, cost float64) {
	items := max(1, p.items, r.Value)
	if unit := cost / items; !p.last.Known || unit < p.unitCost {
		p.unitCost = unit
	}
	wait := p.unitCost * items / p.speedup
	rise := r.Value - p.last.Value
	if rise > 0 || (r.Limit > 0 && r.Value > nearShare*r.Limit) {
		wait *= risingWait
	} else {
		wait *= levelWait
	}
	if rise > 0 && r.Limit > r.Value {
		left := (r.Limit - r.Value) / rise * (t - p.at)
		wait = min(wait, left/countsBeforeLimit)
	}
	p.last, p.at, p.due = r, t, t+wait
	p.last.Fresh = false
}
