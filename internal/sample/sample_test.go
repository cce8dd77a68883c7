package sample

import (
	"math"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/procstat"
)

const mib = 1 << 20

func TestWithoutProcTheRuntimeIsStillRead(t *testing.T) {
	s := Open(Config{Speedup: 1, Root: t.TempDir(), Budgets: [Resources]float64{Memory: 256 * mib, Goroutines: 500}})
	defer s.Close()
	runtime.GC()
	var got Sample
	s.Take(0, &got)
	for i, r := range got.Readings {
		if want := i == Heap || i == Goroutines || i == Threads; r.Known != want || (r.Err == nil) != want || (r.Value > 0) != want {
			t.Errorf("resource %d: %+v", i, r)
		}
	}
	if heap := got.Readings[Heap]; heap.Limit <= 0 || heap.Limit >= 256*mib || got.Readings[Goroutines].Limit != 500 {
		t.Errorf("the budgets gave %+v", got.Readings)
	}
}

func TestTakeDoesNotAllocate(t *testing.T) {
	s := Open(Config{Speedup: 1})
	defer s.Close()
	var got Sample
	if n := testing.AllocsPerRun(100, func() { s.Take(0, &got) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestHeapHasOnePointPerCollection(t *testing.T) {
	var s Sampler
	for i, c := range []struct {
		cycles       uint64
		known, fresh bool
	}{{0, false, false}, {1, true, true}, {1, true, false}, {5, true, true}} {
		got := Sample{Runtime: procstat.Runtime{GCCycles: c.cycles}}
		if s.liveHeap(0, &got); got.Readings[Heap].Known != c.known || got.Readings[Heap].Fresh != c.fresh {
			t.Errorf("sample %d: %+v", i, got.Readings[Heap])
		}
	}
}

func TestHeapLimitFollowsTheCollectorsSettings(t *testing.T) {
	for name, c := range map[string]struct {
		gogc            int
		soft, offheap   float64
		limit, judgedAs float64
	}{
		"default":                      {100, 0, 0, 495, 410},
		"GOGC=50":                      {50, 0, 0, 660, 410},
		"memory outside the runtime":   {100, 0, 200, 395, 610},
		"GOMEMLIMIT at 90%":            {100, 900, 0, 871.2, 110},
		"GOMEMLIMIT at the limit":      {100, 1000, 5, 866.8, 115},
		"GOMEMLIMIT that does not fit": {100, 900, 200, 395, 610},
		"GOGC=off with GOMEMLIMIT":     {-1, 900, 0, 871.2, 110},
	} {
		var s Sampler
		got := Sample{Runtime: procstat.Runtime{
			GCCycles: 1, LiveHeap: 100 * mib, HeapObjects: 400 * mib, Mapped: 410 * mib, GOGC: c.gogc, GOMEMLIMIT: uint64(c.soft * mib),
		}}
		got.Readings[Memory], got.Readings[Offheap] = Fresh((410+c.offheap)*mib, 1000*mib), Fresh(c.offheap*mib, 0)
		s.liveHeap(0, &got)
		limit, judged := got.Readings[Heap].Limit/mib, got.Readings[Memory].Judged/mib
		if math.Abs(limit-c.limit) > 0.01 || judged != c.judgedAs {
			t.Errorf("%s: the heap's limit is %v MiB, and memory is judged as %v; want %v and %v", name, limit, judged, c.limit, c.judgedAs)
		}
	}
}

func TestOnlyMemoryThatStaysLowersTheHeapLimit(t *testing.T) {
	m := heapModel{window: floorWindow}
	rt := &procstat.Runtime{LiveHeap: 500 * mib, HeapObjects: 600 * mib, Mapped: 610 * mib, GOGC: 100, GOMEMLIMIT: 1000 * mib}
	calm := m.fatalLive(0, rt, 2*mib, 1000*mib)
	for now := 10.0; now < 3000; now += 10 {
		offheap := 2.0 * mib
		if (now > 600 && now < 700) || now > 2000 {
			offheap = 100 * mib
		}
		limit := m.fatalLive(now, rt, offheap, 1000*mib)
		if (now <= 2000 && limit != calm) || (now > 2000+2*floorWindow && limit != (1000-100-10)*mib/2) {
			t.Fatalf("at %v s the limit is %v MiB, from %v", now, limit/mib, calm/mib)
		}
	}
}

// paced samples a count once a second, at 1 µs a descriptor. It returns the share of
// time spent counting, and the last count before the end or the limit.
func paced(seconds, limit float64, count func(t float64) float64) (share, last float64) {
	p := pacer{speedup: 1}
	for t := 0.0; t < seconds && count(t) < limit; t++ {
		if t >= p.due {
			last = count(t)
			p.plan(t, Fresh(last, limit), last*1e-6)
			share += last * 1e-6 / seconds
		}
	}
	return share, last
}

func TestCostlyCountIsSpacedButKeepsUpWithALeak(t *testing.T) {
	if share, _ := paced(86400, 1<<20, func(float64) float64 { return 10000 }); share > 0.00011 {
		t.Errorf("a level count takes %.3f%% of the time", 100*share)
	}
	if _, last := paced(86400, 65536, func(t float64) float64 { return 40000 + 100*max(0, t-1000) }); last < 0.99*65536 {
		t.Errorf("a fast leak was last seen at %v of 65536", last)
	}
}
