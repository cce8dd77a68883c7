package source

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// reportPause adds the longest stop of the world, the collector's aside, until
// the returned function is called.
func reportPause(b *testing.B) func() {
	read := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	before := read()
	return func() {
		after, longest := read(), 0.0
		for i, n := range after.Counts {
			if n > before.Counts[i] {
				longest = after.Buckets[i+1]
			}
		}
		b.ReportMetric(longest*1000, "max-pause-ms")
	}
}

// loop runs a census as the investigator does, a second apart on its clock.
func loop(b *testing.B, census func(Round) error) {
	b.ReportAllocs()
	defer reportPause(b)()
	for i := 0.0; b.Loop(); i++ {
		if err := census(Round{Time: i, Rises: map[model.Resource]Rise{model.Memory: {}}}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCensusOf10000Descriptors(b *testing.B) {
	p := self.Open(nil)
	if p.Process == nil {
		b.Skip(p.ProcessErr)
	}
	defer p.Close()
	for range 10_000 {
		f, err := os.Open(os.DevNull)
		if err != nil {
			b.Fatal(err)
		}
		defer f.Close()
	}
	c := descriptorSource{env: Env{Target: p}}
	loop(b, func(round Round) error { return c.take(b.Context(), round) })
}

// allocateVia makes a stack of its own for each path.
//
//go:noinline
func allocateVia(path, depth int) *[64]byte {
	switch {
	case depth == 0:
		return new([64]byte)
	case path&1 == 0:
		return allocateVia(path>>1, depth-1)
	}
	return allocateVia(path>>1|1<<30, depth-1)
}

func BenchmarkCensusOf10000HeapSites(b *testing.B) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	kept, rate := make([]*[64]byte, 10_000), runtime.MemProfileRate
	runtime.MemProfileRate = 1
	for i := range kept {
		kept[i] = allocateVia(i, 14)
	}
	runtime.MemProfileRate = rate
	runtime.GC()
	m := code.NewMap(self.Binary{}, nil)
	for _, deep := range []bool{false, true} {
		b.Run(fmt.Sprint("whole stacks=", deep), func(b *testing.B) {
			c := heapSource{env: Env{Target: self.WithoutKernel(nil), Code: m}, deep: deep}
			loop(b, func(round Round) error {
				round.Runtime.GCCycles = c.cycles + 1
				return c.take(b.Context(), round)
			})
		})
	}
	runtime.KeepAlive(kept)
}
