package leakguard

import (
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// A scriptedSampler really reads this process, and then plays a script over it.
type scriptedSampler struct {
	*sample.Sampler
	play script
}

func (s scriptedSampler) Take(t float64, out *model.Sample) {
	s.Sampler.Take(t, out)
	s.play.Take(t, out)
}

type footprint struct{ heap, descriptors, goroutines, files, bytes int64 }

func measure(t *testing.T, p target.Process, dir string) (f footprint) {
	synctest.Wait()
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools are emptied in two
	runtime.ReadMemStats(&stats)
	f.heap, f.goroutines = int64(stats.HeapAlloc), int64(runtime.NumGoroutine())
	if p != nil {
		n, _ := p.CountDescriptors()
		f.descriptors = int64(n)
	}
	if dir == "" {
		return f
	}
	if err := filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := e.Info()
		if err == nil {
			f.files, f.bytes = f.files+1, f.bytes+info.Size()
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return f
}

// The script repeats: a leak that is freed in the end, so that there are always new incidents.
func TestALongLifeLeavesTheGuardFlat(t *testing.T) {
	round, rounds := 2*time.Hour, 8
	if os.Getenv("LEAKGUARD_E2E_FULL") != "" {
		round, rounds = 365*24*time.Hour/20, 20
	}
	synctest.Test(t, func(t *testing.T) {
		opts, _ := Options{Dir: t.TempDir(), MaxBundles: 2, DisableTrace: true, Logger: slog.New(slog.DiscardHandler)}.withDefaults()
		process := self.Open(nil)
		defer process.Close()
		sampler := sample.New(sample.Config{Speedup: 1, Target: process})
		g := startOn(t.Context(), &opts, scriptedSampler{sampler, func(age time.Duration, s *model.Sample) {
			s.Readings[model.FDsIndex] = model.NewReading(24+math.Floor(900*float64(age%round)/float64(round)), 1024)
		}})
		defer g.Stop()
		var early, late footprint
		for i := range rounds {
			time.Sleep(round)
			if _, err := g.Dump(t.Context()); err != nil {
				t.Fatal(err)
			}
			if late = measure(t, process.Process, opts.Dir); i == rounds/4 {
				early = late
			}
		}
		t.Logf("after %v: %+v; early: %+v; %+v", time.Duration(rounds)*round, late, early, g.Status().Health)
		// The history gains a tier each time the age doubles, and the profiles a few sites.
		if late.heap > early.heap+256<<10 || late.descriptors > early.descriptors || late.goroutines > early.goroutines ||
			late.files > early.files || late.bytes > early.bytes*3/2 {
			t.Error("the guard grew")
		}
	})
}
