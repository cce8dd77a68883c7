package sample

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/procstat"
)

const mib = 1 << 20

func TestWithoutProcTheRuntimeIsStillRead(t *testing.T) {
	s := New(Config{Speedup: 1, Target: under(t, t.TempDir()), Budgets: [model.BuiltinCount]float64{model.MemoryIndex: 256 * mib, model.GoroutinesIndex: 500}})
	runtime.GC()
	var got model.Sample
	s.Take(0, &got)
	for i, r := range got.Readings {
		if want := i == model.HeapIndex || i == model.GoroutinesIndex || i == model.ThreadsIndex; r.Known != want || (r.Err == nil) != want || (r.Value > 0) != want {
			t.Errorf("resource %d: %+v", i, r)
		}
	}
	if heap := got.Readings[model.HeapIndex]; heap.Limit <= 0 || heap.Limit >= 256*mib || got.Readings[model.GoroutinesIndex].Limit != 500 {
		t.Errorf("the budgets gave %+v", got.Readings)
	}
}

func TestTakeDoesNotAllocate(t *testing.T) {
	s := New(Config{Speedup: 1, Target: under(t, "")})
	var got model.Sample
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
		var got model.Sample
		s.figures = procstat.Runtime{GCCycles: c.cycles}
		if s.liveHeap(0, &got); got.Readings[model.HeapIndex].Known != c.known || got.Readings[model.HeapIndex].Fresh != c.fresh {
			t.Errorf("sample %d: %+v", i, got.Readings[model.HeapIndex])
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
		var got model.Sample
		s.figures = procstat.Runtime{
			GCCycles: 1, LiveHeap: 100 * mib, HeapObjects: 400 * mib, Mapped: 410 * mib, GOGC: c.gogc, GOMEMLIMIT: uint64(c.soft * mib),
		}
		got.Readings[model.MemoryIndex], got.Readings[model.OffheapIndex] = model.NewReading((410+c.offheap)*mib, 1000*mib), model.NewReading(c.offheap*mib, 0)
		s.liveHeap(0, &got)
		limit, judged := got.Readings[model.HeapIndex].Limit/mib, got.Readings[model.MemoryIndex].Judged/mib
		if math.Abs(limit-c.limit) > 0.01 || judged != c.judgedAs {
			t.Errorf("%s: the heap's limit is %v MiB, and memory is judged as %v; want %v and %v", name, limit, judged, c.limit, c.judgedAs)
		}
	}
}

