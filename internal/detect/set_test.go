package detect

import (
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// restartOfQuietHeap returns the live heap at which a restart is asked for, or 0.
// The heap grows by 7 MiB a minute up to a level, and is collected every two minutes. Other memory gains late MiB in minute 40.
func restartOfQuietHeap(level, late float64) float64 {
	const mib, memoryLimit, heapLimit = 1 << 20, 300, 275
	var all []Series
	for _, r := range model.Builtin() {
		all = append(all, Series{Resource: r, Unit: r.Unit()})
	}
	set, collected := NewSet(all, Config{Caution: 1, Speedup: 1}, time.Unix(0, 0)), 0.0
	for t := 0; t < 3600; t += 10 {
		live := min(level, 30+7*float64(t)/60)
		o := Observation{Time: float64(t), Wall: time.Unix(int64(t), 0), Lead: 30 * time.Second}
		if t%120 == 0 {
			collected = live
		}
		heap := model.NewReading(collected*mib, heapLimit*mib)
		heap.Fresh, heap.BurstLimit = t%120 == 0, heapLimit/2*mib
		o.Readings[model.HeapIndex] = heap
		used := (live + 15 + late*float64(min(1, t/2400))) * mib
		o.Readings[model.MemoryIndex] = model.NewReading(used, memoryLimit*mib)
		o.Cycle = model.Cycle{Peak: used, Soonest: model.Forever.Seconds()}
		if live < level {
			o.Cycle.Soonest = (memoryLimit - 15 - live) / 7 * 60
		}
		if set.Observe(&o).States[model.HeapIndex].Result.Due() {
			return live
		}
	}
	return 0
}

func TestAQuietHeapIsRestartedOnlyWhenMeasuredToBeNear(t *testing.T) {
	for _, ownWork := range []float64{0, 4} {
		if at := restartOfQuietHeap(270, ownWork); at != 0 {
			t.Errorf("a cache that levels off at 95%% of the memory limit, beside %v MiB of the guard's, is restarted at %.0f MiB", ownWork, at)
		}
	}
	// It dies at 285 MiB, so it must leave with twice its 30 s in hand.
	if at := restartOfQuietHeap(1000, 0); at < 250 || at > 285-7 {
		t.Errorf("a leak is restarted at %.0f MiB", at)
	}
}

func TestALeakUnderTallBurstsLeavesBeforeTheOneThatWouldKillIt(t *testing.T) {
	const mib, fatal = 1 << 20, 530 // the minute of the first burst that passes the limit
	_, at := playLimits(model.MemoryIndex, fatal, func(minute float64, s *model.Sample) {
		used := 40 + minute/4
		if int(minute)%60/2 == 25 {
			used += 90
		}
		s.Readings[model.MemoryIndex] = model.NewReading(used*mib, 256*mib)
		s.Cycle = model.Cycle{Peak: used * mib, Soonest: model.Forever.Seconds()}
	})
	if at < fatal/2 || at > fatal-1 {
		t.Errorf("restarted in minute %.0f", at)
	}
}
