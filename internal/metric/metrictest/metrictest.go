// Package metrictest is what the exporters' tests share.
package metrictest

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// Status returns a status that gives every metric a series.
func Status() leakguard.Status {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	return leakguard.Status{
		Time: now,
		Findings: []leakguard.Finding{{
			Resource: leakguard.Memory, Unit: leakguard.Bytes, Verdict: leakguard.Tight,
			Value: new(1000.0), Limit: new(1024.0), SuggestedLimit: new(2048.0), RatePerHour: new(36.0),
		}, {
			Resource: leakguard.FDs, Unit: leakguard.Count, Verdict: leakguard.Leak, Reason: "rose throughout",
			Value: new(412.0), Limit: new(1024.0), RatePerHour: new(720.0), LimitAt: now.Add(51 * time.Minute),
			Suspects: []leakguard.Suspect{{
				What: "TCP sockets to 127.0.0.1:8443", Growth: 371, Unit: leakguard.Count, Share: 0.9,
				Function: "main.checkWebhook", File: "main.go", Line: 88, Advice: "close the response body",
				Stack: []leakguard.Frame{{Function: "net/http.Get", File: "client.go", Line: 1}, {Function: "main.checkWebhook", File: "main.go", Line: 88}},
			}, {
				What: "files in /tmp/\xff", Growth: 9, Unit: leakguard.Count, Weak: true,
			}},
		}, {
			Resource: leakguard.PIDs, Unit: leakguard.Count, Verdict: leakguard.Unavailable,
		}, {
			Resource: "app:nodes \"é\"\\\n\xff", Unit: leakguard.Count, Verdict: leakguard.Tight,
			Value: new(0.0), SuggestedLimit: new(10.0),
		}},
		Restart: &leakguard.RestartDecision{State: leakguard.RestartPending, Resource: leakguard.FDs, Reason: "the limit is near", Time: now},
		Health: leakguard.Health{
			Samples: 360, Failures: 2, DroppedEvents: 3, Bundles: 4, RecentRestarts: 1, Blind: []leakguard.Resource{leakguard.PIDs},
		},
	}
}

// Leaking is the resource that rises in the guard of [StartLeaking].
const Leaking leakguard.Resource = "app:nodes"

// StartLeaking starts a real guard with a gauge that rises steadily toward its
// budget, and is called a leak within a second or two.
func StartLeaking(t *testing.T, onStart func(*leakguard.Guard)) *leakguard.Guard {
	t.Helper()
	const speedup, perHour, budget = 2000, 1000, 100_000
	ready := make(chan struct{})
	start := time.Now()
	guard, err := leakguard.Start(t.Context(), leakguard.Options{
		Speedup: speedup, DisableTrace: true, Logger: slog.New(slog.DiscardHandler),
		Limits: map[leakguard.Resource]float64{Leaking: budget},
		Gauges: []leakguard.Gauge{{Name: "nodes", Read: func(context.Context) (float64, error) {
			<-ready
			return 10 + time.Since(start).Hours()*speedup*perHour, nil
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(guard.Stop)
	defer close(ready)
	onStart(guard)
	return guard
}

// Eventually waits for ok.
func Eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw", what)
		}
	}
}

// ReadFile returns a file's text, with the line ends that it has in the repository.
func ReadFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Golden compares got with a file, which UPDATE_GOLDEN=1 rewrites.
func Golden(t *testing.T, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") == "1" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != ReadFile(t, path) {
		t.Errorf("the output differs from %s. Users depend on these names; after adding one, run with UPDATE_GOLDEN=1. Got:\n%s", path, got)
	}
}
