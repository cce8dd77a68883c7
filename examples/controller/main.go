// Command controller is a Kubernetes operator with leakguard in it. It runs a
// Job for each Widget, and its -leak flag switches on a bug for the guard to find.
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
