package sample

import (
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// collectorWindow is the span, in seconds before Speedup, over which collections are counted.
	collectorWindow = 60
	// squeezedShare: a heap goal below this share of what GOGC alone would give is GOMEMLIMIT's doing.
	squeezedShare = 0.9
)

// A collectorMeter measures the collector's cost. Under GOMEMLIMIT a leak shows there, and not in memory.
type collectorMeter struct {
	model.Collector
	window, began float64
	cycles        uint64
}

func (m *collectorMeter) read(t float64, rt *procstat.Runtime) model.Collector {
	m.GOGC, m.GOMEMLIMIT, m.Cycles = float64(rt.GOGC), float64(rt.GOMEMLIMIT), rt.GCCycles
	if t-m.began < m.window {
		return m.Collector
	}
	m.Squeezed = squeezed(rt)
	m.PerMinute = 60 * float64(rt.GCCycles-m.cycles) / (t - m.began)
	if !m.Squeezed || m.began == 0 {
		m.UnsqueezedPerMinute = m.PerMinute
	}
	m.began, m.cycles = t, rt.GCCycles
	return m.Collector
}

// squeezed reports whether GOMEMLIMIT, and not GOGC, sets the heap's goal.
func squeezed(rt *procstat.Runtime) bool {
	unlimited := float64(rt.LiveHeap) * (1 + float64(rt.GOGC)/100)
	return rt.GOMEMLIMIT > 0 && (rt.GOGC < 0 || float64(rt.HeapGoal) < squeezedShare*unlimited)
}
