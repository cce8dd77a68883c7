package promguard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/leakguard"
)

// NewCensus returns a census of the series that a registry holds, for
// [leakguard.Options.Censuses]. When the heap grows along with a metric family,
// the suspect names the family and the label whose values multiply.
//
// It runs the registry's collectors as a scrape does. A gatherer that is also a
// [prometheus.Collector], as a Registry is, has its series counted as they pass, in
// memory that does not grow with them. Any other is gathered, which copies them all.
// Label values are counted, and never kept or shown. Large counts are estimates.
//
// A collector of your own allocates what it does in a scrape. With one, or with a gatherer
// that has to be gathered, the census is skipped when memory is too short for that.
// A collector that panics or sends an invalid metric hides no other.
func NewCensus(gatherer prometheus.Gatherer) leakguard.Census {
	c := &census{gatherer: gatherer}
	out := leakguard.Census{Name: "metric series", Take: c.take}
	if parts, ok := asParts(gatherer); ok && canReadDescs() {
		c.streamed = &quoter{parts: parts}
		out.Cost = c.streamed
	}
	return out
}

// asParts returns collectors of all that a gatherer has, if there are such.
func asParts(g prometheus.Gatherer) (parts []part, ok bool) {
	switch g := g.(type) {
	case prometheus.Collector:
		return []part{{Collector: g}}, true
	case prometheus.Gatherers:
		for _, each := range g {
			more, ok := asParts(each)
			if !ok {
				return nil, false
			}
			parts = append(parts, more...)
		}
		return parts, true
	}
	return nil, false
}

type census struct {
	gatherer prometheus.Gatherer
	// streamed is nil if the gatherer has to be gathered.
	streamed *quoter

	mu       sync.Mutex // two guards may share a census
	families map[string]family
}

func (c *census) take(ctx context.Context) ([]leakguard.Tally, error) {
	if c.gatherer == nil {
		return nil, errors.New("promguard: NewCensus needs a registry, not nil")
	}
	model.CountsSeries(ctx)
	s := newSurvey()
	if c.streamed != nil {
		s.collect(ctx, c.streamed.parts)
		c.streamed.copies.Store(int64(s.copies))
	} else if ctx.Err() == nil {
		s.gather(c.gatherer)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.err != nil && len(s.families) == 0 {
		return nil, fmt.Errorf("promguard: gather metrics: %w", s.err)
	}
	return c.record(s), nil
}

func (c *census) record(s *survey) []leakguard.Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	families := make(map[string]family, len(s.families))
	if s.err != nil {
		// One broken collector neither hides the others nor seems to have emptied.
		maps.Copy(families, c.families)
	}
	for name, count := range s.families {
		// The guard's own series appear because of a verdict, and are never its cause.
		if !strings.HasPrefix(name, "leakguard_") {
			families[name] = count.summary(name, c.families[name].fewest)
		}
	}
	c.families = families

	tallies := make([]leakguard.Tally, 0, len(families))
	for _, f := range families {
		tallies = append(tallies, f.tally)
	}
	slices.SortFunc(tallies, func(a, b leakguard.Tally) int { return strings.Compare(a.Group, b.Group) })
	return tallies
}
