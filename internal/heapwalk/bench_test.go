//go:build linux

package heapwalk

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
	"time"
)

func processorTime(b *testing.B, f func()) time.Duration {
	read := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := read()
	f()
	return read() - before
}

// BenchmarkWalk reports a walk's processor time over a collection's, the memory that it touches and allocates, and
// its price over that. A later walk is priced by the one before it, and the first only by the size of the program.
func BenchmarkWalk(b *testing.B) {
	skipIfUnsupported(b)
	for _, mib := range []int{100, 1024, 4096} { // rising, since the address space of a larger heap stays
		for _, shape := range slices.Concat(heapShapes, hugeShapes[1:]) {
			b.Run(fmt.Sprintf("%s/%dMiB", shape.name, mib), func(b *testing.B) {
				if mib > 100 && (!full() || (mib > 1024 && shape.name != "pods")) {
					b.Skip("a large heap; LEAKGUARD_E2E_FULL=1 runs some")
				}
				restore := debug.SetGCPercent(-1)
				defer debug.SetGCPercent(restore)
				data, stop := shape.build(mib << 20)
				defer stop()
				debug.FreeOSMemory()
				finder := New(Config{Duty: 1})
				heap, _, other := finder.Cost()
				firstAllocated := allocatedBy(func() { mustWalk(b, finder) })
				firstPrice := (heap + other) / float64(finder.touched+firstAllocated)
				live := float64(readMetric("/gc/heap/live:bytes") + readMetric("/memory/classes/heap/stacks:bytes"))
				heap, _, other = finder.Cost()

				var walking, collecting time.Duration
				var allocated uint64
				for b.Loop() {
					collecting += processorTime(b, runtime.GC)
					allocated = max(allocated, allocatedBy(func() { walking += processorTime(b, func() { mustWalk(b, finder) }) }))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(walking.Milliseconds())/float64(b.N), "walk-ms")
				b.ReportMetric(float64(walking)/float64(collecting), "walk/GC")
				b.ReportMetric(float64(finder.touched+allocated)/(1<<20), "MiB")
				b.ReportMetric((heap+other)/float64(finder.touched+allocated), "price/memory")
				b.ReportMetric(firstPrice, "first-price/memory")
				b.ReportMetric(100*float64(finder.last.bytes)/live, "%reached")
				runtime.KeepAlive(data)
			})
		}
	}
}
