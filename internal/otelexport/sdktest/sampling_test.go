package sdktest_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/leakguard/go-leakguard/leakguard"
)

func TestNoSamplerThatKeepsAnythingLosesAnIncident(t *testing.T) {
	const incidents = 200
	var complaints int
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { complaints += strings.Count(err.Error(), "WithTracerProvider") }))
	for setting, want := range map[string]struct{ spans, roots, complaints int }{
		"parentbased_always_on":           {incidents, incidents, 0},
		"traceidratio 0.5":                {incidents, incidents, 0},
		"traceidratio 0.0000001":          {incidents, incidents, 0},
		"parentbased_traceidratio 0.0001": {incidents, incidents, 0},
		"parentbased_traceidratio 0":      {incidents, 0, 0},
		"parentbased_always_off":          {incidents, 0, 0},
		"always_off":                      {0, 0, 1},
	} {
		t.Run(setting, func(t *testing.T) {
			sampler, ratio, _ := strings.Cut(setting, " ")
			t.Setenv("OTEL_TRACES_SAMPLER", sampler)
			t.Setenv("OTEL_TRACES_SAMPLER_ARG", ratio)
			complaints = 0
			s, guard, _ := play(t)
			// The guard's context may carry a span of main's.
			ctx := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))
			for range incidents {
				guard.listener(ctx, leakguard.Event{Kind: leakguard.EventVerdict, Finding: guard.status.Findings[1]})
			}
			roots, traces := 0, map[trace.TraceID]bool{}
			for _, span := range s.spans.Ended() {
				traces[span.SpanContext().TraceID()] = true
				if !span.Parent().SpanID().IsValid() {
					roots++
				}
			}
			if n := len(s.spans.Ended()); n != want.spans || len(traces) != n || roots != want.roots || complaints != want.complaints {
				t.Errorf("%d spans in %d traces, %d roots and %d complaints; want %+v", n, len(traces), roots, complaints, want)
			}
		})
	}
}
