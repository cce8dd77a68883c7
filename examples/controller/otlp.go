package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	corev1 "k8s.io/api/core/v1"
)

// otlpFlush is ample for a receiver that works, and all that a dead one can add
// to the exit. Leadership has been released by then.
const otlpFlush = time.Second

// The values of OTEL_EXPORTER_OTLP_PROTOCOL that the Go exporters speak.
const (
	otlpGRPC = "grpc"
	otlpHTTP = "http/protobuf"
)

// startOTLP sets the global providers of the signals that the OTEL_* variables
// ask for. With none set it exports nothing. Call flush before exit.
//
// A setting that it cannot follow is logged, and costs only that export: such
// variables are often set for a whole cluster, and must not cause a crash loop.
func startOTLP(ctx context.Context, service string, pod corev1.ObjectReference) (flush func()) {
	metrics, err := otlpProtocol("METRICS")
	if err != nil {
		slog.Error("not exporting metrics over OTLP", "error", err)
	}
	traces, err := otlpProtocol("TRACES")
	if err != nil {
		slog.Error("not exporting spans over OTLP", "error", err)
	}
	if metrics == "" && traces == "" {
		return func() {}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("OpenTelemetry failed", "error", err) }))
	self, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", service),
		attribute.String("service.instance.id", pod.Namespace+"."+pod.Name),
		attribute.String("k8s.namespace.name", pod.Namespace),
		attribute.String("k8s.pod.name", pod.Name),
	), resource.WithFromEnv())
	if err != nil { // self has the attributes that could be read
		slog.Error("ignoring part of OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}

	var shutdowns []func(context.Context) error
	if metrics != "" {
		if exporter, err := newMetricExporter(ctx, metrics); err != nil {
			slog.Error("not exporting metrics over OTLP", "error", err)
		} else {
			provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(self), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
			otel.SetMeterProvider(provider)
			shutdowns = append(shutdowns, provider.Shutdown)
		}
	}
	if traces != "" {
		if exporter, err := newSpanExporter(ctx, traces); err != nil {
			slog.Error("not exporting spans over OTLP", "error", err)
		} else {
			provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(exporter))
			otel.SetTracerProvider(provider)
			shutdowns = append(shutdowns, provider.Shutdown)
		}
	}
	return func() { flushOTLP(shutdowns) }
}

func newMetricExporter(ctx context.Context, protocol string) (sdkmetric.Exporter, error) {
	if protocol == otlpGRPC {
		return otlpmetricgrpc.New(ctx)
	}
	return otlpmetrichttp.New(ctx)
}

func newSpanExporter(ctx context.Context, protocol string) (sdktrace.SpanExporter, error) {
	if protocol == otlpGRPC {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

// flushOTLP shuts the providers down side by side, so that one signal's dead
// receiver does not use up the other's time.
func flushOTLP(shutdowns []func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), otlpFlush)
	defer cancel()
	results := make(chan error, len(shutdowns))
	for _, shutdown := range shutdowns {
		go func() { results <- shutdown(ctx) }()
	}
	var errs []error
	for range shutdowns {
		select {
		case err := <-results:
			errs = append(errs, err)
		case <-ctx.Done():
			errs = append(errs, ctx.Err())
		}
	}
	if err := errors.Join(errs...); err != nil {
		slog.Warn("exiting with telemetry unsent", "error", err)
	}
}

// otlpProtocol returns the protocol in which to export a signal, METRICS or
// TRACES, or "" if nothing asks for it. The exporters read the other variables.
func otlpProtocol(signal string) (string, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return "", nil
	}
	endpointVariable, endpoint := otlpSetting(signal, "ENDPOINT")
	switch exporter := strings.ToLower(os.Getenv("OTEL_" + signal + "_EXPORTER")); {
	case exporter == "none", exporter == "" && endpoint == "":
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("OTEL_%s_EXPORTER is %q; want otlp or none", signal, exporter)
	}
	// Given an endpoint that they cannot parse, the exporters dial their default address.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("%s is not a URL such as http://collector:4318", endpointVariable)
	}
	variable, protocol := otlpSetting(signal, "PROTOCOL")
	if protocol = strings.ToLower(cmp.Or(protocol, otlpHTTP)); protocol != otlpHTTP && protocol != otlpGRPC {
		return "", fmt.Errorf("%s is %q; want %s or %s", variable, protocol, otlpHTTP, otlpGRPC)
	}
	return protocol, nil
}

// otlpSetting reads a signal's own variable, or else the one for all signals.
func otlpSetting(signal, setting string) (variable, value string) {
	for _, variable = range []string{"OTEL_EXPORTER_OTLP_" + signal + "_" + setting, "OTEL_EXPORTER_OTLP_" + setting} {
		if value = strings.TrimSpace(os.Getenv(variable)); value != "" {
			break
		}
	}
	return variable, value
}
