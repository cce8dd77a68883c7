package leakguard

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestBadOptionsNameTheirCause(t *testing.T) {
	read := func(context.Context) (float64, error) { return 0, nil }
	take := func(context.Context) ([]Tally, error) { return nil, nil }
	for want, opts := range map[string]Options{
		"Interval is 999µs":          {Interval: 999 * time.Microsecond},
		"Interval is -1s":            {Interval: -time.Second},
		"Speedup is NaN":             {Speedup: math.NaN()},
		"Speedup is +Inf":            {Speedup: math.Inf(1)},
		"Speedup is -2":              {Speedup: -2},
		"Caution is 9":               {Caution: 9},
		"MaxBundles is 1":            {MaxBundles: 1},
		"MaxEvidenceBytes is -1":     {MaxEvidenceBytes: -1},
		"empty prefix":               {OwnPackages: []string{""}},
		`unknown resource "rss"`:     {Limits: map[Resource]float64{"rss": 1}},
		`unknown resource "app:x"`:   {Limits: map[Resource]float64{"app:x": 1}},
		`Limits["fds"] is 0`:         {Limits: map[Resource]float64{FDs: 0}},
		`Limits["heap"] is NaN`:      {Limits: map[Resource]float64{Heap: math.NaN()}},
		`Gauges[0].Name is ""`:       {Gauges: []Gauge{{Read: read}}},
		`Gauges[0].Name is "\xff"`:   {Gauges: []Gauge{{Name: "\xff", Read: read}}},
		`two gauges named "a"`:       {Gauges: []Gauge{{Name: "a", Read: read}, {Name: "a", Read: read}}},
		"no Read":                    {Gauges: []Gauge{{Name: "a"}}},
		`Unit is "kg"`:               {Gauges: []Gauge{{Name: "a", Unit: "kg", Read: read}}},
		"no Name":                    {Censuses: []Census{{Take: take}}},
		"no Take":                    {Censuses: []Census{{Name: "jobs"}}},
		`unknown resource "objects"`: {Censuses: []Census{{Name: "jobs", Take: take, Resources: []Resource{"objects"}}}},
		"ExitAfter is -1s":           {Restart: RestartOptions{DryRun: true, ExitAfter: -time.Second}},
		"without Shutdown":           {Restart: RestartOptions{ExitAfter: time.Second}},
	} {
		if g, err := Start(t.Context(), opts); g != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestSpeedupDividesOnlyDefaults(t *testing.T) {
	o, err := Options{Speedup: 500, Restart: RestartOptions{Drain: time.Second}}.withDefaults()
	if err != nil || o.Interval != 20*time.Millisecond || o.Restart.Jitter != 120*time.Millisecond || o.Restart.Drain != time.Second {
		t.Errorf("%+v, %v", o, err)
	}
}

func TestLeakIsReportedOnceWithItsRateAndForecast(t *testing.T) {
	for _, speedup := range []float64{1, 500} {
		synctest.Test(t, func(t *testing.T) {
			life, began := model.Seconds(fdLife.Seconds()/speedup), time.Now()
			r := newRig(t, Options{Speedup: speedup}, func(age time.Duration, s *model.Sample) { fdLeak(age*time.Duration(speedup), s) })
			if f := r.finding(FDs); f.Verdict != Learning || *f.Value != 24 || f.Reason == "" {
				t.Errorf("at the start: %+v", f)
			}
			r.pass(life * 3 / 4)
			f := r.finding(FDs)
			if f.Verdict != Leak || math.Abs(*f.RatePerHour/speedup-500) > 10 || f.LimitAt.Sub(began.Add(life)).Abs() > life/50 {
				t.Errorf("%+v at %v an hour", f, *f.RatePerHour)
			}
			if warnings := r.warnings(); len(warnings) != 1 {
				t.Errorf("warnings: %q", warnings)
			} else {
				wantText(t, warnings[0], "msg=leak resource=fds open=", " rate=", " since=", " limit_in=")
			}
			if f := r.finding(Memory); f.Verdict != Stable || !f.LimitAt.IsZero() {
				t.Errorf("memory: %+v", f)
			}
		})
	}
}

func TestStatusJSONLeavesOutWhatIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(_ time.Duration, s *model.Sample) {
			s.Readings[model.PIDsIndex] = model.Reading{Err: errors.New("no cgroup")}
			s.Readings[model.OffheapIndex] = model.NewReading(0, 0)
		})
		r.pass(time.Minute)
		encoded, err := json.Marshal(r.Status())
		var got struct{ Findings []map[string]json.RawMessage }
		if err := errors.Join(err, json.Unmarshal(encoded, &got)); err != nil {
			t.Fatal(err)
		}
		pids, offheap := got.Findings[model.PIDsIndex], got.Findings[model.OffheapIndex]
		if pids["value"] != nil || string(pids["verdict"]) != `"unavailable"` || string(pids["reason"]) != `"no cgroup"` ||
			string(offheap["value"]) != "0" || offheap["limit"] != nil || offheap["limit_at"] != nil {
			t.Errorf("%s", encoded)
		}
		if failures := r.kind(EventFailure); len(failures) > 0 {
			t.Errorf("what this system lacks was called a failure: %v", failures)
		}
	})
}

func TestPlateauNearTheLimitWarnsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			filled := min(1, age.Minutes()/3)
			s.Readings[model.MemoryIndex] = model.NewReading((100+840*filled)*mib, 1024*mib)
			s.Readings[model.HeapIndex] = model.NewReading((30+420*filled)*mib, 480*mib)
		})
		r.pass(6 * time.Hour)
		r.neverRestarted()
		if f := r.finding(Memory); f.Verdict != Tight || *f.SuggestedLimit <= *f.Limit || len(r.lines("level=WARN msg=tight")) != 1 {
			t.Errorf("%+v; the log:\n%s", f, r.lines(""))
		}
		if f := r.finding(Heap); f.Verdict != Tight || *f.SuggestedLimit <= 1024*mib {
			t.Errorf("the heap must suggest a memory limit: %+v", f)
		}
	})
}

func TestUnderGOMEMLIMITALeakIsTheHeaps(t *testing.T) {
	const life = 4 * time.Hour
	for _, leaking := range []int{model.HeapIndex, model.OffheapIndex} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
				leaked := 500 * mib * float64(age) / float64(life)
				s.Collector.Squeezed = true
				s.Readings[model.HeapIndex] = model.NewReading(500*mib, 1000*mib)
				s.Readings[leaking] = model.NewReading(s.Readings[leaking].Value+leaked, s.Readings[leaking].Limit)
				s.Readings[model.MemoryIndex].Judged = 524*mib + leaked
				s.Readings[model.MemoryIndex].Value = max(900*mib, 524*mib+leaked)
			})
			r.pass(life * 2 / 3)
			memory, heap := r.finding(Memory), r.finding(Heap)
			switch {
			case leaking == model.OffheapIndex:
				if memory.Verdict != Leak {
					t.Errorf("memory is %s, although it leaks outside the heap", memory.Verdict)
				}
			case memory.Verdict != Stable || memory.RatePerHour != nil || !strings.Contains(memory.Reason, "GOMEMLIMIT"):
				t.Errorf("got %s, want stable memory", memory)
			case heap.Verdict != Leak || !strings.Contains(heap.Reason, "rising GC cost"):
				t.Errorf("got %s, want a leak and its cost", heap)
			}
			r.pass(life / 3)
			r.restartedBy(life)
		})
	}
}

func TestRelearnTakesGrowthForAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			s.Readings[model.GoroutinesIndex] = model.NewReading(50+500*min(9, max(0, (age-time.Hour).Minutes())), 0)
		})
		r.pass(time.Hour)
		r.Relearn()
		r.pass(9 * time.Minute)
		if f := r.finding(Goroutines); f.Verdict != Learning {
			t.Errorf("%+v", f)
		}
		r.pass(time.Hour)
		if f := r.finding(Goroutines); f.Verdict != Stable || len(r.lines("WARN")) > 0 {
			t.Errorf("%+v; the log:\n%s", f, r.lines(""))
		}
	})
}

func TestSamplingIsCloseOnlyWhenItMatters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noise := rand.New(rand.NewPCG(1, 1))
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			s.Readings[model.MemoryIndex] = model.NewReading((100+20*noise.Float64()+20*max(0, (age-2*time.Hour).Seconds()))*mib, 1024*mib)
		})
		samplesIn := func(d time.Duration) uint64 {
			before := r.Status().Health.Samples
			r.pass(d)
			return r.Status().Health.Samples - before
		}
		if n := samplesIn(5 * time.Second); n < 25 {
			t.Errorf("%d samples in the first 5 s", n)
		}
		samplesIn(time.Hour - 5*time.Second)
		if n := samplesIn(time.Hour); n != uint64(time.Hour/defaultInterval) {
			t.Errorf("%d samples in a calm hour", n)
		}
		if n := samplesIn(45 * time.Second); n < 15 || r.finding(Memory).Verdict != Spike {
			t.Errorf("%d samples in the 45 s before the limit; %+v", n, r.finding(Memory))
		}
	})
}

func TestStatusDoesNotWaitForTheSampler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck atomic.Bool
		release := make(chan struct{})
		defer close(release)
		r := newRig(t, Options{}, func(age time.Duration, _ *model.Sample) {
			if age > time.Minute {
				stuck.Store(true)
				<-release
			}
		})
		r.pass(time.Hour)
		if s := r.Status(); !stuck.Load() || len(s.Findings) != model.BuiltinCount || time.Since(s.Time) < 58*time.Minute {
			t.Errorf("%+v", s)
		}
	})
}

func TestMarkdownKeepsUsersTextAsText(t *testing.T) {
	const nasty = "<img src=x>|[a](b)\n# `x` \x1b[2J"
	text := Status{Notes: []string{nasty}, Findings: []Finding{{
		Resource: model.GaugePrefix + nasty, Verdict: Leak, Reason: nasty, Suspects: []Suspect{{What: nasty, Advice: nasty}},
	}}}.Markdown()
	for _, markup := range []string{" <img", ":<img", ">|[", "\n# ", " `x` ", "\x1b"} {
		if strings.Contains(text, markup) {
			t.Errorf("%q got through:\n%s", markup, text)
		}
	}
	if !slices.ContainsFunc(strings.Split(text, "\n"), func(l string) bool { return strings.Contains(l, `\<img src=x\>`) }) {
		t.Errorf("the text is lost:\n%s", text)
	}
}
