package promguard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/model"

	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/leakguard"
)

// NewCensus returns a census of the series that a registry holds, for
// [leakguard.Options.Censuses]. When the heap grows along with a metric family,
// the suspect names the family and the label whose values multiply.
//
// Taking it costs as much as a scrape, and runs the registry's collectors as a
// scrape does. Label values are counted, and never kept or shown.
func NewCensus(gatherer prometheus.Gatherer) leakguard.Census {
	c := &census{gatherer: gatherer}
	return leakguard.Census{Name: "metric series", Take: c.take}
}

type census struct {
	gatherer prometheus.Gatherer

	mu       sync.Mutex // two guards may share a census
	families map[string]family
}

// A family is what is remembered of a metric family between takes.
type family struct {
	tally leakguard.Tally
	// fewest is the lowest number of values that each label has had. The label
	// with the most values is often not the one that gains them.
	fewest map[string]int
}

func (c *census) take(ctx context.Context) ([]leakguard.Tally, error) {
	if c.gatherer == nil {
		return nil, errors.New("promguard: NewCensus needs a registry, not nil")
	}
	model.CountsSeries(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	gathered, err := c.gatherer.Gather()
	if err != nil && len(gathered) == 0 {
		return nil, fmt.Errorf("promguard: gather metrics: %w", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	families := make(map[string]family, len(gathered))
	if err != nil {
		// One broken collector neither hides the others nor seems to have emptied.
		maps.Copy(families, c.families)
	}
	for _, mf := range gathered {
		// The guard's own series appear because of a verdict, and are never its cause.
		if name := mf.GetName(); !strings.HasPrefix(name, "leakguard_") {
			families[name] = survey(mf, c.families[name].fewest)
		}
	}
	c.families = families

	tallies := make([]leakguard.Tally, 0, len(families))
	for _, name := range slices.Sorted(maps.Keys(families)) {
		tallies = append(tallies, families[name].tally)
	}
	return tallies, nil
}

func survey(mf *dto.MetricFamily, fewest map[string]int) family {
	f := family{tally: leakguard.Tally{Group: mf.GetName()}, fewest: map[string]int{}}
	values := map[string]map[string]struct{}{}
	for _, m := range mf.GetMetric() {
		f.tally.Amount += float64(seriesIn(m))
		for _, l := range m.GetLabel() {
			if values[l.GetName()] == nil {
				values[l.GetName()] = map[string]struct{}{}
			}
			values[l.GetName()][l.GetValue()] = struct{}{}
		}
	}

	counts, gains := map[string]int{}, map[string]int{}
	for label, set := range values {
		counts[label], f.fewest[label] = len(set), len(set)
		if n, seen := fewest[label]; seen && n < len(set) {
			gains[label], f.fewest[label] = len(set)-n, n
		}
	}
	labels := leaders(gains)
	if len(labels) == 0 {
		labels = leaders(counts)
	}
	if len(labels) == 0 || counts[labels[0]] < 2 {
		return f
	}

	var details, names []string
	for _, label := range labels {
		names = append(names, strconv.Quote(label))
		details = append(details, fmt.Sprintf("label %q has %d values", label, counts[label]))
	}
	f.tally.Detail = strings.Join(details, ", ")
	f.tally.Advice = "drop the label " + strings.Join(names, " and ")
	return f
}

// leaders returns the labels that tie for the highest score, such as a name and
// a UID that come in pairs: dropping only one would not help.
func leaders(scores map[string]int) []string {
	var labels []string
	best := 0
	for label, score := range scores {
		if score > best {
			labels, best = labels[:0], score
		}
		if score == best {
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	return labels
}

// seriesIn counts the series that one set of label values makes.
func seriesIn(m *dto.Metric) int {
	const sumAndCount, infBucket = 2, 1
	switch {
	case m.GetSummary() != nil:
		return len(m.GetSummary().GetQuantile()) + sumAndCount
	case len(m.GetHistogram().GetBucket()) > 0:
		return len(m.GetHistogram().GetBucket()) + infBucket + sumAndCount
	}
	return 1
}
