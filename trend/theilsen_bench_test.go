package trend

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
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

// BenchmarkAgainstBruteForce compares, at 10,000 points, with listing every
// slope and sorting them, and with listing them and only selecting.
func BenchmarkAgainstBruteForce(b *testing.B) {
	x, y := draw("noisy", rand.New(rand.NewPCG(1, 1)), 10_000)
	start := time.Now()
	want, _ := new(Estimator).theilSen(x, y, 0.95, true)
	selecting := time.Since(start)

	start = time.Now()
	slopes, _ := everyPair(x, y)
	slices.Sort(slopes)
	sorting := time.Since(start)
	median := midpoint(slopes[(len(slopes)-1)/2], slopes[len(slopes)/2])
	runtime.GC()

	for b.Loop() {
		if got, err := TheilSen(x, y, 0.95); err != nil || got != want || got.Slope != median {
			b.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	each := float64(b.Elapsed()) / float64(b.N)
	b.ReportMetric(float64(sorting)/each, "x-list+sort")
	b.ReportMetric(float64(selecting)/each, "x-list+select")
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
