package blame

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

const ms = time.Millisecond

// A fakeSource explains one resource, and offers what a test tells it to.
type fakeSource struct {
	resource model.Resource
	price    allowance.Price
	// slow, if set, is how long each census takes, in the background.
	slow                     time.Duration
	err                      error
	conclusive, inconclusive bool
	candidates               []source.Candidate

	// taken has the time of each census, in seconds.
	taken             []float64
	resets, refocuses int
}

func (f *fakeSource) Explains(r model.Resource) bool { return r == f.resource }
func (f *fakeSource) Refocus(model.Resource)         { f.refocuses++ }
func (f *fakeSource) Reset()                         { f.resets++ }

func (f *fakeSource) Plan(round source.Round) *source.Census {
	record := func(error) bool { f.taken = append(f.taken, round.Time); return f.conclusive }
	c := &source.Census{Name: string(f.resource), Price: f.price, Take: func(context.Context) error { record(nil); return f.err }}
	if f.slow > 0 {
		c.Slow, c.Record, c.Take = true, record, func(ctx context.Context) error {
			select {
			case <-time.After(f.slow):
			case <-ctx.Done():
			}
			return nil
		}
	}
	return c
}

func (f *fakeSource) Offer(o *source.Offers) bool {
	o.Add(f.resource, f.candidates...)
	return f.inconclusive
}

func steady(what string) []source.Candidate {
	return []source.Candidate{{Suspect: model.Suspect{What: what, Growth: 100, Unit: model.Count}, Score: 1, Rate: 1, Steady: true}}
}

func withSources(config Config, fakes ...*fakeSource) *Investigator {
	config.Target = self.WithoutKernel(nil)
	config.NoTrace = true // the tracer runs on the real clock
	return newInvestigator(config, func(source.Env) (all []source.Source) {
		for _, f := range fakes {
			all = append(all, f)
		}
		return all
	})
}

// run steps as the engine does for a while, and returns the last report.
func run(t *testing.T, v *Investigator, d time.Duration, rises Rises) (r Report) {
	for end := time.Now().Add(d); ; time.Sleep(min(r.Next, time.Until(end))) {
		if r = v.Step(t.Context(), Situation{Rises: rises}); !time.Now().Before(end) {
			return r
		}
	}
}

var (
	fdsGrow = Rises{model.FDs: {Rate: 1}}
	fdsLeak = Rises{model.FDs: {Leak: true, Rate: 1}}
)

func TestBaselinesBackOffAndGrowthBringsCensusesForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fds, heap := &fakeSource{resource: model.FDs}, &fakeSource{resource: model.Heap}
		v := withSources(Config{}, fds, heap)
		run(t, v, 100*time.Second, nil)
		run(t, v, 25*time.Second, fdsGrow)
		baselines := []float64{0, 10, 30, 70}
		if !slices.Equal(heap.taken, baselines) || !slices.Equal(fds.taken, append(baselines, 100, 110, 120)) {
			t.Errorf("censuses of the heap at %v, and of descriptors at %v", heap.taken, fds.taken)
		}
	})
}

func TestASlowCensusHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quick, slow := &fakeSource{resource: model.FDs}, &fakeSource{resource: model.FDs, slow: 25 * time.Second}
		run(t, withSources(Config{}, slow, quick), 55*time.Second, fdsGrow)
		if len(quick.taken) != 6 || !slices.Equal(slow.taken, []float64{0, 30}) {
			t.Errorf("quick censuses at %v, and slow ones at %v", quick.taken, slow.taken)
		}
	})
}

func TestACostlyCensusThatHasAnsweredRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeSource{resource: model.FDs, slow: ms, conclusive: true}
		v := withSources(Config{}, f)
		time.Sleep(time.Hour)
		run(t, v, 59*time.Minute, fdsGrow)
		if run(t, v, 58*time.Minute, fdsGrow); len(f.taken) != 2 || f.taken[1] < 2*f.taken[0] {
			t.Errorf("censuses at %v", f.taken)
		}
	})
}

func TestARefusedCensusIsNamedAndTakenWhenRoomReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := 10.0 * (1 << 20)
		costly := &fakeSource{resource: model.FDs, price: allowance.Price{Heap: 2 << 20}}
		cheap := &fakeSource{resource: model.Heap, price: allowance.Price{Heap: 1 << 10}}
		v := withSources(Config{Allowance: allowance.New(func() allowance.Outlook { return allowance.Outlook{Limit: limit} })}, costly, cheap)
		r := run(t, v, 15*time.Second, nil)
		if len(costly.taken) > 0 || len(cheap.taken) != 2 || !strings.HasPrefix(fmt.Sprint(r.Notes), "[the census of fds was skipped: not enough memory") {
			t.Errorf("censuses at %v and %v, and the notes %q", costly.taken, cheap.taken, r.Notes)
		}
		limit *= 10
		if r = run(t, v, 20*time.Second, nil); len(costly.taken) != 1 || len(r.Notes) > 0 {
			t.Errorf("with room: censuses at %v, and the notes %q", costly.taken, r.Notes)
		}
	})
}

