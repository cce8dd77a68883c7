// Command manager is a project in kubebuilder's layout that has a leak, and no guard until a test adds one.
package main

import (
	"context"
	"flag"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	metricsAddr := flag.String("metrics-bind-address", "0", "where to serve metrics")
	probeAddr := flag.String("health-probe-bind-address", "0", "where to serve the probes")
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseDevMode(true)))

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:                metricsserver.Options{BindAddress: *metricsAddr},
		HealthProbeBindAddress: *probeAddr,
	})
	exitOn(err)
	exitOn(ctrl.NewControllerManagedBy(mgr).For(&corev1.ServiceAccount{}).Complete(reconcile.Func(reconcileAccount)))
	exitOn(mgr.AddHealthzCheck("healthz", healthz.Ping))
	exitOn(mgr.AddReadyzCheck("readyz", healthz.Ping))
	go leak()

	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		exitOn(err)
	}
}

func reconcileAccount(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	ctrl.LoggerFrom(ctx).Info("reconciled")
	return ctrl.Result{}, nil
}

// leak makes up for lost time, so that a stall of the machine does not pass for a leak that slows.
func leak() {
	const period = 20 * time.Millisecond
	for next := time.Now(); ; next = next.Add(period) {
		time.Sleep(time.Until(next))
		go func() { select {} }()
	}
}

func exitOn(err error) {
	if err != nil {
		ctrl.Log.Error(err, "problem running manager")
		os.Exit(1)
	}
}
