package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/otelguard"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// telemetryFlush is ample for a receiver that works, and all that a dead one can add
// to the exit. Leadership has been released by then.
const telemetryFlush = time.Second

// exportTelemetry sends the guard's metrics and spans where the OTEL_* variables say.
// A setting that cannot be followed costs only that signal.
func exportTelemetry(guard *leakguard.Guard) (stop func() error, err error) {
	var opts []otelguard.Option
	var shutdowns []func(context.Context) error
	if wanted("METRICS") {
		if reader, err := autoexport.NewMetricReader(context.Background()); err != nil {
			slog.Error("not exporting metrics", "error", err)
		} else {
			meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
			opts, shutdowns = append(opts, otelguard.WithMeterProvider(meters)), append(shutdowns, meters.Shutdown)
		}
	}
	if wanted("TRACES") {
		if exporter, err := autoexport.NewSpanExporter(context.Background()); err != nil {
			slog.Error("not exporting spans", "error", err)
		} else {
			// The provider is the guard's alone, so it can keep every span whatever OTEL_TRACES_SAMPLER says.
			tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithSampler(sdktrace.AlwaysSample()))
			opts, shutdowns = append(opts, otelguard.WithTracerProvider(tracers)), append(shutdowns, tracers.Shutdown)
		}
	}
	unregister, err := otelguard.Register(guard, opts...)
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(unregister(), flush(shutdowns)) }, nil
}

// wanted reports whether the variables ask for a signal. Left alone, autoexport would send it to localhost.
func wanted(signal string) bool {
	asked := os.Getenv("OTEL_"+signal+"_EXPORTER") + os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") + os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	return asked != "" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
}

// flush shuts the providers down side by side, so that one signal's dead receiver does not use up the other's time.
func flush(shutdowns []func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), telemetryFlush)
	defer cancel()
	results := make(chan error, len(shutdowns))
	for _, shutdown := range shutdowns {
		go func() { results <- shutdown(ctx) }()
	}
	for range shutdowns {
		select {
		case result := <-results:
			err = errors.Join(err, result)
		case <-ctx.Done():
			err = errors.Join(err, ctx.Err())
		}
	}
	if err != nil {
		return fmt.Errorf("exiting with telemetry unsent: %w", err)
	}
	return nil
}