func TestWhenAReportIsSettled(t *testing.T) {
	for name, c := range map[string]struct {
		source      fakeSource
		early, late bool
	}{
		"a steady suspect":        {fakeSource{resource: model.FDs, candidates: steady("sockets")}, true, true},
		"no suspect":              {fakeSource{resource: model.FDs}, false, true},
		"more censuses may tell":  {fakeSource{resource: model.FDs, candidates: steady("sockets"), inconclusive: true}, false, false},
		"they are failing":        {fakeSource{resource: model.FDs, inconclusive: true, err: errors.New("broken")}, true, true},
		"no source would explain": {fakeSource{resource: model.Heap}, true, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			v := withSources(Config{}, &c.source)
			if early, late := run(t, v, time.Minute, fdsLeak), run(t, v, time.Hour, fdsLeak); early.Settled != c.early || late.Settled != c.late {
				t.Errorf("%s: settled %t after a minute, and %t after an hour", name, early.Settled, late.Settled)
			}
		})
	}
}

func TestOnlyALeakKeepsItsSuspectThroughAPauseOrAChangeOfWorkload(t *testing.T) {
	for leak, rises := range map[bool]Rises{true: fdsLeak, false: fdsGrow} {
		synctest.Test(t, func(t *testing.T) {
			f := &fakeSource{resource: model.FDs, candidates: steady("sockets")}
			v := withSources(Config{}, f)
			run(t, v, time.Minute, rises)
			f.candidates = nil
			r := v.Step(t.Context(), Situation{Rises: rises, WorkloadChanged: true})
			if kept := len(r.Found[model.FDs].Suspects) == 1; kept != leak || (f.resets == 0) != leak {
				t.Errorf("leak %t: %d resets, and the suspects %v", leak, f.resets, r.Found)
			}
		})
	}
}

func TestAnOldHistoryThatDoesNotExplainALeakIsDropped(t *testing.T) {
	for rate, refocuses := range map[float64]int{1: 0, 100: 1} {
		synctest.Test(t, func(t *testing.T) {
			f := &fakeSource{resource: model.FDs, candidates: steady("a slowly growing pool")}
			v := withSources(Config{}, f)
			run(t, v, 48*time.Hour, fdsGrow)
			if run(t, v, time.Minute, Rises{model.FDs: {Leak: true, Rate: rate}}); f.refocuses != refocuses {
				t.Errorf("a leak of %v a second: %d refocuses", rate, f.refocuses)
			}
		})
	}
}

func TestANoteSaysWhenTracingHasNoTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeSource{resource: model.FDs, candidates: steady("sockets")}
		f.candidates[0].NeedsTrace = true
		v := withSources(Config{Allowance: allowance.New(func() allowance.Outlook { return allowance.Outlook{} })}, f)
		v.config.NoTrace = false
		v.tracer.account.Charge(10 * time.Second)
		r := v.Step(t.Context(), Situation{Rises: fdsLeak})
		if note := r.Found[model.FDs].SearchNote; !slices.Contains(r.Notes, note) || !strings.Contains(note, "for processor time") {
			t.Errorf("got %+v", r)
		}
	})
}

func TestAPanicCostsOnlyTheSuspects(t *testing.T) {
	v := New(Config{Target: self.WithoutKernel(nil), Offheap: func() (model.OffheapParts, bool) { panic("broken") }})
	if r := v.Step(t.Context(), Situation{}); len(r.Notes) != 1 || !strings.HasSuffix(r.Notes[0], "broken") || r.Next <= 0 {
		t.Errorf("got %+v", r)
	}
}

func TestASuspectFromAnOldCensusSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := withSources(Config{}, &fakeSource{resource: model.FDs, candidates: steady("sockets")})
		defer v.Close()
		rises := Rises{model.FDs: {Leak: true}}
		for _, want := range []string{"sockets", "sockets (an old count, of 2000-01-01 00:00 UTC)"} {
			if got := run(t, v, 90*time.Minute, rises).Found[model.FDs].Suspects[0].What; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestTheLastLookTakesWhatWasRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeSource{resource: model.FDs, price: allowance.Price{Other: 3 << 20}, slow: time.Second}
		full := allowance.Outlook{Limit: 128 << 20, KernelLimit: 128 << 20, Used: 119 << 20, Peak: 127 << 20}
		v := withSources(Config{Allowance: allowance.New(func() allowance.Outlook { return full })}, f)
		found := run(t, v, time.Minute, fdsLeak).Found[model.FDs]
		if len(f.taken) > 0 || found.Unexplained != 1 || !strings.Contains(found.SearchNote, "the census of fds was skipped") {
			t.Errorf("censuses at %v, and %+v", f.taken, found)
		}
		if r := v.Step(t.Context(), Situation{Rises: fdsLeak, LeavingBy: time.Now().Add(2 * time.Second)}); len(f.taken) != 1 || len(r.Notes) > 0 {
			t.Errorf("on leaving: censuses at %v, and the notes %q", f.taken, r.Notes)
		}
	})
}

func TestTheLastLookGivesBackTheMemoryOfACensusThatIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeSource{resource: model.FDs, price: allowance.Price{Other: 3 << 20}, slow: time.Hour}
		a := allowance.New(func() allowance.Outlook {
			return allowance.Outlook{Limit: 128 << 20, KernelLimit: 128 << 20, Used: 119 << 20, Peak: 127 << 20}
		})
		v := withSources(Config{Allowance: a}, f)
		run(t, v, time.Minute, fdsLeak)
		v.Step(t.Context(), Situation{Rises: fdsLeak, LeavingBy: time.Now().Add(2 * time.Second)})
		if _, err := a.Ask(allowance.Price{Heap: 2 << 20, Essential: true}); err != nil {
			t.Errorf("the bundle's profile is refused: %v", err)
		}
	})
}
