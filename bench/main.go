//go:build leakguard_bench && linux

// Bench measures what the guard costs its host, beside what controllers already
// pay for. Run it with "make bench". Costs are CPU time, so that other
// processes disturb them little.
package main

import (
	"flag"
	"log"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	testing.Init()
	idle := flag.Duration("idle", 0, "instead, measure a guard on a stable process for this long, in real time")
	serve := flag.Bool("http", false, "instead, measure a busy HTTP server with and without a guard")
	investigated := flag.Bool("investigated", false, "instead, measure a busy server whose leak is being investigated")
	role := flag.String("serve-as", "", "be one of the servers of -investigated")
	gather := flag.Duration("gather", 0, "be the process that -idle is compared with")
	flag.Parse()
	switch {
	case *gather > 0:
		gatherFor(*gather)
	case *role != "":
		serveAs(*role)
	case *investigated:
		measureInvestigated()
	case *idle > 0:
		measureIdle(*idle)
	case *serve:
		measureServer()
	default:
		// holmes can only be hurried on a fake clock, and that needs a testing.T.
		testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Ticks", F: measureTicks}}, nil, nil)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// cpu is the time that this process has run for, on all its threads.
func cpu() time.Duration {
	var t unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t))
	return time.Duration(t.Nano())
}

func memStats() (s runtime.MemStats) {
	runtime.ReadMemStats(&s)
	return s
}

// spread returns the least, the median and the greatest.
func spread(xs []float64) (low, median, high float64) {
	xs = slices.Sorted(slices.Values(xs))
	return xs[0], xs[len(xs)/2], xs[len(xs)-1]
}
