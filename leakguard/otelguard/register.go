package otelguard

import (
	"context"
	"errors"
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

// An Option configures [Register].
type Option struct{ apply func(*config) }

type config struct {
	meters  otelmetric.MeterProvider
	tracers trace.TracerProvider
	attrs   []attribute.KeyValue
}

// WithMeterProvider sends the metrics to p. Nil means the global provider.
func WithMeterProvider(p otelmetric.MeterProvider) Option {
	return Option{func(c *config) { c.meters = p }}
}

// WithTracerProvider sends the spans to p. Nil means the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return Option{func(c *config) { c.tracers = p }}
}

// WithAttributes adds attributes to every data point and span. Two guards that
// share a provider need one that tells them apart.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return Option{func(c *config) { c.attrs = append(c.attrs, attrs...) }}
}

// Register exports the guard's metrics and incidents until unregister is called.
// Collection reads the latest snapshot, and never waits for the guard.
//
// When unregister returns, every span has been ended, that of a restart under way
// included, and no more will be started. It may be called more than once, and
// before or after the guard has stopped.
func Register(guard *leakguard.Guard, opts ...Option) (unregister func() error, err error) {
	if guard == nil {
		return nil, errors.New("otelguard: Register needs the guard that leakguard.Start returned, not nil")
	}
	return register(guard, opts)
}

// source is the part of a guard that is exported from.
type source interface {
	Status() leakguard.Status
	Subscribe(func(context.Context, leakguard.Event)) (cancel func())
}

func register(guard source, opts []Option) (func() error, error) {
	var c config
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&c)
		}
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}

	callback, err := observe(c.meters.Meter(scope), guard, c.attrs)
	if err != nil {
		return nil, fmt.Errorf("otelguard: %w", err)
	}
	spans := newRecorder(c.tracers.Tracer(scope), guard, c.attrs)
	unsubscribe := guard.Subscribe(spans.handle)
	return sync.OnceValue(func() error {
		unsubscribe()
		spans.close()
		return callback.Unregister()
	}), nil
}

// observe makes the instruments, and one callback so that a collection sees one
// snapshot.
func observe(meter otelmetric.Meter, guard source, common []attribute.KeyValue) (otelmetric.Registration, error) {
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
