package trend

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

// BenchmarkEstimator goes round many inputs, so that the CPU cannot learn one's branches.
func BenchmarkEstimator(b *testing.B) {
	for _, n := range []int{16, 32, 64, listLimit, listLimit + 1} {
		r := rand.New(rand.NewPCG(1, 1))
		var x, y [256][]float64
		for i := range x {
			x[i], y[i] = draw("noisy", r, n)
		}
		var e Estimator
		b.Run(fmt.Sprint("TheilSen/", n), func(b *testing.B) {
			for i := uint8(0); b.Loop(); i++ {
				if _, err := e.TheilSen(x[i], y[i], 0.95); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("MannKendall/", n), func(b *testing.B) {
			for i := uint8(0); b.Loop(); i++ {
				if _, err := e.MannKendall(x[i], y[i]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkAgainstBruteForce gives brute force its best form, which lists the
// slopes and selects among them without sorting.
func BenchmarkAgainstBruteForce(b *testing.B) {
	x, y := draw("noisy", rand.New(rand.NewPCG(1, 1)), 10_000)
	var e Estimator
	start := time.Now()
	want, _ := e.theilSen(x, y, 0.95, true)
	brute := time.Since(start)
	for b.Loop() {
		if got, err := TheilSen(x, y, 0.95); err != nil || got != want {
			b.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	b.ReportMetric(float64(brute)*float64(b.N)/float64(b.Elapsed()), "times-faster")
}

// BenchmarkMillionPoints reports all that a call allocates, which bounds its peak.
func BenchmarkMillionPoints(b *testing.B) {
	for _, shape := range []string{"noisy", "tied y", "rounded line"} {
		b.Run(shape, func(b *testing.B) {
			x, y := draw(shape, rand.New(rand.NewPCG(1, 1)), 1_000_000)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				if _, err := TheilSen(x, y, 0.95); err != nil {
					b.Fatal(err)
				}
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1e6/float64(b.N), "MB")
		})
	}
}
