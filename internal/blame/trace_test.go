package blame_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/model"
)

// wantCensusOnly checks for the suspect that needs no trace, and for no guess at a line.
func (s *process) wantCensusOnly(note string) {
	s.Helper()
	r := s.until(func(r blame.Report) bool { return noted(note)(r) && len(r.Found[goroutines].Suspects) > 0 }, goroutines)
	first := r.Found[goroutines].Suspects[0]
	s.wantWords(first, "readLoop", "close the response body")
	if first.Function != "" {
		s.Errorf("the suspect is placed in %s", first.Function)
	}
}

func TestWithTracingOff(t *testing.T) {
	s := newProcess(t, blame.Config{NoTrace: true})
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
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.leakBodies()
	s.wantCensusOnly("flight recorder is in use")
	if _, err := hosts.WriteTo(io.Discard); err != nil {
		t.Errorf("the host's recorder no longer works: %v", err)
	}

	hosts.Stop()
	r := s.until(func(r blame.Report) bool {
		return len(r.Found[goroutines].Suspects) > 0 && r.Found[goroutines].Suspects[0].Line != 0
	}, goroutines)
	s.wantGuilty(r.Found[goroutines].Suspects)
}

func TestBesideTheHostsOwnTrace(t *testing.T) {
	if err := trace.Start(io.Discard); err != nil {
		t.Fatal(err)
	}
	defer trace.Stop()
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.leakBodies()
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects)
}

func TestWithAnUnreadableTrace(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.leakBodies()
	s.until(func(blame.Report) bool { return s.v.Tracing() }, goroutines)
	s.v.SpoilTrace()
	s.wantCensusOnly("could not be read")
	if trace.IsEnabled() {
		t.Error("tracing goes on")
	}
}

func TestTheRecorderIsGivenBackWhenTheContextEnds(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	s.leakBodies()
	ctx, cancel := context.WithCancel(t.Context())
	situation := blame.Situation{Rises: blame.Rises{goroutines: {}}}
	for !s.v.Tracing() {
		time.Sleep(s.v.Step(ctx, situation).Next)
	}
	cancel()
	for began := time.Now(); trace.IsEnabled(); time.Sleep(ms) {
		if time.Since(began) > 30*time.Second {
			t.Fatal("still tracing")
		}
	}
}

func TestALeakThatBeginsAfterLongHarmlessGrowth(t *testing.T) {
	s := newProcess(t, blame.Config{})
	defer s.end()
	// Each step stands for a day, in which a few harmless goroutines start.
	for range 12 {
		var started sync.WaitGroup
		started.Add(3)
		for range 3 {
			go func() {
				started.Done()
				<-s.ctx.Done() // innocent
			}()
		}
		started.Wait()
		s.v.Age(24 * time.Hour)
		s.v.Step(t.Context(), blame.Situation{Rises: blame.Rises{goroutines: {}}})
	}
	var leaked atomic.Int64
	s.every(10*ms, func() {
		leaked.Add(1)
		go func() {
			<-s.ctx.Done() // guilty
		}()
	})
	for leaked.Load() < 10 {
		time.Sleep(ms)
	}
	s.v.Step(t.Context(), blame.Situation{Rises: blame.Rises{goroutines: {Leak: true, Rate: 100}}})
	s.wantGuilty(s.settle(goroutines).Found[goroutines].Suspects)
}

func TestLittleIsHeldBetweenCensuses(t *testing.T) {
	takes, goroutinesBefore := 0, runtime.NumGoroutine()
	s := newProcess(t, blame.Config{Censuses: []model.Census{{Name: "keys", Take: func(context.Context) ([]model.Tally, error) {
		takes++
		tallies := make([]model.Tally, 5000)
		for i := range tallies {
			tallies[i] = model.Tally{Group: fmt.Sprint("key ", i), Amount: float64(i * takes)}
		}
		return tallies, nil
	}}}})
	s.leakBodies()
	s.settle(goroutines, memory)
	s.v.AwaitSlowCensuses()
	s.end()
	live := func() float64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	// The leaked connections have been closed. The server keeps its listener, and the client two idle ones.
	for runtime.NumGoroutine() > goroutinesBefore+10 {
		time.Sleep(ms)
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
