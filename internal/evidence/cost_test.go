// The race detector makes the runtime's pools drop what they are given, and so doubles what a profile allocates.

//go:build !race

package evidence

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

func TestCostsAreNotUnderestimated(t *testing.T) {
	spends := func(t *testing.T, take func(*budget) ([]byte, error)) {
		const room = 1 << 40
		b := budget{Room: Room{Bytes: room}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := take(&b)
		runtime.ReadMemStats(&after)
		check(t, err)
		actual, estimate := float64(after.TotalAlloc-before.TotalAlloc), room-b.Bytes
		t.Logf("allocated %.1f MiB, estimated %.1f MiB", actual/(1<<20), estimate/(1<<20))
		if actual > estimate {
			t.Error("the estimate is too low")
		}
	}
	t.Run("few sites", func(t *testing.T) { spends(t, (*budget).heapProfile) })
	for name, depth := range map[string]int{"shallow": 1, "10 frames": 10, "20 frames": 20, "60 frames": 60, "deeper than is recorded": 200} {
		t.Run(name, func(t *testing.T) {
			runtime.GC() // frees the stacks of the case before
			park(t, 10_000, depth)
			spends(t, (*budget).goroutineProfile)
		})
	}
	t.Run("many sites", func(t *testing.T) {
		var kept [][]byte
		rate := runtime.MemProfileRate
		runtime.MemProfileRate = 1
		branch(11, &kept)
		runtime.MemProfileRate = rate
		runtime.GC()
		spends(t, (*budget).heapProfile)
	})
}
