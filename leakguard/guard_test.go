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

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/sample"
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
			life, began := seconds(fdLife.Seconds()/speedup), time.Now()
			r := newRig(t, Options{Speedup: speedup}, func(age time.Duration, s *sample.Sample) { fdLeak(age*time.Duration(speedup), s) })
			if f := r.finding(FDs); f.Verdict != Learning || *f.Value != 24 || f.Reason == "" {
				t.Errorf("at the start: %+v", f)
			}
			r.pass(life * 3 / 4)
			f := r.finding(FDs)
			if f.Verdict != Leak || math.Abs(*f.RatePerHour/speedup-500) > 10 || f.LimitAt.Sub(began.Add(life)).Abs() > life/50 {
				t.Errorf("%+v at %v an hour", f, *f.RatePerHour)
			}
			if warnings := r.lines("level=WARN"); len(warnings) != 1 {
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
		r := newRig(t, Options{}, func(_ time.Duration, s *sample.Sample) {
			s.Readings[sample.PIDs] = sample.Reading{Err: errors.New("no cgroup")}
			s.Readings[sample.Offheap] = sample.Fresh(0, 0)
		})
		r.pass(time.Minute)
		encoded, err := json.Marshal(r.Status())
		var got struct{ Findings []map[string]json.RawMessage }
		if err := errors.Join(err, json.Unmarshal(encoded, &got)); err != nil {
			t.Fatal(err)
		}
		pids, offheap := got.Findings[sample.PIDs], got.Findings[sample.Offheap]
		if pids["value"] != nil || string(pids["verdict"]) != `"unavailable"` || string(pids["reason"]) != `"no cgroup"` ||
			string(offheap["value"]) != "0" || offheap["limit"] != nil || offheap["limit_at"] != nil {
			t.Errorf("%s", encoded)
		}
		if failures := r.kind(EventFailure); len(failures) > 0 {
			t.Errorf("what this system lacks was called a failure: %v", failures)
		}
	})
}

func TestOneCauseIsOneWarning(t *testing.T) {
	at := func(function string) []blame.Suspect {
		return []blame.Suspect{{What: "things", Function: function, File: "/src/main.go", Line: 88, Advice: "close it"}}
	}
	for name, c := range map[string]struct {
		suspects map[string][]blame.Suspect
		warnings []string
	}{
		"one line":  {map[string][]blame.Suspect{"fds": at("main.probe"), "goroutines": at("main.probe"), "memory": at("main.probe"), "heap": at("main.probe")}, []string{"fds"}},
		"two lines": {map[string][]blame.Suspect{"fds": at("main.probe"), "goroutines": at("main.probe"), "memory": at("main.cache"), "heap": at("main.cache")}, []string{"fds", "heap"}},
		"no line":   {nil, []string{"fds", "goroutines", "heap"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, Options{}, healthy)
				r.pass(time.Second)
				r.board.blame.Store(&blame.Report{Suspects: c.suspects, Settled: true})
				opts, _ := Options{}.withDefaults()
				a := newAnnouncer(&opts, r.board, r.outlet, r.keeper)
				snap := r.board.snapshot.Load().next()
				for _, i := range []int{sample.Memory, sample.Heap, sample.FDs, sample.Goroutines} {
					snap.states[i].verdict = Leak
				}
				a.changes <- snap
				r.board.snapshot.Store(snap)
				a.announce(true)
				synctest.Wait()

				warnings := r.lines("level=WARN")
				if len(warnings) != len(c.warnings) || len(r.kind(EventVerdict)) != 4 {
					t.Fatalf("the log:\n%s", r.lines(""))
				}
				for i, resource := range c.warnings {
					wantText(t, warnings[i], "resource="+resource)
				}
				if c.suspects != nil {
					wantText(t, warnings[0], `suspect=things at="main.probe main.go:88" advice="close it"`)
				}
			})
		})
	}
}

func TestPlateauNearTheLimitWarnsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *sample.Sample) {
			filled := min(1, age.Minutes()/3)
			s.Readings[sample.Memory] = sample.Fresh((100+840*filled)*mib, 1024*mib)
			s.Readings[sample.Heap] = sample.Fresh((30+420*filled)*mib, 480*mib)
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
	for _, leaking := range []int{sample.Heap, sample.Offheap} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, Options{}, func(age time.Duration, s *sample.Sample) {
				leaked := 500 * mib * float64(age) / float64(life)
				s.Collector.Squeezed = true
				s.Readings[sample.Heap] = sample.Fresh(500*mib, 1000*mib)
				s.Readings[leaking] = sample.Fresh(s.Readings[leaking].Value+leaked, s.Readings[leaking].Limit)
				s.Readings[sample.Memory].Judged = 524*mib + leaked
				s.Readings[sample.Memory].Value = max(900*mib, 524*mib+leaked)
			})
			r.pass(life * 2 / 3)
			memory, heap := r.finding(Memory), r.finding(Heap)
			switch {
			case leaking == sample.Offheap:
				if memory.Verdict != Leak {
					t.Errorf("memory is %s, although it leaks outside the heap", memory.Verdict)
				}
			case memory.Verdict != Stable || memory.RatePerHour != nil || !strings.Contains(memory.Reason, "GOMEMLIMIT"):
				t.Errorf("got %s, want stable memory", memory.sentence())
			case heap.Verdict != Leak || !strings.Contains(heap.Reason, "rising GC cost"):
				t.Errorf("got %s, want a leak and its cost", heap.sentence())
			}
			r.pass(life / 3)
			r.restartedBy(life)
		})
	}
}

func TestRelearnTakesGrowthForAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *sample.Sample) {
			s.Readings[sample.Goroutines] = sample.Fresh(50+500*min(9, max(0, (age-time.Hour).Minutes())), 0)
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
		r := newRig(t, Options{}, func(age time.Duration, s *sample.Sample) {
			s.Readings[sample.Memory] = sample.Fresh((100+20*noise.Float64()+20*max(0, (age-2*time.Hour).Seconds()))*mib, 1024*mib)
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
		r := newRig(t, Options{}, func(age time.Duration, _ *sample.Sample) {
			if age > time.Minute {
				stuck.Store(true)
				<-release
			}
		})
		r.pass(time.Hour)
		r.watcher.mu.Lock() // as during a fit
		defer r.watcher.mu.Unlock()
		if s := r.Status(); !stuck.Load() || len(s.Findings) != len(builtin()) || time.Since(s.Time) < 58*time.Minute {
			t.Errorf("%+v", s)
		}
	})
}

func TestMarkdownKeepsUsersTextAsText(t *testing.T) {
	const nasty = "<img src=x>|[a](b)\n# `x` \x1b[2J"
	text := Status{Notes: []string{nasty}, Findings: []Finding{{
		Resource: gaugePrefix + nasty, Verdict: Leak, Reason: nasty, Suspects: []Suspect{{What: nasty, Advice: nasty}},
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
