package detect

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
)

// otherSeries is the step between two levels' figures above which they cannot pass for one series.
const otherSeries = 0.1

// A perCgroupDetector judges one resource, whose figure is that of whichever cgroup
// has the least headroom. A container's and a whole node's must not share a
// history: the step would be a spike, and the node's level would hide a later leak.
type perCgroupDetector struct {
	config  Config
	current *Detector
	// others holds the other levels' detectors, by [model.Reading.Ancestor].
	others map[string]*Detector
	last   model.Reading
}

func newPerCgroupDetector(c Config) *perCgroupDetector {
	return &perCgroupDetector{config: c, current: New(c), others: map[string]*Detector{}}
}

func (l *perCgroupDetector) observe(t float64, r *model.Reading, limit, lead float64) {
	if l.last.Known && r.Ancestor != l.last.Ancestor && math.Abs(r.Value-l.last.Value) > otherSeries*max(r.Value, l.last.Value) {
		l.others[l.last.Ancestor] = l.current
		if l.current = l.others[r.Ancestor]; l.current == nil {
			l.current = New(l.config)
		}
		delete(l.others, r.Ancestor)
	}
	l.last = *r
	l.current.SetBurstLimit(r.BurstLimit)
	l.current.SetLead(lead)
	l.current.Observe(t, r.Judged, limit)
}

func (l *perCgroupDetector) relearn(t float64) {
	l.each(func(d *Detector) { d.Relearn(t) })
}

func (l *perCgroupDetector) setDiedBefore(diedBefore bool) {
	if diedBefore == l.config.DiedBefore {
		return
	}
	l.config.DiedBefore = diedBefore
	l.each(func(d *Detector) { d.SetDiedBefore(diedBefore) })
}

func (l *perCgroupDetector) each(fn func(*Detector)) {
	fn(l.current)
	for _, d := range l.others {
		fn(d)
	}
}
