package leakguard

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/sample"
)

// otherSeries is the step between two levels' figures above which they cannot pass for one series.
const otherSeries = 0.1

// A levelDetector judges one resource, whose figure is that of whichever cgroup
// has the least headroom. A container's and a whole node's must not share a
// history: the step would be a spike, and the node's level would hide a later leak.
type levelDetector struct {
	config  detect.Config
	current *detect.Detector
	// aside holds the other levels' detectors, by [sample.Reading.Ancestor].
	aside map[string]*detect.Detector
	last  sample.Reading
}

func newLevelDetector(c detect.Config) *levelDetector {
	return &levelDetector{config: c, current: detect.New(c), aside: map[string]*detect.Detector{}}
}

func (l *levelDetector) observe(t float64, r *sample.Reading, limit, lead float64) {
	if l.last.Known && r.Ancestor != l.last.Ancestor && math.Abs(r.Value-l.last.Value) > otherSeries*max(r.Value, l.last.Value) {
		l.aside[l.last.Ancestor] = l.current
		if l.current = l.aside[r.Ancestor]; l.current == nil {
			l.current = detect.New(l.config)
		}
		delete(l.aside, r.Ancestor)
	}
	l.last = *r
	l.current.SetBurstLimit(r.BurstLimit)
	l.current.SetLead(lead)
	l.current.Observe(t, r.Judged, limit)
}

func (l *levelDetector) relearn(t float64) {
	l.each(func(d *detect.Detector) { d.Relearn(t) })
}

func (l *levelDetector) setPrecedent(precedent bool) {
	l.config.Precedent = precedent
	l.each(func(d *detect.Detector) { d.SetPrecedent(precedent) })
}

func (l *levelDetector) each(fn func(*detect.Detector)) {
	fn(l.current)
	for _, d := range l.aside {
		fn(d)
	}
}
