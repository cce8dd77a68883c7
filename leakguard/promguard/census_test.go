package promguard

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leakguard/go-leakguard/leakguard"
)

func tallyOf(t *testing.T, c leakguard.Census, group string) leakguard.Tally {
	t.Helper()
	tallies, err := c.Take(t.Context())
	at := slices.IndexFunc(tallies, func(t leakguard.Tally) bool { return t.Group == group })
	if at < 0 || err != nil {
		t.Fatalf("no %s in %+v: %v", group, tallies, err)
	}
	return tallies[at]
}

func TestCensusNamesTheLabelThatGrows(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	events := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "events_total"}, []string{"kind", "node"})
	registry.MustRegister(events)
	for kind := range 200 {
		events.WithLabelValues(strconv.Itoa(kind), "first").Inc()
	}
	census := NewCensus(registry)
	tallyOf(t, census, "events_total")

	for node := range 30 {
		events.WithLabelValues("0", "secret-"+strconv.Itoa(node)).Inc()
	}
	for range 2 { // the second take sees no change since the first
		got := tallyOf(t, census, "events_total")
		if got.Amount != 230 || got.Detail != `label "node" has 31 values` || !strings.Contains(got.Advice, `label "node"`) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCensusCountsSeries(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "latency", Buckets: []float64{1, 2}}, []string{"name", "uid", "verb"})
	registry.MustRegister(latency,
		prometheus.NewSummary(prometheus.SummaryOpts{Name: "size", Objectives: map[float64]float64{0.5: 0.05}}),
		prometheus.NewGauge(prometheus.GaugeOpts{Name: "up", ConstLabels: prometheus.Labels{"a": "b"}}))
	for i := range 4 {
		latency.WithLabelValues("n"+strconv.Itoa(i), "u"+strconv.Itoa(i), "get").Observe(1)
	}
	for _, want := range []leakguard.Tally{
		{Group: "latency", Amount: 4 * 5, Detail: `label "name" has 4 values, label "uid" has 4 values`},
		{Group: "size", Amount: 3},
		{Group: "up", Amount: 1},
	} {
		if got := tallyOf(t, NewCensus(registry), want.Group); got.Amount != want.Amount || got.Detail != want.Detail {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestCensusWithABrokenCollector(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "a"}), prometheus.NewGauge(prometheus.GaugeOpts{Name: "b"}))
	broken, keep := errors.New("broken"), 2
	census := NewCensus(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		if keep < len(families) {
			return families[:keep], broken
		}
		return families, err
	}))
	tallyOf(t, census, "b")
	keep = 1
	if got := tallyOf(t, census, "b"); got.Amount != 1 {
		t.Errorf("a family that could not be gathered is %+v", got)
	}
	keep = 0
	if _, err := census.Take(t.Context()); !errors.Is(err, broken) {
		t.Errorf("with nothing gathered: %v", err)
	}
}

func TestCensusRefusals(t *testing.T) {
	if _, err := NewCensus(nil).Take(t.Context()); err == nil {
		t.Error("no error without a registry")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := NewCensus(prometheus.NewRegistry()).Take(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: %v", err)
	}
}
