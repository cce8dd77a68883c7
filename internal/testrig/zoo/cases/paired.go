package cases

import (
	"context"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
)

// These hosts are healthy, and each makes some of the guard's work costly. They
// are run with and without a guard, and their memory grows in line with -size.

func healthyHosts() []zoo.Case {
	return []zoo.Case{
		healthyHost("deep-goroutines", "thousands of goroutines wait at the bottom of deep stacks", deepGoroutines),
		healthyHost("many-series", "thousands of histograms are made at the start", manySeries),
		healthyHost("many-descriptors", "thousands of files are open", manyDescriptors),
		healthyHost("relisting", "a relist doubles the heap every five minutes", relisting),
		healthyHost("quiet-cache", "a cache fills in a straight line for half an hour, with hardly any garbage", quietCache),
		healthyHost("busy-server", "it handles about a thousand requests a second", busyServer),
		healthyHost("bursts", "it is idle, but for bursts of work among many goroutines", idleThenBusy),
	}
}

// A host is what the healthy hosts have in common.
type host struct {
	*zoo.Env
	cache    *objectCache
	registry *prometheus.Registry
}

// healthyHost gives the guard every reason to work: two censuses, a gauge, dumps,
// and a pool of files that fills slowly enough to be investigated and traced.
func healthyHost(name, about string, setup func(host)) zoo.Case {
	return zoo.Case{
		Name: name, About: "no leak: " + about, Serve: serveHTTP,
		Setup: func(e *zoo.Env) error {
			h := host{e, new(objectCache), prometheus.NewRegistry()}
			e.Census(promguard.NewCensus(h.registry))
			e.Census(leakguard.Census{Name: "cached objects", Take: h.cache.countByCopying})
			e.Gauge(leakguard.Gauge{Name: "workers", Read: func(context.Context) (float64, error) { return 4, nil }})
			e.Every(4*time.Minute, e.Dump)
			var pool []*os.File
			e.Every(6*time.Second, func(context.Context) (err error) {
				if len(pool) < 180 {
					pool = append(pool, nil)
					pool[len(pool)-1], err = os.Open(os.DevNull)
				}
				return err
			})
			setup(h)
			return nil
		},
	}
}

// countByCopying copies every object, as a List from a controller's cache does.
func (c *objectCache) countByCopying(context.Context) ([]leakguard.Tally, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var list [][]byte
	for _, object := range c.slots {
		list = append(list, slices.Clone(object))
	}
	return []leakguard.Tally{{Group: "objects", Amount: float64(len(list))}}, nil
}

// fill fills the cache to this many MiB for each unit of size. Its updates then make enough garbage to reach the heap's goal.
func (h host) fill(size float64) {
	h.Go(func(ctx context.Context) error {
		h.cache.resize(int(size * h.Size * miB))
		return h.Repeat(ctx, time.Second, func(context.Context) error {
			h.cache.update(int(8 * h.Size))
			return nil
		})
	})
}

func deepGoroutines(h host) {
	h.Go(func(context.Context) error {
		for range int(4000 * h.Size) {
			go waitAtDepth(40)
		}
		return nil
	})
	h.fill(16)
}

//go:noinline
func waitAtDepth(n int) int {
	if n == 0 {
		select {}
	}
	return waitAtDepth(n-1) + 1
}

func manySeries(h host) {
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "reconcile_seconds"}, []string{"name"})
	h.registry.MustRegister(latency)
	h.Go(func(ctx context.Context) error {
		// The guard first sees an empty registry, as it does before a controller's first list.
		if err := h.Sleep(ctx, 20*time.Second); err != nil {
			return err
		}
		for i := range int(15_000 * h.Size) {
			latency.WithLabelValues("object-" + strconv.Itoa(i)).Observe(1)
		}
		return nil
	})
	h.fill(8)
}

func manyDescriptors(h host) {
	h.Go(func(ctx context.Context) (err error) {
		files := make([]*os.File, int(10_000*h.Size))
		for i := 0; i < len(files) && err == nil; i++ {
			files[i], err = os.Open(os.DevNull)
		}
		if err == nil {
			<-ctx.Done()
		}
		runtime.KeepAlive(files)
		return err
	})
	h.fill(16)
}

func relisting(h host) {
	h.fill(12)
	h.Go(func(ctx context.Context) error {
		for h.Sleep(ctx, 5*time.Minute) == nil {
			size := int(12 * h.Size * miB)
			h.cache.resize(2 * size)
			// Decoding the list makes enough garbage to reach the higher goal, whenever the collector last ran.
			for range 6 * size / objectSize / 64 {
				h.cache.update(64)
				runtime.Gosched()
			}
			h.cache.resize(size)
		}
		return nil
	})
}

func quietCache(h host) {
	h.Garbage(16 * kiB)
	periodicCollections(h.Env)
	h.Every(time.Second, func(context.Context) error {
		h.cache.resize(int(h.Size * miB * (10 + 50*ramp(h.Age(), 0, 30*time.Minute))))
		return nil
	})
}

// periodicCollections speeds up the collection that the runtime makes after two minutes without one.
func periodicCollections(e *zoo.Env) {
	var stats debug.GCStats
	e.Every(5*time.Second, func(context.Context) error {
		debug.ReadGCStats(&stats)
		if time.Since(stats.LastGC) > e.Real(2*time.Minute) {
			runtime.GC()
		}
		return nil
	})
}

func busyServer(h host) {
	h.fill(24)
	for range 4 {
		h.Go(func(ctx context.Context) error {
			client := &http.Client{Transport: new(http.Transport)}
			for ctx.Err() == nil {
				if err := fetch(client, "http://"+h.Peer); err != nil {
					return err
				}
				time.Sleep(4 * time.Millisecond)
			}
			return nil
		})
	}
}

// idleThenBusy has its bursts in real time, since a trace is no faster under Speedup.
func idleThenBusy(h host) {
	h.fill(22)
	h.Go(func(ctx context.Context) error {
		// By now the pool has been seen to grow, and a trace has begun.
		if err := h.Sleep(ctx, 13*time.Minute); err != nil {
			return err
		}
		queue := make(chan struct{})
		var workers sync.WaitGroup
		for range 64 {
			workers.Go(func() {
				for range queue { //nolint:revive // Taking the item is the work.
				}
			})
		}
		for n, end := 0, time.Now().Add(time.Second); n%256 != 0 || time.Now().Before(end); n++ {
			queue <- struct{}{}
		}
		close(queue)
		workers.Wait()
		return nil
	})
}
