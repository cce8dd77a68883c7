package main_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"k8s.io/klog/v2"
)

// A controller on client-go alone starts the guard itself.
func Example_clientGo() {
	runController := func(ctx context.Context) error { <-ctx.Done(); return nil }
	run := func(ctx context.Context) error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		guard, err := leakguard.Start(ctx, leakguard.Options{
			Dir:     "/var/run/leakguard",
			Holders: heapguard.New(),
			Restart: leakguard.RestartOptions{Shutdown: stop, ExitAfter: time.Minute},
		})
		if err != nil {
			return err
		}
		defer guard.Stop()
		prometheus.MustRegister(promguard.NewCollector(guard))
		http.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
			if err := guard.Ready(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
		return errors.Join(runController(ctx), guard.Err()) // an error after a restart
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	log.Print(run(ctx))
}

// The guard logs through slog, and logr has the bridges.
func Example_logging() {
	logrLogger, zapLogger := logr.Discard(), zap.NewNop()

	viaLogr := slog.New(logr.ToSlogHandler(logrLogger))
	viaKlog := slog.New(logr.ToSlogHandler(klog.Background()))
	viaZap := slog.New(logr.ToSlogHandler(zapr.NewLogger(zapLogger)))

	for _, logger := range []*slog.Logger{viaLogr, viaKlog, viaZap} {
		if guard, err := leakguard.Start(context.Background(), leakguard.Options{Logger: logger}); err == nil {
			guard.Stop()
		}
	}
}
