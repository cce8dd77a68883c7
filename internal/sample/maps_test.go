package sample

import (
	"math/rand/v2"
	"testing"
)

// The live heap is that of a real process, in which the end of each step is seen only at the next periodic collection.
func TestAMapsStepsAreFoundThoughTheirEndsAreSeenLate(t *testing.T) {
	collections := []struct{ minute, live float64 }{
		{0.5, 6}, {1, 7}, {2, 10}, {3.4, 15}, {5.4, 16}, {6.9, 21}, {8.7, 26}, {10.7, 26}, {12.7, 28}, {13.7, 40}, {15.7, 46}, {17.7, 46},
		{19.8, 46}, {21.8, 46}, {23.9, 46}, {25.9, 54}, {27.4, 79}, {29.4, 86}, {31.5, 86}, {33.5, 86}, {35.5, 86}, {37.6, 86}, {39.6, 86},
	}
	r, missed := rand.New(rand.NewPCG(1, 1)), 0
	for range 200 {
		var f mapFinder
		for _, c := range collections {
			f.observe(60*(c.minute+0.3*(r.Float64()-0.5)), (c.live+r.Float64()-0.5)*mib, 128*mib)
		}
		if f.found.steps == 0 {
			missed++
		}
	}
	if missed > 0 {
		t.Errorf("missed in %d of 200 draws of noise", missed)
	}
}
