// Package cases holds the zoo's programs that need no heavy module. Each leak
// has a file of its own, and in it an innocent neighbour that is bigger or ten
// times as busy.
package cases

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	kiB = 1 << 10
	miB = 1 << 20

	// lightGarbage, a second, collects a heap of a few MiB about once a minute.
	lightGarbage = 64 * kiB
	// heavyGarbage does so for one of 32 MiB.
	heavyGarbage = 512 * kiB
)

// All returns every case that this system can run.
func All() []zoo.Case {
	return slices.Concat([]zoo.Case{
		probe(), metricLabel(), transport(), blockedSend(), lostCancel(), unprunedMap(),
		keptFiles(), lockedThreads(), underMemoryLimit(),

		relist(), startupPeak(), standby(), connectionPool(), churningCache(), droppedFiles(),
		busy(), plateau(),

		heapLeak(), lateHeapLeak(), quietHeapLeak(), goroutineLeak(), startupSpike(),
	}, containers(), healthyHosts(), linuxCases())
}

func memoryBudget(bytes float64) map[leakguard.Resource]float64 {
	return map[leakguard.Resource]float64{leakguard.Memory: bytes}
}

// serveHTTP answers every request with a small document.
func serveHTTP(listener net.Listener) error {
	server := http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if delay, err := time.ParseDuration(r.FormValue("delay")); err == nil {
				time.Sleep(delay)
			}
			fmt.Fprintln(w, `{"status":"ok"}`)
		}),
	}
	return server.Serve(listener)
}

// fetch makes a request as it should be made.
//
//zoo:innocent
func fetch(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// An objectCache has a fixed number of slots, like an informer's in a cluster of steady size.
type objectCache struct {
	mu    sync.Mutex
	slots [][]byte
}

const objectSize = 8 * kiB

// resize lists or evicts objects until the cache holds about this many bytes.
//
//zoo:innocent
func (c *objectCache) resize(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := bytes / objectSize
	for len(c.slots) < n {
		c.slots = append(c.slots, zoo.Touch(make([]byte, objectSize)))
	}
	clear(c.slots[n:])
	c.slots = c.slots[:n]
}

// update replaces n objects by newer versions. In a heap profile this line grows
// for as long as first versions remain, although the cache does not.
//
//zoo:innocent
func (c *objectCache) update(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range min(n, len(c.slots)) {
		c.slots[rand.N(len(c.slots))] = zoo.Touch(make([]byte, objectSize))
	}
}

// steadyCache adds a cache that fills at the start, and then has some updates each second.
func steadyCache(e *zoo.Env, bytes, updates int) *objectCache {
	cache := new(objectCache)
	e.Go(func(ctx context.Context) error {
		cache.resize(bytes)
		return e.Repeat(ctx, time.Second, func(context.Context) error {
			cache.update(updates)
			return nil
		})
	})
	return cache
}
