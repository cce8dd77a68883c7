package watch

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/leakguard/go-leakguard/leakguard/httpguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
)

// Listen serves the latest life's page, and its metrics at /metrics, until stop is called.
func (w *Watcher) Listen(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	w.log(slog.LevelInfo, "listening", "address", listener.Addr().String())
	const patience = time.Minute
	server := &http.Server{Handler: &site{watcher: w}, ReadHeaderTimeout: patience, IdleTimeout: patience}
	go func() { _ = server.Serve(listener) }() // it retries what can be, and ends with stop
	return func() { _ = server.Close() }, nil
}

// A site keeps the handlers of one life, since the page's limits how often a dump is made.
type site struct {
	watcher *Watcher

	mu            sync.Mutex
	life          *Life
	page, metrics http.Handler
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.handler(r.URL.Path).ServeHTTP(w, r)
}

func (s *site) handler(path string) http.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	life := s.watcher.Latest()
	if life != s.life {
		registry := prometheus.NewRegistry()
		registry.MustRegister(promguard.NewCollector(life.Guard))
		// A compressor takes more memory than all the rest.
		s.life, s.page, s.metrics = life, httpguard.Handler(life.Guard), promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	}
	switch {
	case life == nil, path == "/metrics" && life.End.Load() != nil: // the last life's figures would pass for the present
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "waiting for the process", http.StatusServiceUnavailable)
		})
	case path == "/metrics":
		return s.metrics
	}
	return s.page
}
