package blame

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/procstat"
)

// park starts n goroutines, each with a label of its own if labelled.
func park(b testing.TB, n int, labelled bool) {
	stop := make(chan struct{})
	var started, ended sync.WaitGroup
	started.Add(n)
	for i := range n {
		ended.Go(func() {
			if labelled {
				pprof.SetGoroutineLabels(pprof.WithLabels(b.Context(), pprof.Labels("id", fmt.Sprint(i))))
			}
			started.Done()
			<-stop
		})
	}
	started.Wait()
	b.Cleanup(func() { close(stop); ended.Wait() })
}

// reportPause adds the longest stop of the world, the collector's aside, until
// the returned function is called.
func reportPause(b *testing.B) func() {
	read := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	before := read()
	return func() {
		after, longest := read(), 0.0
		for i, n := range after.Counts {
			if n > before.Counts[i] {
				longest = after.Buckets[i+1]
			}
		}
		b.ReportMetric(longest*1000, "max-pause-ms")
	}
}

// loop runs a census as the investigator does, a second apart on its clock.
func loop(b *testing.B, census func(moment) error) {
	b.ReportAllocs()
	defer reportPause(b)()
	for i := 0.0; b.Loop(); i++ {
		if err := census(moment{time: i}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCensusOf100000Goroutines(b *testing.B) {
	for _, labelled := range []bool{false, true} {
		b.Run(fmt.Sprint("a label each=", labelled), func(b *testing.B) {
			park(b, 100_000, labelled)
			var c goroutineCensus
			m := code.NewMap(nil)
			loop(b, func(at moment) error { return c.take(b.Context(), at, m) })
		})
	}
}

func BenchmarkCensusOf10000Descriptors(b *testing.B) {
	p, err := procstat.Open()
	if err != nil {
		b.Skip(err)
	}
	defer p.Close()
	for range 10_000 {
		f, err := os.Open(os.DevNull)
		if err != nil {
			b.Fatal(err)
		}
		defer f.Close()
	}
	v := New(Config{Process: p})
	loop(b, func(at moment) error { return v.takeDescriptors(b.Context(), at) })
}

// allocateVia makes a stack of its own for each path.
//
//go:noinline
func allocateVia(path, depth int) *[64]byte {
	switch {
	case depth == 0:
		return new([64]byte)
	case path&1 == 0:
		return allocateVia(path>>1, depth-1)
	}
	return allocateVia(path>>1|1<<30, depth-1)
}

func BenchmarkCensusOf10000HeapSites(b *testing.B) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	kept, rate := make([]*[64]byte, 10_000), runtime.MemProfileRate
	runtime.MemProfileRate = 1
	for i := range kept {
		kept[i] = allocateVia(i, 14)
	}
	runtime.MemProfileRate = rate
	runtime.GC()
	m := code.NewMap(nil)
	for _, deep := range []bool{false, true} {
		b.Run(fmt.Sprint("whole stacks=", deep), func(b *testing.B) {
			c := heapCensus{deep: deep}
			loop(b, func(at moment) error {
				return c.take(b.Context(), at, m, procstat.Runtime{GCCycles: c.cycles + 1})
			})
		})
	}
	runtime.KeepAlive(kept)
}

// BenchmarkTraceOf100000Goroutines starts a trace, reads it once and stops it.
func BenchmarkTraceOf100000Goroutines(b *testing.B) {
	park(b, 100_000, false)
	m := code.NewMap(nil)
	loop(b, func(moment) error {
		var t tracer
		defer t.stop()
		if !t.start(b.Context(), m, 100_000) || !t.read(b.Context(), 100_000) {
			return fmt.Errorf("no trace: %s", t.note)
		}
		return nil
	})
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
				fetch(client, server.URL)
			}
		})
	}
	throughput := func(meanwhile func()) float64 {
		began, before := time.Now(), served.Load()
		meanwhile()
		return float64(served.Load()-before) / time.Since(began).Seconds()
	}

	m := code.NewMap(nil)
	var plain, traced, bytes float64
	for b.Loop() {
		plain += throughput(func() { time.Sleep(turn) })
		traced += throughput(func() {
			var t tracer
			defer t.stop()
			for on := t.start(ctx, m, 0); on && time.Since(t.started) < turn; on = t.read(ctx, 0) {
				time.Sleep(t.pause)
			}
			if t.readings == 0 {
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
