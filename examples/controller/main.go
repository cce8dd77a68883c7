// Command controller is a Kubernetes operator with leakguard in it. It runs a
// Job for each Widget, and its -leak flag switches on a bug for the guard to find.
//
// The files events.go, turns.go, census.go and otlp.go each stand alone, to be
// copied into your own controller.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
	"github.com/leakguard/go-leakguard/leakguard/otelguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	controllerName = "widget-controller"

	// exitAfter ends a restart whose shutdown hangs. It is more than the 30 s
	// that the manager gives its runnables.
	exitAfter = 45 * time.Second
)

func main() {
	f, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	klog.SetSlogLogger(slog.Default())

	if err := run(f); err != nil {
		slog.Error("exiting", "error", err)
		os.Exit(1)
	}
}

func run(f flags) error {
	ctx, stop := context.WithCancelCause(ctrl.SetupSignalHandler())
	defer stop(nil)
	flushTelemetry := startOTLP(ctx, controllerName, f.pod)
	defer flushTelemetry()

	mgr, cached, err := newManager(f)
	if err != nil {
		return err
	}
	widgets, err := addReconciler(ctx, mgr, f.scale(recheckPeriod), f.leak)
	if err != nil {
		return err
	}
	// This client has no cache. It shares the manager's connection, and so
	// still works when a leak has taken every descriptor.
	direct, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	events := &podEvents{client: direct, pod: f.pod}
	defer events.Flush()
	turn := &turns{
		client: direct,
		lease:  client.ObjectKey{Namespace: f.pod.Namespace, Name: controllerName + "-restart"},
		pod:    f.pod.Name,
		settle: f.scale(turnSettle),
	}

	guard, err := leakguard.Start(ctx, leakguard.Options{
		Dir:      f.dir,
		Speedup:  f.speedup,
		Limits:   f.budgets,
		OnEvent:  events.OnEvent,
		Gauges:   []leakguard.Gauge{{Name: "jobs", Read: widgets.runningJobs}},
		Censuses: []leakguard.Census{cached.Census(), promguard.NewCensus(metrics.Registry)},
		Restart:  leakguard.RestartOptions{Shutdown: stop, Permit: turn.Permit, ExitAfter: exitAfter, TerminationLog: f.terminationLog},
	})
	if err != nil {
		return err
	}
	defer guard.Stop()
	metrics.Registry.MustRegister(promguard.NewCollector(guard))

	unregister, err := otelguard.Register(guard)
	if err != nil {
		return err
	}
	defer func() { _ = unregister() }() // before the flush, as it may record the restart's span
	if err := errors.Join(mgr.Add(turn), addGuard(mgr, guard, f.reportAddress)); err != nil {
		return err
	}
	return errors.Join(mgr.Start(ctx), guard.Err()) // an error after a restart, so main exits non-zero
}

// addGuard ties the guard to the manager's election, readiness and servers.
func addGuard(mgr ctrl.Manager, guard *leakguard.Guard, reportAddress string) error {
	// A new leader fills its caches, which looks just like a leak. The manager
	// starts a plain Runnable on election.
	relearn := manager.RunnableFunc(func(context.Context) error {
		guard.Relearn()
		return nil
	})
	report := &http.Server{Addr: reportAddress, Handler: httpguard.Handler(guard), ReadHeaderTimeout: time.Minute}
	return errors.Join(
		mgr.Add(relearn),
		mgr.AddReadyzCheck("leakguard", httpguard.Readiness(guard)),
		mgr.Add(&manager.Server{Name: "leakguard", Server: report, ShutdownTimeout: new(time.Second)}),
	)
}

func newManager(f flags) (ctrl.Manager, *cacheCensus, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, nil, fmt.Errorf("find the cluster (outside one, set KUBECONFIG): %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), widgetv1.AddToScheme(scheme)); err != nil {
		return nil, nil, err
	}
	cached := &cacheCensus{scheme: scheme}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metricsserver.Options{BindAddress: f.metricsAddress},
		HealthProbeBindAddress: f.healthAddress,
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{f.pod.Namespace: {}},
			NewInformer:       cached.NewInformer,
		},

		LeaderElection:          true,
		LeaderElectionID:        controllerName + "-leader",
		LeaderElectionNamespace: f.pod.Namespace,
		// The standby need not wait for the Lease to expire. This is safe as
		// long as main does no leader's work after the manager has stopped.
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, nil, err
	}
	backend := newBackend(f.backend, f.scale(backendPeriod), f.leak)
	return mgr, cached, errors.Join(
		mgr.Add(backend),
		mgr.AddReadyzCheck("backend", backend.Ready),
		mgr.AddHealthzCheck("ping", healthz.Ping),
	)
}
