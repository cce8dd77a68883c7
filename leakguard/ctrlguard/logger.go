package ctrlguard

import (
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
)

// guardLogger returns the manager's logger for the guard, without zap's stack traces.
// They would show the guard's own goroutine, and be taken for the place of the leak.
func guardLogger(logger logr.Logger) *slog.Logger {
	logger = logger.WithName("leakguard") // which also gets past controller-runtime's delegating sink
	if sink, ok := logger.GetSink().(zapr.Underlier); ok {
		logger = zapr.NewLogger(sink.GetUnderlying().WithOptions(zap.AddStacktrace(zap.FatalLevel))).V(logger.GetV())
	}
	return slog.New(logr.ToSlogHandler(logger))
}
