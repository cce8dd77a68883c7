// Package sdktest_test tests the OpenTelemetry export against the real SDK.
package sdktest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
	"github.com/leakguard/go-leakguard/internal/otelexport"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/otelguard"
)

// An sdk is the real SDK with in-memory ends.
type sdk struct {
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	config otelexport.Config
}

func newSDK() sdk {
	s := sdk{reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	s.config = otelexport.Config{
		Meters:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader)),
		Tracers: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans)),
	}
	return s
}

func format(attrs []attribute.KeyValue, separator string) string {
	var parts []string
	for _, a := range attrs {
		parts = append(parts, fmt.Sprintf("%s=%#v", a.Key, a.Value.AsInterface()))
	}
	return strings.Join(parts, separator)
}

// collect returns a line for each data point.
func (s sdk) collect(t *testing.T) string {
	t.Helper()
	var data metricdata.ResourceMetrics
	if err := s.reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, sm := range data.ScopeMetrics {
		for _, m := range sm.Metrics {
			var kind string
			var points []metricdata.DataPoint[float64]
			switch d := m.Data.(type) {
			case metricdata.Gauge[float64]:
				kind, points = "gauge", d.DataPoints
			case metricdata.Sum[float64]:
				kind, points = fmt.Sprint("sum monotonic=", d.IsMonotonic), d.DataPoints
			default:
				t.Fatalf("%s is a %T", m.Name, d)
			}
			for _, p := range points {
				lines = append(lines, fmt.Sprintf("%s %s [%s] (%s) %v\n", m.Name, kind, m.Unit, format(p.Attributes.ToSlice(), " "), p.Value))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// A script stands in for a guard, and tells the events that a test gives it.
type script struct {
	status     leakguard.Status
	listener   func(context.Context, leakguard.Event)
	subscribed bool
}

func (s *script) Status() leakguard.Status { return s.status }

func (s *script) Subscribe(fn func(context.Context, leakguard.Event)) func() {
	s.listener, s.subscribed = fn, true
	return func() { s.subscribed = false }
}

func play(t *testing.T) (s sdk, guard *script, unregister func() error) {
	t.Helper()
	s, guard = newSDK(), &script{status: metrictest.Status()}
	unregister, err := otelexport.Register(guard, s.config)
	if err != nil {
		t.Fatal(err)
	}
	return s, guard, unregister
}

func TestGoldenMetrics(t *testing.T) {
	s, guard, unregister := play(t)
	metrictest.Golden(t, "testdata/metrics.txt", s.collect(t))

	guard.status.Findings[1].LimitAt = leakguard.Finding{}.LimitAt
	if strings.Contains(s.collect(t), "time_to_limit") {
		t.Error("a forecast that was withdrawn is still exported")
	}
	for range 2 {
		if err := unregister(); err != nil {
			t.Error(err)
		}
	}
	if text := s.collect(t); text != "" || guard.subscribed {
		t.Errorf("after unregister: subscribed %v, metrics\n%s", guard.subscribed, text)
	}
}

func TestGoldenSpans(t *testing.T) {
	s, guard, _ := play(t)
	guard.status.Findings = guard.status.Findings[:2]
	memory, fds := guard.status.Findings[0], guard.status.Findings[1]
	verdict := func(r leakguard.Resource, from, to leakguard.Verdict) leakguard.Event {
		return leakguard.Event{Kind: leakguard.EventVerdict, Previous: from, Finding: leakguard.Finding{Resource: r, Verdict: to}}
	}
	restart := func(kind leakguard.EventKind, state leakguard.RestartState) leakguard.Event {
		return leakguard.Event{Kind: kind, Finding: leakguard.Finding{Resource: leakguard.FDs}, Restart: &leakguard.RestartDecision{
			State: state, Reason: "why", Unpermitted: state == leakguard.RestartLeaving,
		}}
	}
	sameCause := verdict(leakguard.Goroutines, leakguard.Growing, leakguard.Leak)
	sameCause.SameCause = leakguard.FDs
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // as it is during a restart
	for _, e := range []leakguard.Event{
		verdict(leakguard.FDs, leakguard.Stable, leakguard.Growing), // no incident
		{Kind: leakguard.EventFailure},                              // nor this
		{Kind: leakguard.EventVerdict, Previous: leakguard.Growing, Finding: fds, Message: "fds leak"},
		sameCause,
		{Kind: leakguard.EventSuspects, Finding: leakguard.Finding{Resource: leakguard.FDs}},
		{Kind: leakguard.EventEvidence, Finding: leakguard.Finding{Resource: leakguard.FDs}, Bundle: "/run/1"},
		restart(leakguard.EventRestartRefused, leakguard.RestartRefused),
		restart(leakguard.EventRestartDryRun, leakguard.RestartDryRun),
		restart(leakguard.EventRestart, leakguard.RestartLeaving),
		verdict(leakguard.FDs, leakguard.Leak, leakguard.Stable),
		verdict(leakguard.FDs, leakguard.Stable, leakguard.Spike),
		{Kind: leakguard.EventVerdict, Finding: memory},
	} {
		e.Time = guard.status.Time
		guard.listener(ctx, e)
	}

	var text strings.Builder
	spans := s.spans.Ended()
	for i, span := range spans {
		fmt.Fprintf(&text, "span %d: %s %v\n", i, span.Name(), span.Status())
		for _, l := range span.Links() {
			fmt.Fprintln(&text, "  link to span", slices.IndexFunc(spans, func(s sdktrace.ReadOnlySpan) bool { return s.SpanContext().Equal(l.SpanContext) }))
		}
		fmt.Fprintf(&text, "  %s\n", format(span.Attributes(), "\n  "))
		for _, e := range span.Events() {
			if i == 0 { // the others repeat the findings
				fmt.Fprintf(&text, "  event %s\n    %s\n", e.Name, format(e.Attributes, "\n    "))
			}
		}
	}
	metrictest.Golden(t, "testdata/spans.txt", text.String())
	if started := len(s.spans.Started()); started != len(spans) {
		t.Errorf("%d spans started and %d ended", started, len(spans))
	}

	docs := metrictest.ReadFile(t, "../../../docs/metrics.md")
	for _, name := range regexp.MustCompile(`\b(leakguard|code)\.[a-z_.]+`).FindAllString(text.String(), -1) {
		if !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("docs/metrics.md does not mention %s", name)
		}
	}
}

func TestRestartSpanIsEndedOnceByUnregister(t *testing.T) {
	for _, delivered := range []bool{false, true} {
		s, guard, unregister := play(t)
		guard.status.Restart.State = leakguard.RestartLeaving
		event := leakguard.Event{Kind: leakguard.EventRestart, Finding: guard.status.Findings[1], Restart: guard.status.Restart}
		if delivered {
			guard.listener(t.Context(), event)
		}
		if err := unregister(); err != nil {
			t.Fatal(err)
		}
		guard.listener(t.Context(), event) // was already on its way
		spans := s.spans.Ended()
		if len(spans) != 1 || spans[0].Name() != "leakguard.restart" || !slices.Contains(spans[0].Attributes(), attribute.Int("code.line.number", 88)) {
			t.Errorf("event delivered in time: %v; spans: %v", delivered, tracetest.SpanStubsFromReadOnlySpans(spans))
		}
	}
}

func TestTwoRealGuardsOnOneProvider(t *testing.T) {
	s := newSDK()
	names := []string{"a", "b"}
	for _, name := range names {
		metrictest.StartLeaking(t, func(g *leakguard.Guard) {
			unregister, err := otelguard.Register(g, otelguard.WithMeterProvider(s.config.Meters),
				otelguard.WithTracerProvider(s.config.Tracers), otelguard.WithAttributes(attribute.String("guard", name)))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = unregister() })
		})
	}
	for _, name := range names {
		point := `(guard="` + name + `" leakguard.resource="app:nodes" leakguard.verdict="leak") 1`
		metrictest.Eventually(t, point, func() bool { return strings.Contains(s.collect(t), point) })
		metrictest.Eventually(t, "the span of "+name, func() bool {
			return slices.ContainsFunc(s.spans.Ended(), func(span sdktrace.ReadOnlySpan) bool {
				return span.Name() == "leakguard.leak" && slices.Contains(span.Attributes(), attribute.String("guard", name)) &&
					slices.Contains(span.Attributes(), attribute.String("leakguard.resource", string(metrictest.Leaking)))
			})
		})
	}
}

// keeper is an exporter that remembers its spans after it is shut down.
type keeper struct{ *tracetest.InMemoryExporter }

func (keeper) Shutdown(context.Context) error { return nil }

func TestRealRestartIsInTheLastFlush(t *testing.T) {
	exporter := keeper{tracetest.NewInMemoryExporter()}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Hour)))
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	guard, err := leakguard.Start(ctx, leakguard.Options{
		Speedup: 2000, DisableTrace: true, Logger: slog.New(slog.DiscardHandler),
		Limits:  map[leakguard.Resource]float64{leakguard.Goroutines: 1500},
		Restart: leakguard.RestartOptions{Shutdown: stop, TerminationLog: filepath.Join(t.TempDir(), "message")},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Stop()
	unregister, err := otelguard.Register(guard, otelguard.WithTracerProvider(provider))
	if err != nil {
		t.Fatal(err)
	}
	start, leaked := time.Now(), 0
	metrictest.Eventually(t, "a restart", func() bool {
		for ; leaked < int(time.Since(start).Milliseconds()); leaked++ {
			go func() { <-t.Context().Done() }()
		}
		return ctx.Err() != nil
	})

	if err := errors.Join(unregister(), provider.Shutdown(t.Context())); err != nil {
		t.Fatal(err)
	}
	restarts := slices.DeleteFunc(exporter.GetSpans(), func(s tracetest.SpanStub) bool { return s.Name != "leakguard.restart" })
	if len(restarts) != 1 || !slices.Contains(restarts[0].Attributes, attribute.String("leakguard.resource", "goroutines")) {
		t.Errorf("restart spans: %+v", restarts)
	}
}
