//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
	"github.com/prometheus/otlptranslator"
)

// strategies are the defaults of Prometheus and Mimir, for the library that both ask.
var strategies = map[metrictest.Spelling]otlptranslator.TranslationStrategyOption{
	metrictest.Suffixed: otlptranslator.UnderscoreEscapingWithSuffixes,
	metrictest.Plain:    otlptranslator.UnderscoreEscapingWithoutSuffixes,
}

// translatedName is what an OTLP receiver calls a metric.
func translatedName(t *testing.T, spelling metrictest.Spelling, name, unit string, counter bool) string {
	m := otlptranslator.Metric{Name: name, Unit: unit, Type: otlptranslator.MetricTypeGauge}
	if counter {
		m.Type = otlptranslator.MetricTypeMonotonicCounter
	}
	namer := otlptranslator.NewMetricNamer("", strategies[spelling])
	translated, err := namer.Build(m)
	if err != nil {
		t.Error(err)
	}
	return translated
}

// serveTranslated shows the latest export to a Prometheus that is too old to take OTLP, and returns the address.
func (r *receiver) serveTranslated(t *testing.T, spelling metrictest.Spelling) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, m := range r.latest {
			name := translatedName(t, spelling, m.GetName(), m.GetUnit(), m.GetSum().GetIsMonotonic())
			for _, point := range slices.Concat(m.GetGauge().GetDataPoints(), m.GetSum().GetDataPoints()) {
				labels := []string{fmt.Sprintf("job=%q,instance=%q", r.resource["service.name"], r.resource["service.instance.id"])}
				values := attributes(point.GetAttributes())
				for key := range values {
					label, err := new(otlptranslator.LabelNamer).Build(key)
					if err != nil {
						t.Error(err)
					}
					labels = append(labels, fmt.Sprintf("%s=%q", label, values[key]))
				}
				_, _ = fmt.Fprintf(w, "%s{%s} %v\n", name, strings.Join(labels, ","), point.GetAsDouble())
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestTheShippedFilesUsePrometheussNames(t *testing.T) {
	for _, m := range metric.All() {
		for spelling := range strategies {
			if got, want := spelling.Name(m), translatedName(t, spelling, m.OTel, m.Unit, m.Counter); got != want {
				t.Errorf("%s is translated as %s, want %s", m.OTel, got, want)
			}
		}
	}
}
