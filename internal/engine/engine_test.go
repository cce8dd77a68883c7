package engine

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/restart"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// The engine's behaviour is tested through the public API, in package leakguard.

func TestQuietTickAllocatesOnceAndStopsNothing(t *testing.T) {
	e := assemble(t.Context(), Config{Target: self.Open(nil), Interval: time.Second, Speedup: 1, Dir: "unused", Restart: restart.Options{DryRun: true}})
	defer e.config.Target.Close()
	defer e.endLoop()
	tick := func() {
		e.tick(time.Now(), 0)
	}
	if n := testing.AllocsPerRun(200, tick); n > 1 {
		t.Errorf("%v allocations", n)
	}

	pauses := func() (n uint64) {
		m := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(m)
		for _, count := range m[0].Value.Float64Histogram().Counts {
			n += count
		}
		return n
	}
	before := pauses()
	for range 200 {
		tick()
	}
	during := pauses() - before
	runtime.ReadMemStats(new(runtime.MemStats)) // which does stop it
	if control := pauses() - before; during != 0 || control == 0 {
		t.Errorf("the world was stopped %d times by 200 ticks, and %d times with ReadMemStats", during, control)
	}
}
