// Quickstart plays a leak from the field: a health check that never closes the
// response body, 500 times an hour. Speedup makes an hour pass in 12 seconds.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const speedup = 300

func checkWebhook(url string) error {
	resp, err := http.Get(url) //nolint:bodyclose // this is the leak
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("webhook: %s", resp.Status)
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok")
	}))
	defer webhook.Close()
	dir, err := os.MkdirTemp("", "leakguard-")
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	events := make(chan leakguard.Event)
	guard, err := leakguard.Start(ctx, leakguard.Options{
		Dir:     dir,
		Speedup: speedup,
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
		OnEvent: func(ctx context.Context, e leakguard.Event) {
			select {
			case events <- e:
			case <-ctx.Done():
			}
		},
	})
	if err != nil {
		return err
	}
	defer guard.Stop()

	watched := leakguard.FDs
	if f, _ := guard.Status().Finding(watched); f.Verdict == leakguard.Unavailable {
		watched = leakguard.Goroutines // off Linux
	}
	var leak *leakguard.Finding
	fmt.Printf("Checking a webhook 500 times an hour, at %d times real speed...\n", speedup)
	for probes := time.Tick(time.Hour / 500 / speedup); ; {
		select {
		case <-probes:
			if err := checkWebhook(webhook.URL); err != nil {
				return err
			}
		case e := <-events:
			if e.Finding.Resource == watched && e.Finding.Verdict == leakguard.Leak {
				leak = &e.Finding
			}
			if bundle := guard.Status().Bundle; leak != nil && len(leak.Suspects) > 0 && bundle != "" {
				show(leak, bundle)
				return nil
			}
		case <-ctx.Done():
			return fmt.Errorf("no leak was found:\n%s", guard.Status().Markdown())
		}
	}
}

func show(f *leakguard.Finding, bundle string) {
	fmt.Printf("\n%s: %s\n  %s\n", f.Resource, f.Verdict, f.Reason)
	s := f.Suspects[0]
	fmt.Printf("  suspect: %s\n  at:      %s, %s:%d\n  advice:  %s\n", s.What, s.Function, filepath.Base(s.File), s.Line, s.Advice)
	fmt.Printf("  profile: %s\n", filepath.Join(bundle, "heap.pprof"))
}
