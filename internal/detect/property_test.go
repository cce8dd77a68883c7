package detect_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/testrig/sim"
	"github.com/leakguard/go-leakguard/trend"
)

// A view is one way of writing down the same trace.
type view struct{ unit, epoch, speedup float64 }

func (v view) replay(tr *sim.Trace, samples int) (results []detect.Result) {
	cfg := detect.Config{Bytes: tr.Bytes, Grain: 200 * v.unit, Speedup: v.speedup}
	if tr.Bytes {
		cfg.Grain = 32 * mib * v.unit
	}
	d := detect.New(cfg)
	for i, t := range tr.Times[:samples] {
		d.Observe(v.epoch+t/v.speedup, tr.Values[i]*v.unit, tr.LimitAt(i)*v.unit)
		results = append(results, d.Result())
	}
	return results
}

func TestUnitEpochSpeedAndLaterSamplesDoNotMatter(t *testing.T) {
	for i, f := range append(sim.Standard(), sim.Hard()...) {
		if i%2 == 1 {
			continue // to keep the test quick
		}
		tr := f.Draw(11, 0)
		n, plain := len(tr.Times), view{1, 0, 1}
		want := plain.replay(tr, n)
		if !slices.Equal(plain.replay(tr, n/2), want[:n/2]) {
			t.Errorf("%s: the first half depends on the second", f.Name)
		}
		for _, v := range []view{{1.0 / 1024, 1_767_225_600, 1}, {1000, -5000, 512}} {
			for i, got := range v.replay(tr, n) {
				w := want[i]
				if got.Verdict != w.Verdict || got.Restart != w.Restart || got.HasForecast != w.HasForecast ||
					math.Abs(got.Rate/v.unit/v.speedup-w.Rate) > 1e-4*w.Rate ||
					w.HasForecast && math.Abs((got.LimitAt-v.epoch)*v.speedup-w.LimitAt) > 1e-4*w.LimitAt+1 {
					t.Errorf("%s as %+v, sample %d:\n got %+v\nwant %+v", f.Name, v, i, got, w)
					break
				}
			}
		}
	}
}

func TestSamplingGivesTheSameStory(t *testing.T) {
	for name, level := range map[string]curve{
		"a leak":      through(0, 0.2*gib, 6*hour, 1.1*gib),
		"a late leak": through(0, 0.2*gib, 2*hour, 0.2*gib, 6*hour, 1.1*gib),
		"a warm-up":   warmUp(0.4*gib, 0.9*gib, 40*minute),
		"a step":      through(0, 0.2*gib, hour, 0.2*gib, hour+minute, 0.5*gib),
	} {
		// The story is its outcomes: whether growth is noticed a little before or after learning ends is not.
		outcomes := func(step float64) (times [3]float64, end model.Verdict) {
			s := life{cfg: inBytes, length: 6 * hour, step: step, limit: constant(gib), value: garbage(level)}.play()
			for i, c := range []condition{says(model.Growing), says(model.Leak), restarts} {
				if at := slices.IndexFunc(s, c); at >= 0 {
					times[i] = s[at].time
				}
			}
			return times, s.last().Verdict
		}
		want, wantEnd := outcomes(10)
		for _, step := range []float64{1, 60} {
			got, end := outcomes(step)
			for i := range got {
				if end != wantEnd || (got[i] == 0) != (want[i] == 0) || math.Abs(got[i]-want[i]) > 36*minute {
					t.Errorf("%s: every %v s gives %v and %s, every 10 s %v and %s", name, step, got, end, want, wantEnd)
					break
				}
			}
		}
	}
}

func TestOddClocksCauseNoVerdict(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	after := func(at, by float64) curve {
		return func(t float64) float64 {
			if t > at {
				return t + by
			}
			return t
		}
	}
	for name, clock := range map[string]curve{
		"suspended at the start": after(2*minute, day),
		"suspended later":        after(hour, 20*minute),
		"steps back":             after(hour, -day),
		"jitters":                func(t float64) float64 { return t + 9*r.Float64() },
	} {
		for _, leaks := range []bool{false, true} {
			value := garbage(warmUp(100*mib, 550*mib, 2*minute))
			if leaks {
				value = steadyLeak().value
			}
			d := detect.New(inBytes)
			var s story
			for age := 0.0; age < 9.7*hour; age += 10 {
				d.Observe(clock(age), value(age), 1000*mib)
				s = append(s, moment{Result: d.Result(), time: age})
			}
			t.Run(name, func(t *testing.T) {
				if leaks {
					within(t, "the hour of the restart", s.first(t, restarts).time/hour, 8.8, 9.4)
					within(t, "the hour forecast", (s.at(8*hour).LimitAt-clock(8*hour))/hour, 1.7, 2.3)
				} else {
					s.never(t, says(model.Leak), says(model.Spike), says(model.Tight))
				}
			})
		}
	}
}

