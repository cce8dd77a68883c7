package ctrlguard

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A host is a real manager, whose API server forbids everything.
type host struct {
	manager.Manager
	t        *testing.T
	log      logBuffer
	registry *prometheus.Registry
	requests atomic.Int64

	checks map[string]healthz.Checker
	paths  map[string]http.Handler
}

func newHost(t *testing.T) *host {
	t.Setenv("TMPDIR", t.TempDir())
	for name, value := range map[string]string{"POD_NAME": "a", "POD_NAMESPACE": "ns", "POD_UID": "1"} {
		t.Setenv(name, value)
	}
	h := &host{t: t, registry: prometheus.NewRegistry(), checks: map[string]healthz.Checker{}, paths: map[string]http.Handler{}}
	var err error
	h.Manager, err = manager.New(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		h.requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}), manager.Options{Logger: logr.FromSlogHandler(h.log.logger().Handler()), Metrics: metricsserver.Options{BindAddress: "0"}})
	must(t, err)
	return h
}

func (h *host) AddReadyzCheck(name string, check healthz.Checker) error {
	h.checks[name] = check
	return h.Manager.AddReadyzCheck(name, check)
}

func (h *host) AddMetricsServerExtraHandler(path string, handler http.Handler) error {
	h.paths[path] = handler
	return h.Manager.AddMetricsServerExtraHandler(path, handler)
}

// run calls work once the manager has started, and stops the manager when work returns.
func (h *host) run(opts Options, work func(context.Context)) error {
	ctx, stop := context.WithCancel(h.t.Context())
	defer stop()
	worked := false
	must(h.t, h.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer stop()
		work(ctx)
		worked = true
		return nil
	})))
	opts.Registry = h.registry
	err := Run(ctx, h, opts)
	if !worked {
		h.t.Errorf("the manager did not run: %v", err)
	}
	return err
}

func (h *host) hasMetrics() bool {
	families, _ := h.registry.Gather()
	return len(families) > 0
}

// leaky returns options, and work that leaks goroutines up to their budget.
func leaky(t *testing.T) (leakguard.Options, func(context.Context)) {
	opts := leakguard.Options{
		Speedup: 2000, DisableTrace: true, Limits: map[leakguard.Resource]float64{leakguard.Goroutines: 2000},
		Restart: leakguard.RestartOptions{TerminationLog: filepath.Join(t.TempDir(), "message")},
	}
	return opts, func(ctx context.Context) {
		for start, leaked := time.Now(), 0; ctx.Err() == nil && leaked < 60_000; time.Sleep(time.Millisecond) {
			for ; leaked < int(time.Since(start).Milliseconds()); leaked++ {
				go func() { <-ctx.Done() }()
			}
		}
	}
}

func TestRestartsWithNoPermissionAndNoVolume(t *testing.T) {
	h := newHost(t)
	guard, leak := leaky(t)
	var shutdowns, events atomic.Int64
	guard.Restart.Shutdown = func(error) { shutdowns.Add(1) }
	guard.OnEvent = func(context.Context, leakguard.Event) { events.Add(1) }
	var stopped bool
	err := h.run(Options{Restart: true, Guard: guard, OnStart: func(g *leakguard.Guard) (func() error, error) {
		return func() error { stopped = g.Err() != nil; return nil }, nil
	}}, func(ctx context.Context) {
		if !h.hasMetrics() || h.checks["leakguard"](nil) != nil {
			t.Error("want metrics, and readiness")
		}
		leak(ctx)
	})

	if _, ok := errors.AsType[*leakguard.RestartError](err); !ok {
		t.Fatalf("Run = %v, want a restart", err)
	}
	if ready := h.checks["leakguard"](nil); ready == nil || !stopped || h.hasMetrics() {
		t.Errorf("afterwards: readiness %v, OnStart's stop saw the restart %t, metrics %t", ready, stopped, h.hasMetrics())
	}
	eventually(t, "the user's own callbacks", func() bool { return shutdowns.Load() == 1 && events.Load() > 0 })
	h.log.wantOnce(t, "without Events", "resources: [events]")
	h.log.wantOnce(t, "keeping evidence in", "emptyDir")
	if len(h.paths) > 0 || len(h.log.with("report page")) > 0 {
		t.Error("the report is served by default")
	}
}

