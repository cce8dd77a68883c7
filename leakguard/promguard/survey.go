package promguard

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A survey is the counts of one take. Its size follows the families and their labels, and not the series.
type survey struct {
	// mu is held by streams, of which slow collectors have their own.
	mu       sync.Mutex
	families map[string]*familyCount
	// copies counts the metrics that a stream had to copy, most of which were also made for the occasion.
	copies int
	// budget is what is left of sketchBudget.
	budget int
	// err is the first failure. The families that it affects may be missing.
	err error
}

// A familyCount counts one metric family. A metric is one set of label values, and may be many series.
type familyCount struct {
	metrics, series int
	labels          []labelCount
}

type labelCount struct {
	name   string
	values sketch
}

func newSurvey() *survey {
	return &survey{families: map[string]*familyCount{}, budget: sketchBudget}
}

func (s *survey) familyNamed(name string) *familyCount {
	f := s.families[name]
	if f == nil {
		f = new(familyCount)
		s.families[name] = f
	}
	return f
}

func (s *survey) addMetric(f *familyCount, series int, labels []*dto.LabelPair) {
	f.metrics++
	f.series += series
	for _, l := range labels {
		s.addLabel(f, l.GetName(), l.GetValue())
	}
}

func (s *survey) addLabel(f *familyCount, name, value string) {
	at := slices.IndexFunc(f.labels, func(l labelCount) bool { return l.name == name })
	if at < 0 {
		at, f.labels = len(f.labels), append(f.labels, labelCount{name: name})
	}
	f.labels[at].values.add(value, &s.budget)
}

// gather counts a copy of all that a gatherer has.
func (s *survey) gather(g prometheus.Gatherer) {
	gathered, err := g.Gather()
	if err != nil {
		s.err = gatherError{err}
	}
	for _, mf := range gathered {
		f := s.familyNamed(mf.GetName())
		for _, m := range mf.GetMetric() {
			s.addMetric(f, seriesIn(m), m.GetLabel())
		}
	}
}

// A gatherError keeps Gather's words out of the log, since they may quote label values.
type gatherError struct{ cause error }

func (gatherError) Error() string   { return "it failed; a scrape shows why" }
func (e gatherError) Unwrap() error { return e.cause }

// seriesIn counts the series that one set of label values makes.
func seriesIn(m *dto.Metric) int {
	const sumAndCount, infBucket = 2, 1
	switch buckets := m.GetHistogram().GetBucket(); {
	case m.GetSummary() != nil:
		return len(m.GetSummary().GetQuantile()) + sumAndCount
	case len(buckets) == 0:
		return 1
	case math.IsInf(buckets[len(buckets)-1].GetUpperBound(), 1): // listed when it has an exemplar
		return len(buckets) + sumAndCount
	default:
		return len(buckets) + infBucket + sumAndCount
	}
}

// A family is what is remembered of a metric family between takes.
type family struct {
	tally leakguard.Tally
	// fewest is the lowest number of values that each label has had. The label
	// with the most values is often not the one that gains them.
	fewest []score
}

// A score is a label's number of values, or its gain in them.
type score struct {
	label     string
	n         int
	estimated bool
}

// summary names the label whose values multiply, given the fewest that each has had.
func (f *familyCount) summary(name string, fewest []score) family {
	out := family{tally: leakguard.Tally{Group: name, Amount: float64(f.series)}, fewest: make([]score, len(f.labels))}
	counts, gains, varying := make([]score, len(f.labels)), make([]score, len(f.labels)), 0
	for i, l := range f.labels {
		count := score{l.name, l.values.count(), l.values.estimated}
		counts[i], out.fewest[i] = count, count
		if at := slices.IndexFunc(fewest, func(s score) bool { return s.label == l.name }); at >= 0 && fewest[at].n < count.n {
			gains[i], out.fewest[i] = score{l.name, count.n - fewest[at].n, count.estimated}, fewest[at]
		}
		if count.n > 1 {
			varying++
		}
	}
	if varying == 0 {
		return out
	}
	named := leaders(gains)
	if len(named) == 0 {
		named = leaders(counts)
	}

	var details, names []string
	for _, i := range named {
		values := strconv.Itoa(counts[i].n)
		if counts[i].estimated && varying == 1 {
			values = strconv.Itoa(f.metrics) // nothing else tells them apart
		} else if counts[i].estimated {
			values = "about " + strconv.Itoa(twoDigits(min(counts[i].n, f.metrics)))
		}
		names = append(names, strconv.Quote(counts[i].label))
		details = append(details, fmt.Sprintf("label %q has %s values", counts[i].label, values))
	}
	out.tally.Detail = strings.Join(details, ", ")
	out.tally.Advice = "drop the label " + strings.Join(names, " and ")
	return out
}

// leaders returns the positions of the labels that tie for the highest score, such as a
// name and a UID that come in pairs: dropping only one would not help.
func leaders(scores []score) (positions []int) {
	// An estimate ties with a score of which it is this share.
	const nearTie = 0.7
	best := slices.MaxFunc(scores, func(a, b score) int { return a.n - b.n })
	for i, s := range scores {
		if near := (s.estimated || best.estimated) && float64(s.n) >= nearTie*float64(best.n); s.n > 0 && (s.n == best.n || near) {
			positions = append(positions, i)
		}
	}
	slices.SortFunc(positions, func(a, b int) int { return strings.Compare(scores[a].label, scores[b].label) })
	return positions
}

func twoDigits(n int) int {
	unit := 1
	for n/unit >= 100 {
		unit *= 10
	}
	return (n + unit/2) / unit * unit
}
