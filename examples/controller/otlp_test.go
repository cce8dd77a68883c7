package main

import (
	"os"
	"strings"
	"testing"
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
			for _, setting := range os.Environ() {
				if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for setting := range strings.FieldsSeq(tc.env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			got, err := otlpProtocol("TRACES")
			if got != tc.want || (err != nil) != (tc.wantErr != "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Errorf("got %q, %v; want %q, and an error only if it names %q", got, err, tc.want, tc.wantErr)
			}
		})
	}
}
