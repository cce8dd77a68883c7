package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Group is the series of one resource that share the value of a label.
type Group struct {
	Label    string         `json:"label"`
	Value    string         `json:"value"` // empty for series without the label
	Resource model.Resource `json:"resource"`
	Unit     model.Unit     `json:"unit"`
	Series   []string       `json:"series"`
	Leaking  int            `json:"leaking"`
	Restarts int            `json:"restarts"`
	// The medians are over the series' last lives. One that is not growing counts as a rate of 0.
	MedianValue       float64 `json:"median_value"`
	MedianRatePerHour float64 `json:"median_rate_per_hour"`
	// LimitAt is the soonest forecast.
	LimitAt time.Time `json:"limit_at,omitzero"`

	values, rates []float64
}

// valueOf finds a label in any letter case.
func valueOf(labels map[string]string, label string) (string, bool) {
	if v, ok := labels[label]; ok {
		return v, true
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if strings.EqualFold(name, label) {
			return labels[name], true
		}
	}
	return "", false
}

// CheckLabel returns an error unless some series has the label.
func CheckLabel(all []series.Series, label string) error {
	known := map[string]string{}
	for _, s := range all {
		maps.Copy(known, s.Labels)
	}
	if _, ok := valueOf(known, label); ok {
		return nil
	}
	if len(known) == 0 {
		return fmt.Errorf("--by %s: these series have no labels; it needs a long table, kubectl top output or Prometheus data", label)
	}
	return fmt.Errorf("--by %s: no series has that label; they have %s", label, series.List(slices.Sorted(maps.Keys(known))))
}

// Groups sums up the outcomes by a label, or returns nil if it is empty.
func Groups(outcomes []Outcome, label string) (groups []Group) {
	if label == "" {
		return nil
	}
	index := map[[2]string]int{}
	for _, o := range outcomes {
		f := o.Last().Finding
		value, _ := valueOf(o.Labels, label)
		key := [2]string{value, string(f.Resource)}
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, Group{Label: label, Value: value, Resource: f.Resource, Unit: f.Unit})
		}
		g := &groups[index[key]]
		g.Series = append(g.Series, f.Name)
		g.Restarts += len(o.Lives) - 1
		g.values, g.rates = append(g.values, *f.Value), append(g.rates, *cmp.Or(f.RatePerHour, new(0.0)))
		if f.Verdict == model.Leak {
			g.Leaking++
		}
		if !f.LimitAt.IsZero() && (g.LimitAt.IsZero() || f.LimitAt.Before(g.LimitAt)) {
			g.LimitAt = f.LimitAt
		}
	}
	for i := range groups {
		g := &groups[i]
		g.MedianValue, g.MedianRatePerHour = median(g.values), median(g.rates)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Value, b.Value))
	})
	return groups
}

func median(v []float64) float64 {
	slices.Sort(v)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}
