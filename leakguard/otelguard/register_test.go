package otelguard_test

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/otelguard"
)

// What is exported is tested against the real SDK, in internal/otelexport/sdktest.

func TestDefaultsAndNil(t *testing.T) {
	if _, err := otelguard.Register(nil); err == nil {
		t.Error("no error for a nil guard")
	}
	metrictest.StartLeaking(t, func(g *leakguard.Guard) {
		unregister, err := otelguard.Register(g, otelguard.Option{}, otelguard.WithMeterProvider(nil), otelguard.WithTracerProvider(nil))
		if err != nil {
			t.Fatal(err)
		}
		if err := unregister(); err != nil {
			t.Error(err)
		}
	})
}
