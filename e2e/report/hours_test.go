//go:build e2e

package report

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
)

// These tests run a real guard for hours of synctest's time, and then look at the pages that it served.

func startGuard(t *testing.T, opts leakguard.Options) *leakguard.Guard {
	opts.Logger, opts.DisableTrace = slog.New(slog.DiscardHandler), true
	guard, err := leakguard.Start(t.Context(), opts)
	check(t, err)
	t.Cleanup(guard.Stop)
	return guard
}

// pageWhen calls step every 10 seconds until the guard's status is as wanted, and returns its page.
func pageWhen(t *testing.T, guard *leakguard.Guard, step func(), done func(leakguard.Status) bool) string {
	t.Helper()
	for deadline := time.Now().Add(6 * time.Hour); !done(guard.Status()); synctest.Wait() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting:\n%s", guard.Status().Markdown())
		}
		step()
		time.Sleep(10 * time.Second)
	}
	w := httptest.NewRecorder()
	httpguard.Handler(guard).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Body.String()
}

func restartIs(state leakguard.RestartState) func(leakguard.Status) bool {
	return func(s leakguard.Status) bool { return s.Restart != nil && s.Restart.State == state }
}

func TestPendingRestart(t *testing.T) {
	var page string
	synctest.Test(t, func(t *testing.T) {
		guard := startGuard(t, leakguard.Options{
			Limits:  map[leakguard.Resource]float64{leakguard.Goroutines: float64(runtime.NumGoroutine() + 500)},
			Restart: leakguard.RestartOptions{Shutdown: func(error) {}, Permit: func(context.Context) error { return errors.New("not yet") }},
		})
		page = pageWhen(t, guard, func() { go func() { <-t.Context().Done() }() }, restartIs(leakguard.RestartPending))
	})
	b := useBrowser(t)
	b.open(t, serve(t, page))
	inspect(t, b, "leaking", "until goroutines reach their limit", "The guard will restart it before the limit")
	wantText(t, b, ".brief + .notice.warn", "A restart is pending.", "It begins by 2000-01-01", "goroutines: leak at")
	wantInView(t, b, ".brief + .notice")
}

func TestGaugesOverHours(t *testing.T) {
	var growing, refused string
	dir, copied := t.TempDir(), filepath.Join(t.TempDir(), "evidence")
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		gauge := func(name string, from time.Duration) leakguard.Gauge {
			return leakguard.Gauge{Name: name, Read: func(context.Context) (float64, error) { return 100 + 10*max(0, time.Since(began)-from).Minutes(), nil }}
		}
		// Nodes have no limit. Queues reach theirs 3h in.
		guard := startGuard(t, leakguard.Options{
			Dir: dir, Gauges: []leakguard.Gauge{gauge("nodes", 0), gauge("queues", time.Hour)},
			Limits: map[leakguard.Resource]float64{"app:queues": 1300}, Restart: leakguard.RestartOptions{Shutdown: func(error) {}},
		})
		growing = pageWhen(t, guard, func() {}, func(s leakguard.Status) bool {
			nodes, _ := s.Finding("app:nodes")
			queues, _ := s.Finding("app:queues")
			return nodes.Verdict == leakguard.Leak && queues.Verdict == leakguard.Growing && !queues.LimitAt.IsZero()
		})
		time.Sleep(time.Until(began.Add(2 * time.Hour)))
		_, err := guard.Dump(t.Context())
		check(t, err)
		time.Sleep(27 * time.Minute)
		synctest.Wait()
		check(t, os.CopyFS(copied, os.DirFS(dir)))
		refused = pageWhen(t, guard, func() {}, restartIs(leakguard.RestartRefused))
	})

	b := useBrowser(t)
	t.Run("no-limit", func(t *testing.T) {
		b.open(t, serve(t, growing))
		inspect(t, b, "app:nodes", "leaking", "Time left About", "until app:queues reaches its limit of 1300")
	})
	t.Run("newer-record", func(t *testing.T) {
		// The bundle has an hour left, and the record 33 to 38 minutes.
		b.open(t, pageOf(t, "report", copied))
		inspect(t, b, "Time left About 3", "m until app:queues")
		wantText(t, b, "#verdicts", "this is the flight record; the profiles are in bundle-")
	})
	t.Run("refused-restart", func(t *testing.T) {
		b.open(t, serve(t, refused))
		inspect(t, b, "app:queues", "The guard will not restart it")
		wantText(t, b, ".brief + .notice.alarm", "A restart was refused.", "the application's own gauge")
		wantInView(t, b, ".brief + .notice")
	})
}
