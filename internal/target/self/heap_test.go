// The race detector makes the runtime's pools drop what they are given, and so doubles what a profile allocates.

//go:build !race

package self

import (
	"runtime"
	"testing"
)

// branch allocates at 2^depth sites, each with a stack of its own.
//
//go:noinline
func branch(depth int, into *[][]byte) {
	if depth == 0 {
		*into = append(*into, make([]byte, 64))
		return
	}
	branch(depth-1, into)
	branch(depth-1, into)
}

func TestPriceOfTheHeapProfile(t *testing.T) {
	spends := func(t *testing.T) {
		price := heapProfiler{}.ProfilePrice()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := heapProfiler{}.Profile()
		runtime.ReadMemStats(&after)
		if err != nil {
			t.Fatal(err)
		}
		actual, estimate := float64(after.TotalAlloc-before.TotalAlloc), price.Heap
		t.Logf("allocated %.1f MiB, estimated %.1f MiB", actual/(1<<20), estimate/(1<<20))
		if actual > estimate || estimate > 2*actual {
			t.Error("want an estimate from once to twice what was allocated")
		}
	}
	t.Run("few sites", spends)
	t.Run("many sites", func(t *testing.T) {
		var kept [][]byte
		rate := runtime.MemProfileRate
		runtime.MemProfileRate = 1
		branch(11, &kept)
		runtime.MemProfileRate = rate
		runtime.GC()
		spends(t)
	})
}