func checkSane(t *testing.T, d *detect.Detector) {
	t.Helper()
	r := d.Result()
	for _, v := range []float64{r.Since, r.Onset, r.Rate, r.Level, r.LimitAt, r.Earliest, r.Latest, r.SuggestedLimit, r.Deadline, r.StartPeak} {
		if math.IsNaN(v - v) {
			t.Fatalf("not finite: %+v", r)
		}
	}
	if r.Restart && (r.Verdict != model.Leak || !r.Near) || r.Verdict == model.Leak && !r.HasRate ||
		r.Earliest > r.LimitAt || r.Latest != 0 && r.Latest < r.LimitAt {
		t.Fatalf("inconsistent: %+v", r)
	}
}

func FuzzObserve(f *testing.F) {
	for seed := range uint64(60) {
		f.Add(seed)
	}
	odd := []float64{0, -1, 1, 0.5, 3, 600, day, 1e-300, 1e-20, 1e20, 1e300, -1e300, math.MaxFloat64, math.NaN(), math.Inf(1), math.Inf(-1)}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		chance := math.Pow(r.Float64(), 4)
		mostly := func(v float64) float64 {
			if r.Float64() < chance {
				return odd[r.IntN(len(odd))]
			}
			return v
		}
		d := detect.New(detect.Config{Bytes: seed%2 == 0, Grain: mostly(0), Caution: mostly(0), Speedup: mostly(0), Lead: mostly(0), DiedBefore: seed%3 == 0})
		unit, step, value, now := math.Pow(10, 12*r.NormFloat64()), math.Pow(10, 2+2*r.NormFloat64()), 100*r.NormFloat64(), 0.0
		for i := range 400 {
			now, value = now+step*r.ExpFloat64(), value+1+r.NormFloat64()
			d.Observe(mostly(now), mostly(unit*value), mostly(unit*400))
			if r.IntN(500) == 0 {
				d.Relearn(mostly(now))
			}
			checkSane(t, d)
			if reason := d.Result().Reason(); i%50 == 0 && (strings.Contains(reason, "NaN") || strings.Contains(reason, "Inf")) {
				t.Fatal(reason)
			}
		}
	})
}

func TestMemoryDoesNotGrow(t *testing.T) {
	var d *detect.Detector
	var now float64
	halfAYear := func() {
		for end := now + 182*day; now < end; now += 20 * minute {
			d.Observe(now, now/hour, 1e6)
			d.Result()
		}
	}
	// The count includes the runtime's rare allocations, but only the detector's recur in every year.
	allocs := math.Inf(1)
	for year := 0; year < 5 && allocs > 0; year++ {
		d, now = detect.New(detect.Config{}), 0
		allocs = testing.AllocsPerRun(1, halfAYear)
	}
	if allocs != 0 {
		t.Errorf("the second half of a year took %v allocations", allocs)
	}
	history := d.History(nil)
	within(t, "buckets in the history", float64(len(history)), 32, 220)
	within(t, "the history's first low", history[0].Low, 0, 0)
	within(t, "the history's last time", history[len(history)-1].Time, now-20*minute, now)
	if !slices.IsSortedFunc(history, func(a, b trend.Bucket) int { return int(a.Time - b.Time) }) {
		t.Error("the history is out of order")
	}
}

func TestMemoryIsSmall(t *testing.T) {
	live := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	detectors, before := make([]*detect.Detector, 50), live()
	for i := range detectors {
		detectors[i] = detect.New(detect.Config{})
		for now := 0.0; now < 2*hour; now += 20 {
			detectors[i].Observe(now, now, 0)
		}
	}
	each := (live() - before) / float64(len(detectors))
	t.Logf("a detector holds %.0f bytes", each)
	within(t, "bytes a detector holds", each, 0, 48_000)
	runtime.KeepAlive(detectors)
}
