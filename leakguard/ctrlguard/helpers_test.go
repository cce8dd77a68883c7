package ctrlguard

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inPod returns a cluster whose pod has been found.
func inPod(c client.Client, pod string) *cluster {
	api := &cluster{client: c, log: slog.New(slog.DiscardHandler), discovered: make(chan struct{}), pod: corev1.ObjectReference{Namespace: "ns", Name: pod}}
	close(api.discovered)
	return api
}

// serve starts a stand-in for the API server. examples/controller/e2e uses the real one.
func serve(t *testing.T, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return &rest.Config{Host: server.URL}
}

type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

// with returns the lines that have all these words.
func (b *logBuffer) with(words ...string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.lines), func(line string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	})
}

func (b *logBuffer) wantOnce(t *testing.T, words ...string) {
	t.Helper()
	if n := len(b.with(words...)); n != 1 {
		t.Errorf("%d lines have %q, want 1:\n%s", n, words, strings.Join(b.with(), ""))
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
