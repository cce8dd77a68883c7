package detect_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
)

// BenchmarkSample measures Observe and Result at the default interval, averaged over lives of a day.
func BenchmarkSample(b *testing.B) {
	for _, c := range []struct {
		name  string
		level func(t float64) float64
	}{
		{"flat", func(float64) float64 { return 0.4 }},
		{"daily-load", func(t float64) float64 { return 0.4 + 0.1*math.Sin(2*math.Pi*t/day) }},
		{"leak", func(t float64) float64 { return 0.2 + 0.7*t/day }},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, values := rand.New(rand.NewPCG(1, 1)), make([]float64, day/10)
			for i := range values {
				values[i] = gib * c.level(10*float64(i)) * (1 - 0.15*r.Float64())
			}
			b.ReportAllocs()
			var d *detect.Detector
			for i := 0; b.Loop(); i = (i + 1) % len(values) {
				if i == 0 {
					d = detect.New(detect.Config{Bytes: true})
				}
				d.Observe(10*float64(i), values[i], gib)
				d.Result()
			}
		})
	}
}
