package promguard

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/internal/contain"
)

// queueLength is that of Gather. A vector is locked until its last metric is in the queue.
const queueLength = 1000

// A collector that is silent for slowCollector is left to a goroutine of its own. Those that wait for a server then wait together, as in a scrape.
const slowCollector = 250 * time.Millisecond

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

	// name is the last metric's, without the prefix of the part, and family its family.
	name   string
	family *familyCount
	// The metrics of a vector share a descriptor, and have equally many series.
	desc   *prometheus.Desc
	series int
}

// An endOfPart follows a collector's metrics in the queue, so that one queue serves them all.
type endOfPart struct {
	prometheus.Metric
	crashed bool
}

// collect counts what the collectors have.
func (s *survey) collect(ctx context.Context, parts []part) {
	st, timer := s.newStream(), time.NewTimer(slowCollector)
	defer timer.Stop()
	var slow sync.WaitGroup
	defer slow.Wait()
	eachPart(parts, true, func(p part) {
		if ctx.Err() != nil {
			return
		}
		current := st
		current.family = nil
		if m, ok := current.labels.asMetric(p.Collector); ok {
			current.add(p, m) // a registry takes only valid ones
			return
		}
		current.start(p)
		timer.Reset(slowCollector)
		select {
		case first := <-current.queue:
			current.finish(p, first)
		case <-timer.C:
			slow.Go(func() { current.finish(p, <-current.queue) })
			st = s.newStream()
		}
	})
}

func (s *survey) newStream() *stream {
	return &stream{survey: s, queue: make(chan prometheus.Metric, queueLength)}
}

func (s *stream) start(p part) {
	go contain.Run(func() { p.Collect(s.queue) }, func(crash error) { s.queue <- endOfPart{crashed: crash != nil} })
}

// finish counts a collector's metrics, from one that has been received. A collector
// may hold a lock while it sends, so it is heard out whatever happens.
func (s *stream) finish(p part, next prometheus.Metric) {
	for ended := false; !ended; {
		contain.Run(func() { s.drain(p, next) }, func(crash error) {
			if ended = crash == nil; !ended {
				s.blame(p, "sent a metric that panicked")
				next = <-s.queue
			}
		})
	}
}

func (s *stream) drain(p part, m prometheus.Metric) {
	for ; ; m = <-s.queue {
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
	s.mu.Lock()
	defer s.mu.Unlock()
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
	labels, held := s.labels.read(m)
	copied := false
	if held && s.labels.single {
		s.series = 1
	} else if copied = !held || desc != s.desc; copied {
		c := &s.copied
		c.Reset()
		if m.Write(c) != nil || (c.Counter == nil && c.Gauge == nil && c.Untyped == nil && c.Summary == nil && c.Histogram == nil) {
			return false
		}
		labels, s.series = c.GetLabel(), seriesIn(c)
	}
	s.desc = desc

	s.mu.Lock()
	defer s.mu.Unlock()
	if copied {
		s.copies++
	}
	if s.family == nil || name != s.name {
		s.name, s.family = name, s.familyNamed(p.prefix+name)
	}
	s.addMetric(s.family, s.series, labels)
	for label, value := range p.labels {
		s.addLabel(s.family, label, value)
	}
	return true
}