func TestZeroOptionsNeverRestart(t *testing.T) {
	h := newHost(t)
	opts, leak := leaky(t)
	var guard *leakguard.Guard
	must(t, h.run(Options{Guard: opts, OnStart: func(g *leakguard.Guard) (func() error, error) {
		guard = g
		return nil, nil
	}}, func(ctx context.Context) {
		go leak(ctx)
		eventually(t, "a leak past its budget", func() bool {
			f, _ := guard.Status().Finding(leakguard.Goroutines)
			return ctx.Err() != nil || (f.Verdict == leakguard.Leak && *f.Value > *f.Limit)
		})
	}))
}

func TestEveryPartCanBeLeftOut(t *testing.T) {
	h := newHost(t)
	opts := Options{Restart: true, Without: append([]Part{"Event"}, parts...)}
	if o := newRun(h, opts).guardOptions(nil); o.Holders != nil || len(o.Censuses) > 0 {
		t.Errorf("the guard's options are %+v", o)
	}
	h.log.wantOnce(t, `Options.Without has \"Event\"`)
	if o := newRun(h, Options{}).guardOptions(nil); o.Holders == nil || len(o.Censuses) != 1 {
		t.Errorf("by default the guard's options are %+v", o)
	}
	t.Setenv("POD_UID", "") // which would take a request to find
	must(t, h.run(opts, func(context.Context) {
		if h.hasMetrics() || len(h.checks) > 0 {
			t.Error("there are metrics, or a readiness check")
		}
	}))
	if n, lines := h.requests.Load(), h.log.with(" add="); n > 0 || len(lines) > 0 {
		t.Errorf("%d requests, and the lines %q", n, lines)
	}
}

func TestSwitchedOffItAsksForNothing(t *testing.T) {
	h := newHost(t)
	t.Setenv("LEAKGUARD_DISABLE", "true")
	must(t, h.run(Options{Restart: true, Report: "/report"}, func(context.Context) {}))
	if n, lines := h.requests.Load(), h.log.with(" add="); n > 0 || len(lines) > 0 || len(h.paths) > 0 {
		t.Errorf("%d requests, the lines %q and the paths %v", n, lines, h.paths)
	}
}

func TestNothingKeepsTheManagerFromStarting(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for want, opts := range map[string]Options{
		"Options.Caution is 9":   {Guard: leakguard.Options{Caution: 9}},
		`Report is \"/{x\"`:      {Report: "/{x"},
		`Report is \"8082\"`:     {Report: "8082"},
		"address already in use": {Report: taken.Addr().String()},
		`Lease is \"ns/turn\"`:   {Restart: true, Lease: "ns/turn"},
		`Lease is \"My Turn\"`:   {Restart: true, Lease: "My Turn"},
		"no exporter":            {OnStart: func(*leakguard.Guard) (func() error, error) { return nil, errors.New("no exporter") }},
		"panicked: in OnStart":   {OnStart: func(*leakguard.Guard) (func() error, error) { panic("in OnStart") }},
	} {
		t.Run(want, func(t *testing.T) {
			h := newHost(t)
			must(t, h.run(opts, func(context.Context) {}))
			h.log.wantOnce(t, "running without", want)
		})
	}
	if Run(t.Context(), nil, Options{}) == nil {
		t.Error("no error for a nil manager")
	}
}

// failing is a manager that stops with an error of its own.
type failing struct {
	manager.Manager
	err error
}

func (f failing) Start(context.Context) error { return f.err }

