//go:build e2e

package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	collectmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collecttrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonv1 "go.opentelemetry.io/proto/otlp/common/v1"
	metricsv1 "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A receiver keeps what it is sent over OTLP.
type receiver struct {
	mu       sync.Mutex
	resource map[string]string
	metrics  map[string]bool // by name
	leaking  map[string]bool // the resources whose verdict was reported as leak
	latest   []*metricsv1.Metric
	spans    []*tracev1.Span
}

func newReceiver() *receiver {
	return &receiver{metrics: map[string]bool{}, leaking: map[string]bool{}}
}

type metricsService struct {
	collectmetrics.UnimplementedMetricsServiceServer
	*receiver
}

func (s metricsService) Export(_ context.Context, req *collectmetrics.ExportMetricsServiceRequest) (*collectmetrics.ExportMetricsServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceMetrics() {
		s.resource = attributes(resource.GetResource().GetAttributes())
		for _, scope := range resource.GetScopeMetrics() {
			s.latest = scope.GetMetrics()
			for _, metric := range scope.GetMetrics() {
				s.metrics[metric.GetName()] = true
				for _, point := range slices.Concat(metric.GetGauge().GetDataPoints(), metric.GetSum().GetDataPoints()) {
					labels := attributes(point.GetAttributes())
					if metric.GetName() == "leakguard.verdict" && labels["leakguard.verdict"] == "leak" && (point.GetAsInt() == 1 || point.GetAsDouble() == 1) {
						s.leaking[labels["leakguard.resource"]] = true
					}
				}
			}
		}
	}
	return &collectmetrics.ExportMetricsServiceResponse{}, nil
}

type traceService struct {
	collecttrace.UnimplementedTraceServiceServer
	*receiver
}

func (s traceService) Export(_ context.Context, req *collecttrace.ExportTraceServiceRequest) (*collecttrace.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			s.spans = append(s.spans, scope.GetSpans()...)
		}
	}
	return &collecttrace.ExportTraceServiceResponse{}, nil
}

// attributes returns the attributes that are strings.
func attributes(list []*commonv1.KeyValue) map[string]string {
	values := map[string]string{}
	for _, kv := range list {
		values[kv.GetKey()] = kv.GetValue().GetStringValue()
	}
	return values
}

// serve starts the receiver, and returns its URL.
func (r *receiver) serve(t *testing.T, protocol string) string {
	t.Helper()
	metrics, traces := metricsService{receiver: r}, traceService{receiver: r}
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		server := grpc.NewServer()
		collectmetrics.RegisterMetricsServiceServer(server, metrics)
		collecttrace.RegisterTraceServiceServer(server, traces)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/metrics", overHTTP(metrics.Export))
	mux.Handle("POST /v1/traces", overHTTP(traces.Export))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func overHTTP[Req, Resp proto.Message](export func(context.Context, Req) (Resp, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req Req
		req = req.ProtoReflect().New().Interface().(Req)
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, req)
		}
		if err == nil {
			_, err = export(r.Context(), req)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

// startExporting starts a leaking replica that exports to endpoint.
func startExporting(t *testing.T, protocol, endpoint string) *replica {
	t.Helper()
	r := deploy(t).newReplica("leader", "-speedup=100", "-leak=probe", "-budget=fds=700")
	r.env = append(r.env,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint,
		"OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
		"OTEL_METRIC_EXPORT_INTERVAL=500",
		"OTEL_SERVICE_NAME=widgets",
		"OTEL_TRACES_SAMPLER=always_off",
		// Only the flush at exit can send the spans.
		"OTEL_BSP_SCHEDULE_DELAY=3600000",
		// An exit that waited for the exporters to give up would fail the test.
		"OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
	)
	return r.start()
}

// eachProtocol runs a test over one protocol, or over both in a full run.
func eachProtocol(t *testing.T, first string, test func(t *testing.T, protocol string)) {
	t.Helper()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		if protocol == first || full() {
			t.Run(strings.TrimSuffix(protocol, "/protobuf"), func(t *testing.T) { test(t, protocol) })
		}
	}
}

func TestOTLP(t *testing.T) {
	t.Parallel()
	eachProtocol(t, "http/protobuf", func(t *testing.T, protocol string) {
		got := newReceiver()
		startExporting(t, protocol, got.serve(t, protocol)).waitForRestart()
		got.mu.Lock()
		defer got.mu.Unlock()

		if got.resource["service.name"] != "widgets" || got.resource["k8s.pod.name"] != "leader" {
			t.Errorf("the resource is %v, want the service widgets and the pod leader", got.resource)
		}
		for _, name := range []string{"leakguard.size.usage", "leakguard.item.usage", "leakguard.item.limit", "leakguard.item.growth", "leakguard.time_to_limit"} {
			if !got.metrics[name] {
				t.Errorf("no metric %s among %v", name, got.metrics)
			}
		}
		if !got.leaking["fds"] {
			t.Errorf("the metrics show a leak in %v, want fds", got.leaking)
		}
		wantSpan(t, got.spans, "leakguard.leak")
		restart := wantSpan(t, got.spans, "leakguard.restart")
		if at := attributes(restart.GetAttributes()); at["leakguard.resource"] != "fds" || !strings.HasSuffix(at["code.file.path"], "backend.go") {
			t.Errorf("the restart's span has %v, want fds and backend.go", at)
		}
		for _, name := range []string{"leakguard.finding", "leakguard.suspect"} {
			if !slices.ContainsFunc(restart.GetEvents(), func(e *tracev1.Span_Event) bool { return e.GetName() == name }) {
				t.Errorf("the restart's span has no event %s", name)
			}
		}
	})
}

func wantSpan(t *testing.T, spans []*tracev1.Span, name string) *tracev1.Span {
	t.Helper()
	i := slices.IndexFunc(spans, func(s *tracev1.Span) bool { return s.GetName() == name })
	if i < 0 {
		t.Fatalf("no span %s among %v", name, spans)
	}
	return spans[i]
}

// The worst way to be down is to accept connections and never answer.
func TestOTLPReceiverDown(t *testing.T) {
	t.Parallel()
	eachProtocol(t, "grpc", func(t *testing.T, protocol string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		var dialled atomic.Bool
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				dialled.Store(true)
				context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			}
		}()

		r := startExporting(t, protocol, "http://"+listener.Addr().String())
		began := r.waitForRestart().EventTime.Time
		t.Logf("it exited %v after the restart began", time.Since(began))
		if !dialled.Load() || !strings.Contains(r.read("log"), "telemetry unsent") {
			t.Error("want it to try the receiver, and to say at exit that it gave up")
		}
		wantRestartInTime(t, leakguard.FDs, r.lastLife())
	})
}
