package promguard

import (
	"context"
	"fmt"
	"maps"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/internal/contain"
)

// queueLength is that of Gather. A vector is locked until its last metric is in the queue.
const queueLength = 1000

// A part is one collector of a registry, with what its wrappers add to its metrics.
type part struct {
	prometheus.Collector
	prefix string
	labels prometheus.Labels
}

// each calls visit for the collectors inside p, or for p if it cannot be taken apart.
func (p part) each(wait bool, visit func(part)) {
	if all, ok := registered(p.Collector, wait); ok {
		for _, c := range all {
			part{c, p.prefix, p.labels}.each(wait, visit)
		}
	} else if inner, prefix, labels, ok := unwrap(p.Collector); ok {
		if len(p.labels) > 0 {
			own := labels
			labels = maps.Clone(p.labels)
			maps.Copy(labels, own)
		}
		part{inner, p.prefix + prefix, labels}.each(wait, visit)
	} else {
		visit(p)
	}
}

func eachPart(parts []part, wait bool, visit func(part)) {
	for _, p := range parts {
		p.each(wait, visit)
	}
}

// A stream counts the metrics of one collector after another, as they pass.
type stream struct {
	*survey
	queue  chan prometheus.Metric
	labels labelReader
	copied dto.Metric
	// copies counts the metrics that had to be copied, most of which were also made for the occasion.
	copies int

	// name is the last metric's, without the prefix of the part, and current its family.
	name    string
	current *familyCount
}

// An endOfPart follows a collector's metrics in the queue, so that one queue serves them all.
type endOfPart struct {
	prometheus.Metric
	crashed bool
}

// collect counts what the collectors have, and returns the number of metrics that it had to copy.
func (s *survey) collect(ctx context.Context, parts []part) (copies int) {
	st := &stream{survey: s, queue: make(chan prometheus.Metric, queueLength)}
	eachPart(parts, true, func(p part) {
		if ctx.Err() != nil {
			return
		}
		st.current = nil
		if m, ok := st.labels.asMetric(p.Collector); ok {
			st.add(p, m) // a registry takes only valid ones
		} else {
			st.run(p)
		}
	})
	return st.copies
}

func (s *stream) run(p part) {
	go contain.Run(func() { p.Collect(s.queue) }, func(crash error) { s.queue <- endOfPart{crashed: crash != nil} })
	// A collector may hold a lock while it sends, so it is heard out whatever happens.
	for ended := false; !ended; {
		contain.Run(func() { s.drain(p) }, func(crash error) {
			if ended = crash == nil; !ended {
				s.blame(p, "sent a metric that panicked")
			}
		})
	}
}

func (s *stream) drain(p part) {
	for m := range s.queue {
		if end, ok := m.(endOfPart); ok {
			if end.crashed {
				s.blame(p, "panicked")
			}
			return
		}
		if !s.add(p, m) {
			s.blame(p, "sent an invalid metric")
		}
	}
}

// blame notes a collector's failure, but not in its words: client_golang's errors and panics quote label values.
func (s *survey) blame(p part, what string) {
	if s.err == nil {
		s.err = fmt.Errorf("the collector %T %s", p.Collector, what)
	}
}

// add counts a metric, and reports whether it is valid.
func (s *stream) add(p part, m prometheus.Metric) bool {
	desc := m.Desc()
	name, err := readDesc(desc)
	if err != nil {
		return false
	}
	f := s.current
	if name != s.name {
		f = nil
	}
	labels, held := s.labels.read(m)
	var series int
	switch {
	case held && s.labels.single:
		series = 1
	case held && f != nil && f.desc == desc:
		series = f.seriesEach
	default:
		c := &s.copied
		c.Reset()
		s.copies++
		if m.Write(c) != nil || (c.Counter == nil && c.Gauge == nil && c.Untyped == nil && c.Summary == nil && c.Histogram == nil) {
			return false
		}
		labels, series = c.GetLabel(), seriesIn(c)
	}
	if f == nil {
		f = s.family(p.prefix + name)
		s.name, s.current = name, f
	}
	f.desc, f.seriesEach = desc, series
	s.addMetric(f, series, labels)
	for label, value := range p.labels {
		s.addLabel(f, label, value)
	}
	return true
}
