package otelguard

import (
	"errors"

	"go.opentelemetry.io/otel/attribute"
	otelmetric "go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/leakguard/go-leakguard/internal/otelexport"
	"github.com/leakguard/go-leakguard/leakguard"
)

// An Option configures [Register].
type Option struct{ apply func(*otelexport.Config) }

// WithMeterProvider sends the metrics to p. Nil means the global provider.
func WithMeterProvider(p otelmetric.MeterProvider) Option {
	return Option{func(c *otelexport.Config) { c.Meters = p }}
}

// WithTracerProvider sends the spans to p. Nil means the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return Option{func(c *otelexport.Config) { c.Tracers = p }}
}

// WithAttributes adds attributes to every data point and span. Two guards that
// share a provider need one that tells them apart.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return Option{func(c *otelexport.Config) { c.Attributes = append(c.Attributes, attrs...) }}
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
	var c otelexport.Config
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&c)
		}
	}
	return otelexport.Register(guard, c)
}