func TestOnlyMemoryThatStaysLowersTheHeapLimit(t *testing.T) {
	m := heapModel{window: floorWindow}
	rt := &procstat.Runtime{LiveHeap: 500 * mib, HeapObjects: 600 * mib, Mapped: 610 * mib, GOGC: 100, GOMEMLIMIT: 1000 * mib}
	calm, _ := m.fatalLive(0, rt, new(garbageMeter), 2*mib, 10*mib, 1000*mib)
	for now := 10.0; now < 3000; now += 10 {
		offheap := 2.0 * mib
		if (now > 600 && now < 700) || now > 2000 {
			offheap = 100 * mib
		}
		limit, _ := m.fatalLive(now, rt, new(garbageMeter), offheap, 10*mib, 1000*mib)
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
			p.plan(t, model.NewReading(last, limit), last*1e-6)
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

// collect plays a process with a steady live heap that makes garbage(t) bytes a second, and is
// collected at its goal or after two minutes. It returns the heap's reading under a limit of 128 MiB.
func collect(seconds, live float64, garbage func(t float64) float64) model.Reading {
	s := Sampler{garbage: garbageMeter{speedup: 1}, heap: heapModel{window: floorWindow}}
	rt := procstat.Runtime{LiveHeap: uint64(live), HeapGoal: uint64(2 * live), GOGC: 100, GCCycles: 1}
	var got model.Sample
	for t, collected, since := 0.0, 0.0, 0.0; t < seconds; t++ {
		rt.Allocated += uint64(garbage(t))
		if since += garbage(t); since >= live || t-collected >= 120 {
			rt.GCCycles, collected, since = rt.GCCycles+1, t, 0
		}
		got, s.figures = model.Sample{}, rt
		got.Readings[model.MemoryIndex] = model.NewReading(live, 128*mib)
		s.garbage.observe(t, &rt, 0)
		s.liveHeap(t, &got)
	}
	return got.Readings[model.HeapIndex]
}

func TestHeapLimitFollowsTheGarbageThatWasMeasured(t *testing.T) {
	const trickle = mib / 60.0
	during := func(from, to, rate float64) func(float64) float64 {
		return func(t float64) float64 {
			if t >= from && t < to {
				return rate
			}
			return trickle
		}
	}
	for name, c := range map[string]struct {
		garbage           func(float64) float64
		limit, burstLimit float64
	}{
		"busy":                     {during(0, 3600, mib), 64, 0},
		"quiet":                    {during(0, 0, 0), 126, 64},
		"quiet after its start-up": {during(0, 60, 10*mib), 126, 64},
		"quiet, with one burst":    {during(1210, 1220, 2*mib), 106, 64},
		"busy again":               {during(3500, 3600, mib), 64, 0},
	} {
		if got := collect(3600, 50*mib, c.garbage); math.Abs(got.Limit/mib-c.limit) > 0.5 || got.BurstLimit/mib != c.burstLimit {
			t.Errorf("%s: the limit is %.1f MiB, and %.1f for a burst", name, got.Limit/mib, got.BurstLimit/mib)
		}
	}
}

func TestPeakIsWhereTheHostIsHeading(t *testing.T) {
	for name, c := range map[string]struct {
		live, goal, soft float64
		history          peakHistory
		peak, weight     float64
	}{
		"the next goal":                {40, 80, 0, peakHistory{}, 94, 2},
		"an earlier peak":              {40, 80, 0, peakHistory{highestUsed: 110 * mib}, 110, 2},
		"a goal beyond the limit":      {70, 140, 0, peakHistory{}, 157, 2},
		"the same, but quiet":          {70, 140, 0, peakHistory{quietGarbage: 10 * mib}, 94, 1},
		"held down by GOMEMLIMIT":      {70, 110, 120, peakHistory{softLimitFits: true}, 101.2, 1},
		"but other memory is too much": {70, 110, 120, peakHistory{}, 125.5, 2},
	} {
		rt := procstat.Runtime{LiveHeap: uint64(c.live * mib), HeapObjects: uint64(c.live * mib), HeapGoal: uint64(c.goal * mib), GOGC: 100, GOMEMLIMIT: uint64(c.soft * mib)}
		got := c.history.predict(allowance.Outlook{Limit: 128 * mib, Used: (c.live + 10) * mib}, &rt)
		if math.Abs(got.Peak/mib-c.peak) > 0.1 || got.HeapWeight != c.weight {
			t.Errorf("%s: a peak of %.1f MiB, and a weight of %v", name, got.Peak/mib, got.HeapWeight)
		}
	}
}

func TestOnlyDelaysThatRecurMeanAStarvedHost(t *testing.T) {
	var c Cadence
	for i, step := range []struct {
		delay   time.Duration
		starved bool
	}{{time.Millisecond, false}, {time.Hour, false}, {time.Millisecond, false}, {80 * time.Millisecond, true}, {time.Millisecond, true}} {
		if got := c.Late(step.delay); (got > 0) != step.starved || got > 80*time.Millisecond {
			t.Errorf("sample %d: %v", i, got)
		}
	}
	for range 100 {
		c.Late(0)
	}
	if got := c.Late(0); got != 0 {
		t.Errorf("long afterwards: %v", got)
	}
}

// under returns this process, with the kernel's files under root.
func under(t *testing.T, root string) target.Target {
	process := self.WithoutKernel(nil)
	process.Kernel = self.OpenKernel(root)
	t.Cleanup(func() { process.Close() })
	return process
}

type withdrawn struct {
	target.Runtime
	figure procstat.MissingError
}

func (w withdrawn) Read() (procstat.Runtime, error) {
	figures, _ := w.Runtime.Read()
	return figures, w.figure
}

func TestAMissingFigureBlindsOnlyWhatNeedsIt(t *testing.T) {
	runtime.GC()
	for figure, want := range map[procstat.MissingError][]model.Resource{
		"Threads": {model.Threads}, "Goroutines": {model.Goroutines}, "LiveHeap": {model.Heap}, "Released": {model.Offheap},
		"HeapGoal": nil, "LargeAllocations": nil,
	} {
		process := under(t, "")
		if process.Process == nil {
			t.Skip(process.ProcessErr)
		}
		process.Runtime = withdrawn{process.Runtime, figure}
		var got model.Sample
		New(Config{Speedup: 1, Target: process}).Take(0, &got)
		for i, r := range model.Builtin() {
			if blind := got.Readings[i].Err != nil; r != model.PIDs && (blind != slices.Contains(want, r) || blind == got.Readings[i].Known) {
				t.Errorf("without %s, %s is %+v", string(figure), r, got.Readings[i])
			}
		}
	}
}
