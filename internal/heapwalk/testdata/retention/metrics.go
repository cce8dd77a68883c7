//go:build libraries

package main

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

type exporter struct {
	requests *prometheus.CounterVec
	duration metric.Float64Histogram
}

func init() {
	scenarios["Prometheus vector"] = scenario{
		Name: "main.exporter.requests", Type: "map[uint64][]prometheus.metricWithLabelValues", Via: "prometheus.metricMap.metrics",
		Element: "[]prometheus.metricWithLabelValues", Entries: true,
		start: func() func() {
			e := &exporter{requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "requests"}, []string{"pod"})}
			return each(func(p *Pod) { e.requests.WithLabelValues(string(p.UID)).Inc() })
		},
	}
	scenarios["OpenTelemetry histogram"] = scenario{
		Name: "main.exporter.duration", Type: "sync.Map", Element: "*aggregate.hotColdHistogramPoint[float64]", Entries: true,
		start: func() func() {
			provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()), sdkmetric.WithCardinalityLimit(0))
			duration, err := provider.Meter("test").Float64Histogram("duration")
			check(err)
			e := &exporter{duration: duration}
			return each(func(p *Pod) {
				e.duration.Record(context.Background(), 1, metric.WithAttributes(attribute.String("pod", string(p.UID))))
			})
		},
	}
}
