// The race detector makes the runtime's pools drop what they are given, and so doubles what a profile allocates.

//go:build !race

package self_test

import (
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/internal/testrig/parked"
)

func allocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestPrices(t *testing.T) {
	const n = 10_000
	for name, start := range map[string]func(testing.TB){
		"shallow":                 func(t testing.TB) { parked.Goroutines(t, n, 1) },
		"10 frames":               func(t testing.TB) { parked.Goroutines(t, n, 10) },
		"60 frames":               func(t testing.TB) { parked.Goroutines(t, n, 60) },
		"deeper than is recorded": func(t testing.TB) { parked.Goroutines(t, n, 200) },
		"a label each":            func(t testing.TB) { withLabels(t, n) },
	} {
		t.Run(name, func(t *testing.T) {
			runtime.GC() // frees the stacks of the case before
			start(t)
			counter := self.NewGoroutineProfiler(nil)
			first := counter.Price()
			took := allocatedBy(func() { take(t, counter) })
			next := counter.Price()
			t.Logf("allocated %.0f KiB; priced at %.0f before, at worst %.0f, and at %.0f after",
				took/1024, (first.Heap+first.Garbage)/1024, (first.WorstHeap+first.WorstGarbage)/1024, (next.Heap+next.Garbage)/1024)
			if price := next.Heap + next.Garbage; took > first.WorstHeap+first.WorstGarbage || took > price || price > 2*took {
				t.Error("want no more than the worst, and then a price from once to twice what was allocated")
			}
		})
	}
}

func TestReadingTheRuntimeTakesNoMemoryForEachGoroutine(t *testing.T) {
	counter := fromRuntime(t)
	take(t, counter)
	parked.Goroutines(t, 20_000, 10)
	price := counter.Price()
	if took := allocatedBy(func() { take(t, counter) }); took > price.Heap || price.Heap > 256<<10 {
		t.Errorf("it allocated %.0f bytes, and was priced at %.0f", took, price.Heap)
	}
}

func BenchmarkCensusOfGoroutines(b *testing.B) {
	for _, c := range []struct {
		name    string
		start   func(testing.TB)
		counter func(testing.TB) target.GoroutineProfiler
	}{
		{"100,000 from the profile", func(b testing.TB) { parked.Goroutines(b, 100_000, 1) }, nil},
		{"100,000 from the profile, a label each", func(b testing.TB) { withLabels(b, 100_000) }, nil},
		{"500,000 from the runtime", func(b testing.TB) { parked.Goroutines(b, 500_000, 1) }, fromRuntime},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.start(b)
			counter := self.NewGoroutineProfiler(nil)
			if c.counter != nil {
				counter = c.counter(b)
			}
			first := allocatedBy(func() { take(b, counter) })
			b.ReportAllocs()
			for b.Loop() {
				take(b, counter)
			}
			price := counter.Price()
			b.ReportMetric(first, "first-B")
			b.ReportMetric(price.Heap+price.Garbage, "price-B")
		})
	}
}
