// Command controller is a Kubernetes operator with leakguard in it. It runs a
// Job for each Widget, and its -leak flag switches on a bug for the guard to find.
//
// Use a throwaway cluster, since it runs against the current one:
//
//	kubectl apply -f manifests/crd.yaml
//	go run . -leak=probe -speedup=100 -budget=fds=700
//
// To run it as a Deployment, build the Dockerfile, set the image, and apply all of manifests/.
//
// The leaks, and what the guard makes of them:
//
//   - probe: fds and goroutines leak. It names the peer and the line, and restarts.
//   - metric: the heap leaks. It names the metric and its label.
//   - cache: the heap leaks. It names the informer's Jobs, and refuses to restart.
//   - map: the heap leaks. It names main.reconciler.announced, and restarts.
//   - mixture: goroutines and the heap leak. It names main.warnIfSlow and the metric, and restarts.
//   - runaway: the gauge app:jobs leaks, which is no cause for a restart.
//
// metric, map and mixture need Widgets that come and go under new names, and cache needs Widgets
// whose spec keeps changing. runaway needs one Widget. Its Jobs are suspended, so they start no
// pods, but they pile up until the Widget is deleted.
//
// "make e2e" runs all six against a real API server. With its tools on the PATH, this runs each
// leak that takes memory under several budgets:
//
//	LEAKGUARD_E2E_FULL=1 go test -tags e2e -timeout 2h -v -run 'UnderABudget|InRealTime' ./e2e
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	widgetv1 "github.com/leakguard/go-leakguard/examples/controller/api/v1"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/ctrlguard"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const controllerName = "widget-controller"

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
	ctx := ctrl.SetupSignalHandler()
	mgr, err := newManager(f)
	if err != nil {
		return err
	}
	widgets, err := addReconciler(ctx, mgr, f.scale(recheckPeriod), f.leak)
	if err != nil {
		return err
	}
	return ctrlguard.Run(ctx, mgr, ctrlguard.Options{
		Restart: true,
		Report:  f.reportAddress,
		Lease:   controllerName + "-restart",
		OnStart: exportTelemetry,
		Guard: leakguard.Options{
			Dir:     f.dir,
			Speedup: f.speedup,
			Limits:  f.budgets,
			Gauges:  []leakguard.Gauge{{Name: "jobs", Read: widgets.runningJobs}},
			Restart: leakguard.RestartOptions{TerminationLog: f.terminationLog},
		},
	})
}

func newManager(f flags) (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("find the cluster (outside one, set KUBECONFIG): %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), widgetv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metricsserver.Options{BindAddress: f.metricsAddress},
		HealthProbeBindAddress: f.healthAddress,
		Cache:                  cache.Options{DefaultNamespaces: map[string]cache.Config{f.namespace: {}}},
		NewCache:               ctrlguard.CountObjects(cache.New),

		LeaderElection:          true,
		LeaderElectionID:        controllerName + "-leader",
		LeaderElectionNamespace: f.namespace,
		// The standby need not wait for the Lease to expire. This is safe as
		// long as main does no leader's work after the manager has stopped.
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, err
	}
	backend := newBackend(f.backend, f.scale(backendPeriod), f.leak)
	return mgr, errors.Join(
		mgr.Add(backend),
		mgr.AddReadyzCheck("backend", backend.Ready),
		mgr.AddHealthzCheck("ping", healthz.Ping),
	)
}
