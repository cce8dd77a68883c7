package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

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

// This tests the decision alone, and makes no exporter.
func TestNothingIsExportedUnasked(t *testing.T) {
	for env, want := range map[string]bool{
		"":                    false,
		"OTEL_SERVICE_NAME=x": false,
		"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.invalid": false,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://collector.invalid":  true,
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.invalid":         true,
		"OTEL_TRACES_EXPORTER=console":                                 true,
		"OTEL_TRACES_EXPORTER=console OTEL_SDK_DISABLED=TRUE":          false,
	} {
		t.Run(env, func(t *testing.T) {
			if setOTELEnv(t, env); wanted("TRACES") != want {
				t.Errorf("wanted is not %t", want)
			}
		})
	}
}

func TestABadSettingCostsOnlyItsSignal(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	setOTELEnv(t, "OTEL_TRACES_EXPORTER=zipkin OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL)
	t.Setenv("LEAKGUARD_DISABLE", "true") // so that it logs nothing later
	guard, err := leakguard.Start(t.Context(), leakguard.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var logged strings.Builder
	previous := log.Writer()
	log.SetOutput(&logged) // where slog writes by default
	stop, err := exportTelemetry(guard)
	log.SetOutput(previous)
	if err != nil {
		t.Fatal(err)
	}
	_ = stop() // a busy machine may miss the flush
	if got := logged.String(); !strings.Contains(got, "not exporting spans") || strings.Contains(got, "not exporting metrics") {
		t.Errorf("the log is %q, want it to give up spans alone", got)
	}
}
