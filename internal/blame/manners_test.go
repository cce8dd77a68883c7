package blame

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/trace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
)

// wantCensusOnly checks for the suspect that needs no trace, and for no guess at a line.
func (s *scene) wantCensusOnly(note string) {
	s.Helper()
	r := s.until(func(r Report) bool { return noted(note)(r) && len(r.Suspects[goroutines]) > 0 }, goroutines)
	first := r.Suspects[goroutines][0]
	s.wantWords(first, "readLoop", "close the response body")
	if first.Function != "" {
		s.Errorf("the suspect is placed in %s", first.Function)
	}
}

func TestWithTracingOff(t *testing.T) {
	s := newScene(t, Config{NoTrace: true})
	defer s.end()
	s.leakBodies()
	s.wantCensusOnly("switched off")
}

func TestWhileTheHostHoldsTheRecorder(t *testing.T) {
	hosts := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	if err := hosts.Start(); err != nil {
		t.Fatal(err)
	}
	defer hosts.Stop()
	s := newScene(t, Config{})
	defer s.end()
	s.leakBodies()
	s.wantCensusOnly("flight recorder is in use")
	if _, err := hosts.WriteTo(io.Discard); err != nil {
		t.Errorf("the host's recorder no longer works: %v", err)
	}

	hosts.Stop()
	r := s.until(func(r Report) bool { return len(r.Suspects[goroutines]) > 0 && r.Suspects[goroutines][0].Line != 0 }, goroutines)
	s.wantGuilty(r.Suspects[goroutines])
}

func TestBesideTheHostsOwnTrace(t *testing.T) {
	if err := trace.Start(io.Discard); err != nil {
		t.Fatal(err)
	}
	defer trace.Stop()
	s := newScene(t, Config{})
	defer s.end()
	s.leakBodies()
	s.wantGuilty(s.settle(goroutines).Suspects[goroutines])
}

func TestWithAnUnreadableTrace(t *testing.T) {
	s := newScene(t, Config{})
	defer s.end()
	s.leakBodies()
	s.until(func(Report) bool { return s.v.tracer.running() }, goroutines)
	s.v.tracer.recorder = futureRecorder{s.v.tracer.recorder}
	s.wantCensusOnly("could not be read")
	if trace.IsEnabled() || s.v.canTrace() {
		t.Error("tracing goes on")
	}
}

func TestTheRecorderIsGivenBackWhenTheContextEnds(t *testing.T) {
	s := newScene(t, Config{})
	defer s.end()
	s.leakBodies()
	ctx, cancel := context.WithCancel(t.Context())
	situation := Situation{Targets: []Target{{Resource: goroutines}}}
	for !s.v.tracer.running() {
		time.Sleep(s.v.Step(ctx, situation).Next)
	}
	cancel()
	for began := time.Now(); trace.IsEnabled(); time.Sleep(ms) {
		if time.Since(began) > 30*time.Second {
			t.Fatal("still tracing")
		}
	}
}

func TestSkippedWorkIsNamedAndDoneWhenRoomReturns(t *testing.T) {
	var room atomic.Int64
	s := newScene(t, Config{
		Censuses:  []Census{counting("things", 1, goroutines)},
		Allowance: allowance.New(func() allowance.Outlook { return allowance.Outlook{Limit: float64(room.Load())} }),
	})
	defer s.end()
	s.leakBodies()
	room.Store(1 << 10)
	s.until(func(r Report) bool {
		notes := strings.Join(r.Notes, "\n")
		return strings.Contains(notes, "goroutines was skipped: not enough memory") && strings.Contains(notes, "things was skipped")
	}, goroutines)
	if n := s.v.goroutines.ledger.Len(); n != 1 {
		t.Errorf("%d censuses, want only the baseline", n)
	}
	room.Store(1 << 40)
	s.wantGuilty(s.settle(goroutines).Suspects[goroutines])
}

func TestAStableProcessIsNotProfiledAgain(t *testing.T) {
	s := newScene(t, Config{})
	defer s.end()
	s.until(func(Report) bool { return s.v.pace.rounds == 3 })
	if g, d := s.v.goroutines.ledger.Len(), s.v.descriptors.ledger.Len(); g != 1 || d > 1 {
		t.Errorf("%d censuses of goroutines and %d of descriptors, want one of each", g, d)
	}
}

