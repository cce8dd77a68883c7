package sample

import "testing"

func TestMemoryThatGoesUpAndDownHasNoPace(t *testing.T) {
	for name, c := range map[string]struct {
		newestFirst [4]float64
		want        float64
	}{
		"steady growth":          {[4]float64{90, 80, 70, 60}, 1},
		"growth with a fall":     {[4]float64{70, 80, 70, 60}, 0.5},
		"one step":               {[4]float64{90, 90, 60, 60}, 0},
		"huge pages of the heap": {[4]float64{74, 60, 74, 60}, 0},
	} {
		m := cycleMeter{speedup: 1}
		for i, outside := range c.newestFirst {
			m.recent[i] = pace{at: float64(100 - paceWindow*i), outside: outside}
		}
		if got := m.outsidePace(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
