package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	corev1 "k8s.io/api/core/v1"
)

// This tests the decision alone, and makes no exporter.
func TestOTLPProtocol(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.invalid "
	for _, tc := range []struct{ env, want, wantErr string }{
		{env: ""},
		{env: "OTEL_SERVICE_NAME=x OTEL_EXPORTER_OTLP_PROTOCOL=grpc"},
		{env: "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.invalid"},
		{env: endpoint + "OTEL_SDK_DISABLED=TRUE"},
		{env: endpoint + "OTEL_TRACES_EXPORTER=none"},
		{env: endpoint, want: otlpHTTP},
		{env: "OTEL_TRACES_EXPORTER=otlp", want: otlpHTTP},
		{env: endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc", want: otlpGRPC},
		{env: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=collector.invalid:4317", wantErr: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"},
		{env: "OTEL_EXPORTER_OTLP_ENDPOINT=http://%zz", wantErr: "OTEL_EXPORTER_OTLP_ENDPOINT"},
		{env: endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=http/json", wantErr: "OTEL_EXPORTER_OTLP_PROTOCOL"},
		{env: "OTEL_TRACES_EXPORTER=zipkin", wantErr: "OTEL_TRACES_EXPORTER"},
	} {
		t.Run(tc.env, func(t *testing.T) {
			setOTELEnv(t, tc.env)
			got, err := otlpProtocol("TRACES")
			if got != tc.want || (err != nil) != (tc.wantErr != "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Errorf("got %q, %v; want %q, and an error only if it names %q", got, err, tc.want, tc.wantErr)
			}
		})
	}
}

// setOTELEnv replaces every OTEL_* variable with the given NAME=value settings.
func setOTELEnv(t *testing.T, env string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for setting := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestBadOTELSettingCostsOnlyItsExport(t *testing.T) {
	for _, tc := range []struct {
		env, wantLog string
		wantSpans    bool
	}{
		{"OTEL_METRICS_EXPORTER=prometheus", "OTEL_METRICS_EXPORTER", true},
		{"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_PROTOCOL", false},
		{"OTEL_RESOURCE_ATTRIBUTES=team", "OTEL_RESOURCE_ATTRIBUTES", true},
	} {
		t.Run(tc.env, func(t *testing.T) {
			var gotSpans atomic.Bool
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/v1/traces" {
					gotSpans.Store(true)
				}
			}))
			defer receiver.Close()
			setOTELEnv(t, tc.env+" OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL)
			var logged strings.Builder
			defer log.SetOutput(log.Writer())
			log.SetOutput(&logged)                               // where slog writes by default
			otel.SetTracerProvider(sdktrace.NewTracerProvider()) // exports nothing

			flush := startOTLP(t.Context(), "test", corev1.ObjectReference{})
			_, span := otel.Tracer("test").Start(t.Context(), "span")
			span.End()
			// Unlike flush, this waits however slow the machine is.
			if provider, ok := otel.GetTracerProvider().(*sdktrace.TracerProvider); ok {
				if err := provider.ForceFlush(t.Context()); err != nil {
					t.Error(err)
				}
			}
			flush()
			log.SetOutput(io.Discard) // waits for any writer
			if gotSpans.Load() != tc.wantSpans || !strings.Contains(logged.String(), tc.wantLog) {
				t.Errorf("spans arrived: %t, want %t; the log should name %s:\n%s", gotSpans.Load(), tc.wantSpans, tc.wantLog, &logged)
			}
		})
	}
}
