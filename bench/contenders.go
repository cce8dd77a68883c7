//go:build leakguard_bench && linux

package main

import (
	"log/slog"
	"os"
	"path"
	"runtime/metrics"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sys/unix"
	"mosn.io/holmes"

	"github.com/leakguard/go-leakguard/leakguard"
)

// guardTick lives through 9 rounds of 30,000 ticks, which is a month at the default interval.
func guardTick(t *testing.T) contender {
	tick, stop, err := leakguard.BenchTicker(leakguard.Options{
		Dir:     t.TempDir(),
		Logger:  slog.New(slog.DiscardHandler),
		Limits:  map[leakguard.Resource]float64{leakguard.Memory: 16 << 30},
		Restart: leakguard.RestartOptions{DryRun: true},
	})
	must(0, err)
	t.Cleanup(func() { must(0, stop()) })
	return contender{"leakguard: sampling and detection", repeated(30_000, tick)}
}

func promCollectors() contender {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	return contender{"client_golang: process and Go collectors", repeated(300, func() { must(registry.Gather()) })}
}

// holmesCollection runs holmes's own loop, with no dump switched on.
func holmesCollection() contender {
	const n, interval = 500, 10 * time.Second
	return contender{"holmes: one collection", func(t *testing.T) (c cost) {
		h := must(holmes.New(holmes.WithCollectInterval(interval.String()), holmes.WithLogger(nil)))
		synctest.Test(t, func(*testing.T) {
			h.Start()
			time.Sleep(interval / 2)
			c = costOf(n, func() { time.Sleep(n * interval) })
			h.Stop()
			time.Sleep(interval)
		})
		return c
	}}
}

// bareReads are the least that a sampler needs, and are not even parsed.
func bareReads(t *testing.T) contender {
	open := func(name string) int {
		f := must(os.Open(name))
		t.Cleanup(func() { f.Close() })
		return int(f.Fd())
	}
	dir, usage := memoryCgroup()
	files := []int{open("/proc/self/statm"), open(path.Join(dir, usage)), open(path.Join(dir, "memory.stat"))}
	descriptors := open("/proc/self/fd")
	var samples []metrics.Sample
	for _, m := range metrics.All() {
		if strings.HasPrefix(m.Name, "/memory/classes/") && len(samples) < 11 || m.Name == "/sched/goroutines:goroutines" {
			samples = append(samples, metrics.Sample{Name: m.Name})
		}
	}
	buf, stat := make([]byte, 8<<10), new(unix.Stat_t)
	return contender{"bare reads", repeated(10_000, func() {
		metrics.Read(samples)
		for _, fd := range files {
			must(unix.Pread(fd, buf, 0))
		}
		must(0, unix.Fstat(descriptors, stat))
	})}
}

// memoryCgroup expects the usual mount points.
func memoryCgroup() (dir, usage string) {
	const root = "/sys/fs/cgroup"
	dir, usage = root, "memory.current"
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/cgroup")))) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); parts[1] {
		case "memory":
			dir = path.Join(root, "memory", parts[2])
			if _, err := os.Stat(dir); err != nil {
				dir = path.Join(root, "memory")
			}
			return dir, "memory.usage_in_bytes"
		case "":
			dir = path.Join(root, parts[2])
		}
	}
	return dir, usage
}
