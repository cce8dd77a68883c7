// Package otelexport is the body of package otelguard. It stands apart so that its
// tests, in the module sdktest, can use the OpenTelemetry SDK, which users' builds must not get.
package otelexport

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelmetric "go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/leakguard"
)

// scope is the instrumentation scope of the metrics and spans.
const scope = "github.com/leakguard/go-leakguard/leakguard/otelguard"

// A Source is the part of a guard that is exported from.
type Source interface {
	Status() leakguard.Status
	Subscribe(func(context.Context, leakguard.Event)) (cancel func())
}

// A Config says where to export. A nil provider means the global one.
type Config struct {
	Meters     otelmetric.MeterProvider
	Tracers    trace.TracerProvider
	Attributes []attribute.KeyValue
}

// Register exports a guard's metrics and incidents until unregister is called.
func Register(guard Source, c Config) (unregister func() error, err error) {
	if c.Meters == nil {
		c.Meters = otel.GetMeterProvider()
	}
	if c.Tracers == nil {
		c.Tracers = otel.GetTracerProvider()
	}

	callback, err := observe(c.Meters.Meter(scope), guard, c.Attributes)
	if err != nil {
		return nil, fmt.Errorf("otelguard: %w", err)
	}
	spans := newRecorder(c.Tracers.Tracer(scope), guard, c.Attributes)
	unsubscribe := guard.Subscribe(spans.handle)
	return sync.OnceValue(func() error {
		unsubscribe()
		spans.close()
		return callback.Unregister()
	}), nil
}

// observe makes the instruments, and one callback so that a collection sees one
// snapshot.
func observe(meter otelmetric.Meter, guard Source, common []attribute.KeyValue) (otelmetric.Registration, error) {
	metrics := metric.All()
	instruments := make([]otelmetric.Float64Observable, len(metrics))
	observables := make([]otelmetric.Observable, len(metrics))
	for i, m := range metrics {
		var err error
		unit, help := otelmetric.WithUnit(m.Unit), otelmetric.WithDescription(m.Help)
		if m.Counter {
			instruments[i], err = meter.Float64ObservableCounter(m.OTel, unit, help)
		} else {
			instruments[i], err = meter.Float64ObservableGauge(m.OTel, unit, help)
		}
		if err != nil {
			return nil, fmt.Errorf("create %s: %w", m.OTel, err)
		}
		observables[i] = instruments[i]
	}
	return meter.RegisterCallback(func(_ context.Context, o otelmetric.Observer) error {
		status := guard.Status()
		for i, m := range metrics {
			m.Read(&status, func(value float64, labels ...string) {
				attrs := slices.Clone(common)
				for j, l := range m.Labels {
					attrs = append(attrs, attribute.String(l.OTel, labels[j]))
				}
				o.ObserveFloat64(instruments[i], value, otelmetric.WithAttributeSet(attribute.NewSet(attrs...)))
			})
		}
		return nil
	}, observables...)
}
