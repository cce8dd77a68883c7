package promguard

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// scrape returns the text that Prometheus would get, which must pass promlint.
func scrape(t *testing.T, g prometheus.Gatherer) string {
	t.Helper()
	families, err := g.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, f := range families {
		if _, err := expfmt.MetricFamilyToText(&text, f); err != nil {
			t.Fatal(err)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text.String())).Lint(); len(problems) > 0 || err != nil {
		t.Fatal("promlint:", problems, err)
	}
	return text.String()
}

func TestGolden(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(newCollector(metrictest.Status))
	text := scrape(t, registry)
	metrictest.Golden(t, "testdata/metrics.prom", text)
	if got, want := strings.Count(text, "# TYPE "), len(metric.All()); got != want {
		t.Errorf("the golden file covers %d of %d metrics", got, want)
	}
}

func TestTwoRealGuardsInOneRegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	var guards []*leakguard.Guard
	for _, name := range []string{"a", "b"} {
		guards = append(guards, metrictest.StartLeaking(t, func(g *leakguard.Guard) {
			prometheus.WrapRegistererWith(prometheus.Labels{"guard": name}, registry).MustRegister(NewCollector(g))
		}))
	}
	for _, line := range []string{
		`leakguard_verdict{guard="a",resource="app:nodes",verdict="leak"} 1`,
		`leakguard_verdict{guard="b",resource="app:nodes",verdict="leak"} 1`,
		`leakguard_time_to_limit_seconds{guard="a",resource="app:nodes"} `,
		`leakguard_limit_items{guard="b",resource="app:nodes"} 100000`,
	} {
		metrictest.Eventually(t, line, func() bool { return strings.Contains(scrape(t, registry), line) })
	}
	guards[0].Stop()
	if line := `leakguard_usage_items{guard="a",resource="goroutines"}`; !strings.Contains(scrape(t, registry), line) {
		t.Errorf("after Stop there is no %s", line)
	}
}

func TestNilGuardFailsToRegister(t *testing.T) {
	if err := prometheus.NewRegistry().Register(NewCollector(nil)); err == nil || !strings.Contains(err.Error(), "not nil") {
		t.Errorf("got %v", err)
	}
}
