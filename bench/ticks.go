//go:build leakguard_bench && linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"text/tabwriter"
	"time"
)

// rounds interleave the contenders, so that a slow spell of the machine falls on all.
const rounds = 9

// A cost is that of one reading.
type cost struct{ micros, allocs float64 }

// A contender takes some readings, and returns what each cost.
type contender struct {
	name string
	run  func(t *testing.T) cost
}

func costOf(n int, readings func()) cost {
	mallocs, began := memStats().Mallocs, cpu()
	readings()
	spent := cpu() - began
	return cost{float64(spent) / float64(time.Microsecond) / float64(n), float64(memStats().Mallocs-mallocs) / float64(n)}
}

func repeated(n int, read func()) func(*testing.T) cost {
	return func(*testing.T) cost {
		return costOf(n, func() {
			for range n {
				read()
			}
		})
	}
}

// race returns each contender's mean cost.
func race(t *testing.T, contenders []contender) []cost {
	means := make([]cost, len(contenders))
	for range rounds {
		for i, c := range contenders {
			// Collections are left out: their cost is the host's heap, and
			// counting it would only count against those who allocate more.
			runtime.GC()
			percent := debug.SetGCPercent(-1)
			got := c.run(t)
			debug.SetGCPercent(percent)
			means[i].micros += got.micros / rounds
			means[i].allocs += got.allocs / rounds
		}
	}
	return means
}

func measureTicks(t *testing.T) {
	all := func() []contender {
		return []contender{guardTick(t), promCollectors(), holmesCollection(), bareReads(t)}
	}
	contenders := all()
	small := race(t, contenders)
	release := growLarge()
	large := race(t, all())
	release()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "one reading\tsmall process\tallocations\tlarge process\tallocations")
	for i, c := range contenders {
		fmt.Fprintf(table, "%s\t%.1f µs\t%.2f\t%.1f µs\t%.2f\n", c.name, small[i].micros, small[i].allocs, large[i].micros, large[i].allocs)
	}
	fmt.Fprintln(table, "\nthe guard's tick\tmeasured\tat most")
	for _, target := range []struct {
		name      string
		got, most float64
	}{
		{"over the collectors", small[0].micros / small[1].micros, 0.1},
		{"over holmes", small[0].micros / small[2].micros, 0.2},
		{"allocations", max(small[0].allocs, large[0].allocs), 2},
		{"large over small", large[0].micros / small[0].micros, 2},
	} {
		fmt.Fprintf(table, "%s\t%.3f\t%v\n", target.name, target.got, target.most)
		if target.got > target.most {
			t.Errorf("missed: %s", target.name)
		}
	}
	must(0, table.Flush())
}

// growLarge gives the process 10,000 descriptors, 100,000 goroutines and 1 GiB of heap.
func growLarge() (release func()) {
	var files []*os.File
	for range 10_000 {
		files = append(files, must(os.Open(os.DevNull)))
	}
	leave := make(chan struct{})
	for range 100_000 {
		go func() { <-leave }()
	}
	heap := make([][]byte, 1<<14)
	for i := range heap {
		heap[i] = make([]byte, 1<<16)
		for j := 0; j < len(heap[i]); j += os.Getpagesize() {
			heap[i][j] = 1
		}
	}
	return func() {
		close(leave)
		for _, f := range files {
			must(0, f.Close())
		}
		runtime.KeepAlive(heap)
	}
}