func TestTheManagersErrorIsReturnedAsItIs(t *testing.T) {
	h, lost := newHost(t), errors.New("leader election lost")
	if err := Run(t.Context(), failing{h, lost}, Options{Restart: true, Registry: h.registry}); err != lost { //nolint:errorlint // callers may compare it too
		t.Errorf("Run = %#v, want the manager's own error", err)
	}
}

func TestReport(t *testing.T) {
	h := newHost(t)
	must(t, h.run(Options{Report: "/debug/leakguard"}, func(context.Context) {}))
	page := httptest.NewRecorder()
	h.paths["/debug/leakguard"].ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/debug/leakguard", nil))
	if page.Code != http.StatusOK {
		t.Errorf("on the metrics server: status %d", page.Code)
	}

	h = newHost(t)
	var body []byte
	must(t, h.run(Options{Report: "127.0.0.1:0"}, func(context.Context) {
		_, url, _ := strings.Cut(strings.Join(h.log.with("serving the report page"), ""), "url=")
		if resp, err := http.Get(strings.Fields(url + " none")[0] + "?format=json"); err == nil {
			defer resp.Body.Close()
			body, _ = io.ReadAll(resp.Body)
		}
	}))
	if !strings.Contains(string(body), `"findings"`) {
		t.Errorf("on a port: %q", body)
	}
}

func TestAReportPathThatIsTaken(t *testing.T) {
	for pattern, taken := range map[string]bool{"/debug/leakguard": true, "GET /debug/": true, "/debug/": false} {
		h := newHost(t)
		var err error
		h.Manager, err = manager.New(h.GetConfig(), manager.Options{Logger: h.GetLogger(), Metrics: metricsserver.Options{BindAddress: "127.0.0.1:0"}})
		must(t, err)
		must(t, h.run(Options{Report: "/debug/leakguard", OnStart: func(*leakguard.Guard) (func() error, error) {
			return nil, h.Manager.AddMetricsServerExtraHandler(pattern, http.NotFoundHandler())
		}}, func(context.Context) {
			server := managerField[metricsserver.Server](h, "metricsServer").(interface{ GetBindAddr() string })
			eventually(t, "the metrics server", func() bool { return server.GetBindAddr() != "" })
		}))
		if lines := h.log.with("running without the report page", "is taken"); (len(lines) == 1) != taken {
			t.Errorf("beside %q, the lines are %q", pattern, lines)
		}
	}
}

func TestOnlyTheLoopbackIsListenedOn(t *testing.T) {
	for address, want := range map[string]string{
		":1": "127.0.0.1:1", "localhost:1": "127.0.0.1:1", "127.0.0.2:1": "127.0.0.2:1", "[::1]:1": "[::1]:1",
		"0.0.0.0:1": "", "[::]:1": "", "192.0.2.1:1": "", "example.invalid:1": "", "1": "",
	} {
		if got, ok := loopback(address); ok != (want != "") || (ok && got != want) {
			t.Errorf("loopback(%q) = %q, %t; want %q", address, got, ok, want)
		}
	}
}

// stuck is a manager that ignores its context.
type stuck struct {
	manager.Manager
	release chan struct{}
}

func (s stuck) Start(context.Context) error {
	<-s.release
	return nil
}

func TestARestartOutlastsAManagerThatDoesNotStop(t *testing.T) {
	opts, leak := leaky(t)
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	opts.Logger, opts.Restart.Shutdown = new(logBuffer).logger(), stop
	guard, err := leakguard.Start(ctx, opts)
	must(t, err)
	leak(ctx)
	guard.Stop()

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		mgr, start := stuck{release: make(chan struct{})}, time.Now()
		defer close(mgr.release)
		err := (&run{mgr: mgr, guard: guard}).runManager(ctx)
		if _, ok := errors.AsType[*leakguard.RestartError](err); !ok || time.Since(start) != 45*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}