func TestAPanicCostsOnlyTheSuspects(t *testing.T) {
	v := New(Config{Offheap: func() (OffheapParts, bool) { panic("broken") }})
	if r := v.Step(t.Context(), Situation{}); len(r.Notes) != 1 || !strings.HasSuffix(r.Notes[0], "broken") || r.Next <= 0 {
		t.Errorf("got %+v", r)
	}
}

func TestALeakThatPausesKeepsItsSuspect(t *testing.T) {
	s := newScene(t, Config{Censuses: []Census{counting("things", 50, "app:things")}})
	defer s.end()
	s.settle("app:things")
	c := s.v.custom[0]
	c.forget()
	c.due = time.Hour
	r := s.until(func(Report) bool { return true }, "app:things")
	if list := r.Suspects["app:things"]; len(list) != 1 || list[0].Weak {
		t.Errorf("with no growth to show: %s", brief(r))
	}
}

func TestRebaseForgetsAllButAStandingLeak(t *testing.T) {
	s := newScene(t, Config{Censuses: []Census{counting("things", 50, "app:things")}})
	defer s.end()
	s.settle("app:things")
	for _, leak := range []bool{true, false} {
		r := s.v.Step(t.Context(), Situation{Targets: []Target{{Resource: "app:things", Leak: leak}}, Rebase: true})
		if kept := len(r.Suspects["app:things"]) > 0; kept != leak {
			t.Errorf("after a change of workload, with leak %t: %s", leak, brief(r))
		}
	}
}

func TestALeakThatBeginsAfterLongHarmlessGrowth(t *testing.T) {
	s := newScene(t, Config{})
	defer s.end()
	// Each step stands for a day, in which a few harmless goroutines start.
	for range 12 {
		for range 3 {
			go func() {
				<-s.ctx.Done() // innocent
			}()
		}
		time.Sleep(5 * ms)
		s.v.began = s.v.began.Add(-24 * time.Hour)
		s.v.Step(t.Context(), Situation{Targets: []Target{{Resource: goroutines}}})
	}
	s.every(10*ms, func() {
		go func() {
			<-s.ctx.Done() // guilty
		}()
	})
	time.Sleep(100 * ms)
	s.v.Step(t.Context(), Situation{Targets: []Target{{Resource: goroutines, Leak: true, Rate: 100}}})
	s.wantGuilty(s.settle(goroutines).Suspects[goroutines])
}

func TestLittleIsHeldBetweenCensuses(t *testing.T) {
	takes := 0
	s := newScene(t, Config{Censuses: []Census{{Name: "keys", Take: func(context.Context) ([]Tally, error) {
		takes++
		tallies := make([]Tally, 5000)
		for i := range tallies {
			tallies[i] = Tally{Group: fmt.Sprint("key ", i), Amount: float64(i * takes)}
		}
		return tallies, nil
	}}}})
	s.leakBodies()
	s.settle(goroutines, memory)
	for s.v.custom[0].pending != nil {
		s.v.collectCustom(t.Context(), true)
	}
	s.end()
	live := func() float64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for before := 0; before != runtime.NumGoroutine(); time.Sleep(100 * ms) {
		before = runtime.NumGoroutine() // the connections' goroutines are ending
	}
	live()
	with := live()
	s.v = nil
	held := with - live()
	runtime.KeepAlive(s)
	t.Logf("%.0f KB held", held/1000)
	if held > 300_000 {
		t.Error("that is more than 300 KB")
	}
}

// A futureRecorder yields the trace of a Go that is yet to come.
type futureRecorder struct{ recorder }

func (r futureRecorder) Take() (ancestry.Part, error) {
	part, err := r.recorder.Take()
	if err == nil {
		const header = "go 1.99 trace\x00\x00\x00"
		_, err = io.CopyN(io.Discard, part.Data, int64(len(header)))
		part.Data = io.MultiReader(strings.NewReader(header), part.Data)
	}
	return part, err
}
