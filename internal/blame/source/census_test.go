package source

import (
	"context"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/internal/testrig/parked"
	"github.com/leakguard/go-leakguard/procstat"
)

func allocatedBytes() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.TotalAlloc)
}

func TestLargestHeapSitesIsPriced(t *testing.T) {
	kept, rate := make([]*[64]byte, 4000), runtime.MemProfileRate
	runtime.MemProfileRate = 1
	for i := range kept {
		kept[i] = allocateVia(i, 12)
	}
	runtime.MemProfileRate = rate
	runtime.GC()
	runtime.GC()
	price, before := LargestHeapSitesPrice(self.WithoutKernel(nil)).Heap, allocatedBytes()
	LargestHeapSites(self.WithoutKernel(nil), nil, 5)
	if took := allocatedBytes() - before; took > price || took < price/8 {
		t.Errorf("it took %.0f bytes, and was priced at %.0f", took, price)
	}
	runtime.KeepAlive(kept)
}

func TestSmallObjectsAreScaledAsPprofDoes(t *testing.T) {
	// Ten samples of 64 bytes stand for ten times the sampling rate.
	got := scaled(target.HeapRecord{LiveBytes: 640, AllocatedBytes: 1280, AllocatedObjects: 20}, float64(runtime.MemProfileRate))
	if want := 10 * float64(runtime.MemProfileRate); similarity(got.live, want) < 0.999 || got.freed != got.live {
		t.Errorf("%v live and %v freed, want %v of each", got.live, got.freed, want)
	}
}

func TestWhatALineFreesBesideItsLeakIsNoChurn(t *testing.T) {
	for _, c := range []struct {
		live, freed int64 // sampled objects of the largest record
		share       float64
		want        bool
	}{{20, 0, 0.9, false}, {20, 10, 0.9, true}, {20, 0, 0.4, true}, {2, 0, 0.9, true}} {
		const size = 96
		r := scaled(target.HeapRecord{LiveBytes: c.live * size, AllocatedBytes: (c.live + c.freed) * size, AllocatedObjects: c.live + c.freed}, 512<<10)
		r.freed += r.live // by the line's other records
		if got := r.churns(r.live / c.share); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAStableProcessIsNotProfiledAgain(t *testing.T) {
	c := goroutineSource{env: Env{Target: self.WithoutKernel(nil), Code: code.NewMap(self.Binary{}, nil)}}
	if err := c.Plan(Round{}).Take(t.Context()); err != nil || c.Plan(Round{Time: 10, Runtime: procstat.Runtime{Goroutines: runtime.NumGoroutine()}}) != nil {
		t.Errorf("a second baseline is planned, or the first failed: %v", err)
	}
	if parked.Goroutines(t, 100, 1); c.Plan(Round{Time: 20, Runtime: procstat.Runtime{Goroutines: runtime.NumGoroutine()}}) == nil {
		t.Error("none is planned for a hundred more goroutines")
	}
}

func TestACostlyCensusStaysSkipped(t *testing.T) {
	allowed := allowance.New(func() allowance.Outlook { return allowance.Outlook{Limit: 256 << 20, HeapWeight: 2} })
	for name, last := range map[string]userTake{
		"it was costly":                 {allocated: 100 << 20, liveHeap: 50 << 20},
		"it was cheap on an empty heap": {allocated: 1 << 10},
	} {
		s := userSource{cost: userCost{last: last}, liveHeap: 50 << 20}
		for range 100 {
			if allowed.Check(s.Plan(Round{Runtime: procstat.Runtime{LiveHeap: 50 << 20}}).Price) == nil {
				t.Fatalf("%s, and would be taken", name)
			}
		}
	}
}

func TestACensusCountsSeriesByWhatItIsAndNotByItsName(t *testing.T) {
	for name, series := range map[string]bool{"metric series": false, "renamed": true} {
		s := userSource{runtime: self.WithoutKernel(nil).Runtime, census: model.Census{Name: name, Take: func(ctx context.Context) ([]model.Tally, error) {
			if series {
				model.CountsSeries(ctx)
			}
			return nil, nil
		}}}
		if err := s.Plan(Round{}).Take(t.Context()); err != nil || s.countsSeries.Load() != series {
			t.Errorf("%s: series %t, %v", name, s.countsSeries.Load(), err)
		}
	}
}
