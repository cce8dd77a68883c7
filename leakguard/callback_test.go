package leakguard

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type handlerFunc func()

func (handlerFunc) Enabled(context.Context, slog.Level) bool    { return true }
func (h handlerFunc) Handle(context.Context, slog.Record) error { h(); return nil }
func (h handlerFunc) WithAttrs([]slog.Attr) slog.Handler        { return h }
func (h handlerFunc) WithGroup(string) slog.Handler             { return h }

// everywhere puts one function in every callback.
func everywhere(fn func()) Options {
	return Options{
		Logger:   slog.New(handlerFunc(fn)),
		OnEvent:  func(context.Context, Event) { fn() },
		Gauges:   []Gauge{{Name: "g", Read: func(context.Context) (float64, error) { fn(); return 1, nil }}},
		Censuses: []Census{{Name: "things", Resources: []Resource{FDs}, Take: func(context.Context) ([]Tally, error) { fn(); return nil, nil }}},
		Restart:  RestartOptions{Permit: func(context.Context) error { fn(); return nil }, Shutdown: func(error) { fn() }},
	}
}

const callbacks = 6

func TestBadCallbacksStopNeitherSamplingNorARestart(t *testing.T) {
	for _, name := range []string{"block", "panic", "goexit", "call back"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var guard atomic.Pointer[Guard]
				var calls, dumps atomic.Int32
				release := make(chan struct{})
				defer close(release)
				opts := everywhere(func() {
					calls.Add(1)
					switch g := guard.Load(); {
					case name == "block":
						<-release
					case name == "panic":
						panic("boom")
					case name == "goexit":
						runtime.Goexit()
					case g != nil:
						g.Status()
						g.History(FDs)
						g.Subscribe(func(context.Context, Event) {})()
						if dumps.Add(1) < 10 {
							_, _ = g.Dump(context.Background())
						}
					}
				})
				opts.Dir = t.TempDir()
				r := newRig(t, opts, fdLeak)
				guard.Store(r.Guard)
				r.pass(time.Minute)
				early := runtime.NumGoroutine()
				r.pass(fdLife - time.Minute)
				r.restartedBy(fdLife)

				health := r.Status().Health
				if health.Samples < uint64(fdLife/defaultInterval) || (len(r.failures()) > 0) != (name != "call back") {
					t.Errorf("health %+v", health)
				}
				if late := runtime.NumGoroutine(); late > early+callbacks {
					t.Errorf("goroutines went from %d to %d", early, late)
				}
				if n := calls.Load(); name == "block" && n != callbacks {
					t.Errorf("%d calls are stuck, want one for each of the %d callbacks", n, callbacks)
				}
				began := time.Now()
				if r.Stop(); time.Since(began) > time.Second {
					t.Errorf("Stop took %v", time.Since(began))
				}
			})
		})
	}
}

func TestStopAndDumpFromEveryCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard atomic.Pointer[Guard]
		var returned atomic.Int32
		opts := everywhere(func() {
			if g := guard.Load(); g != nil {
				_, _ = g.Dump(context.Background())
				g.Stop()
				returned.Add(1)
			}
		})
		opts.Dir = t.TempDir()
		r := newRig(t, opts, fdLeak)
		guard.Store(r.Guard)
		r.pass(time.Minute)
		if _, err := r.Dump(t.Context()); !errors.Is(err, ErrStopped) || returned.Load() == 0 {
			t.Errorf("Dump gave %v, and %d calls of Stop returned", err, returned.Load())
		}
	})
}

func TestFailedGaugeIsUnavailableAndNeverZero(t *testing.T) {
	for name, fail := range map[string]func() (float64, error){
		"API is down": func() (float64, error) { return 0, errors.New("API is down") },
		"NaN":         func() (float64, error) { return math.NaN(), nil },
		"+Inf":        func() (float64, error) { return math.Inf(1), nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failing atomic.Bool
				r := newRig(t, Options{Gauges: []Gauge{{Name: "nodes", Read: func(context.Context) (float64, error) {
					if failing.Load() {
						return fail()
					}
					return 7, nil
				}}}}, healthy)
				r.pass(time.Hour)
				failing.Store(true)
				r.pass(time.Hour)
				f, s := r.finding("app:nodes"), r.Status()
				if f.Verdict != Unavailable || f.Value != nil || !slices.Equal(s.Health.Blind, []Resource{"app:nodes"}) || len(s.Notes) != 1 {
					t.Errorf("%+v in %+v", f, s)
				}
				wantText(t, f.Reason, name)
				r.one(EventFailure)

				failing.Store(false)
				r.pass(time.Hour)
				if f, s := r.finding("app:nodes"), r.Status(); f.Verdict != Stable || len(s.Notes)+len(s.Health.Blind) > 0 {
					t.Errorf("%+v in %+v", f, s)
				}
				if i := slices.IndexFunc(r.History("app:nodes"), func(p Point) bool { return p.Low != 7 }); i >= 0 {
					t.Errorf("the history has %+v", r.History("app:nodes")[i])
				}
			})
		})
	}
}

func TestCancelledSubscriberHearsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, fdLeak)
		var heard atomic.Int32
		cancel := r.Subscribe(func(context.Context, Event) { heard.Add(1) })
		r.pass(11 * time.Minute)
		cancel()
		before := heard.Load()
		r.pass(fdLife)
		if before == 0 || heard.Load() != before {
			t.Errorf("heard %d events, then %d", before, heard.Load())
		}
	})
}

func TestTheDefaultLoggerMayBeSetAfterStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer slog.SetDefault(slog.Default())
		defer log.SetFlags(log.Flags())
		defer log.SetOutput(log.Writer())
		slog.SetDefault(slog.New(slog.DiscardHandler))
		opts, _ := Options{DisableTrace: true}.withDefaults()
		r := &rig{t: t, Guard: startOn(t.Context(), &opts, script(fdLeak))}
		defer r.Stop()
		slog.SetDefault(slog.New(slog.NewTextHandler(r, nil)))
		r.pass(fdLife)
		if len(r.lines("level=WARN msg=leak")) != 1 {
			t.Errorf("the log has %q", r.lines(""))
		}
	})
}
