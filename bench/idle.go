//go:build leakguard_bench && linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/leakguard/go-leakguard/leakguard"
)

// settling covers the first ten minutes, in which the guard samples more often.
const settling = 11 * time.Minute

// interval is the guard's default.
const interval = 10 * time.Second

// measureIdle charges the guard with all that an otherwise idle process spends, the runtime's periodic
// collections included. Meanwhile another process is charged in the same way for reading client_golang's collectors.
func measureIdle(d time.Duration) {
	other, output := exec.Command(must(os.Executable()), "-gather", d.String()), new(strings.Builder)
	other.Stdout, other.Stderr = output, os.Stderr
	must(0, other.Start())

	dir := must(os.MkdirTemp("", "leakguard-bench-"))
	defer os.RemoveAll(dir)
	held := func() float64 {
		runtime.GC()
		runtime.GC() // pools are emptied in two
		s := memStats()
		return float64(s.HeapAlloc + s.StackInuse)
	}
	before, began := held(), cpu()
	guard := must(leakguard.Start(context.Background(), leakguard.Options{
		Dir:     dir,
		Logger:  slog.New(slog.DiscardHandler),
		Limits:  map[leakguard.Resource]float64{leakguard.Memory: 1 << 30},
		Restart: leakguard.RestartOptions{DryRun: true},
	}))
	defer guard.Stop()

	time.Sleep(settling)
	settled := cpu()
	fmt.Printf("first %v: %.4f%% of a core\n", settling, 100*float64(settled-began)/float64(settling))
	time.Sleep(d)
	spent := cpu() - settled
	fmt.Printf("next %v: %.4f%% of a core\n", d, 100*float64(spent)/float64(d))
	must(0, other.Wait())
	theirs, samples := must(time.ParseDuration(output.String())), d/interval
	fmt.Printf("for each sample: %v, against %v for the collectors: %.2f\n", spent/samples, theirs/samples, float64(spent)/float64(theirs))
	fmt.Printf("heap and stacks held: %.0f KiB\n", (held()-before)/1024)
}

// gatherFor prints the processor time of reading the collectors once in each interval, after the guard would have settled.
func gatherFor(d time.Duration) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	must(registry.Gather())
	time.Sleep(settling)
	began := cpu()
	for range d / interval {
		time.Sleep(interval)
		must(registry.Gather())
	}
	fmt.Print(cpu() - began)
}
