package blame

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// park starts n goroutines.
func park(b testing.TB, n int) {
	stop := make(chan struct{})
	var started, ended sync.WaitGroup
	started.Add(n)
	for range n {
		ended.Go(func() {
			started.Done()
			<-stop
		})
	}
	started.Wait()
	b.Cleanup(func() { close(stop); ended.Wait() })
}

// BenchmarkTraceOf100000Goroutines starts a trace, reads it once and stops it.
func BenchmarkTraceOf100000Goroutines(b *testing.B) {
	park(b, 100_000)
	b.ReportAllocs()
	for b.Loop() {
		t := tracer{Tracer: self.WithoutKernel(nil).Tracer, attribution: source.NewAttribution(code.NewMap(self.Binary{}, nil))}
		if !t.start(b.Context(), 100_000) || !t.read(b.Context(), 100_000) {
			b.Fatalf("no trace: %s", t.note)
		}
		t.stop()
	}
}

// BenchmarkBusyHostWhileTracing keeps every core busy with HTTP requests, with
// and without a trace in turn. The cost of reading the trace is included.
func BenchmarkBusyHostWhileTracing(b *testing.B) {
	const turn = time.Second
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	defer server.Close()
	client, callers := server.Client(), 4*runtime.GOMAXPROCS(0)
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = callers
	var served atomic.Int64
	var work sync.WaitGroup
	defer work.Wait()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	for range callers {
		work.Go(func() {
			for ; ctx.Err() == nil; served.Add(1) {
				if resp, err := client.Get(server.URL); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}
		})
	}
	throughput := func(meanwhile func()) float64 {
		began, before := time.Now(), served.Load()
		meanwhile()
		return float64(served.Load()-before) / time.Since(began).Seconds()
	}

	var plain, traced, bytes float64
	for b.Loop() {
		plain += throughput(func() { time.Sleep(turn) })
		traced += throughput(func() {
			t := tracer{Tracer: self.WithoutKernel(nil).Tracer, attribution: source.NewAttribution(code.NewMap(self.Binary{}, nil))}
			defer t.stop()
			for on := t.start(ctx, 0); on && time.Since(t.started) < turn; on = t.read(ctx, 0) {
				time.Sleep(t.pause)
			}
			if t.attribution.Readings() == 0 {
				b.Fatalf("no trace: %s", t.note)
			}
			bytes += float64(t.bytes) / time.Since(t.started).Seconds()
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(plain/float64(b.N), "requests/s")
	b.ReportMetric(100*(1-traced/plain), "%-slower")
	b.ReportMetric(bytes/float64(b.N)/1e6, "trace-MB/s")
}
