package leakguard

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func TestRestartTakesItsStepsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		termination := filepath.Join(t.TempDir(), "termination-log")
		var guard atomic.Pointer[Guard]
		var mu sync.Mutex
		var steps []string
		var drainBegan time.Time
		note := func(step string, ready bool) {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, step)
			if got := guard.Load().Ready() == nil; got != ready {
				t.Errorf("at %s, ready is %v", step, got)
			}
			if step == "event" {
				drainBegan = time.Now()
			} else if drained := time.Since(drainBegan); step == "shutdown" && drained != defaultDrain {
				t.Errorf("drained for %v", drained)
			}
		}
		r := newRig(t, Options{
			Dir: t.TempDir(),
			OnEvent: func(_ context.Context, e Event) {
				if e.Kind == EventRestart {
					note("event", false)
				}
			},
			Restart: RestartOptions{
				TerminationLog: termination,
				Permit:         func(context.Context) error { note("permit", true); return nil },
				Shutdown: func(cause error) {
					note("shutdown", false)
					var restart *RestartError
					if !errors.Is(guard.Load().Err(), cause) || !errors.As(cause, &restart) || restart.Finding.Resource != FDs {
						t.Errorf("cause %v, Err %v", cause, guard.Load().Err())
					}
					if !errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
						t.Error("the cause does not pass for a cancellation")
					}
					message, _ := os.ReadFile(termination)
					wantText(t, string(message), "fds: leak at ", "of 1024")
				},
			},
		}, fdLeak)
		guard.Store(r.Guard)
		r.pass(fdLife)
		r.restartedBy(fdLife)
		if want := []string{"permit", "event", "shutdown"}; !slices.Equal(steps, want) {
			t.Errorf("steps %v, want %v", steps, want)
		}
		e := r.one(EventRestart)
		if profiles, _ := filepath.Glob(filepath.Join(e.Bundle, "*heap*")); len(profiles) == 0 || e.Restart.Unpermitted {
			t.Errorf("profiles %v in %q; %+v", profiles, e.Bundle, e.Restart)
		}
		r.Stop()
		if s := r.Status(); r.Err() == nil || s.Restart.State != RestartLeaving || s.Health.RecentRestarts != 1 {
			t.Errorf("after Stop: Err %v, %+v, %+v", r.Err(), s.Restart, s.Health)
		}
	})
}

func TestJitterSpreadsReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var jittered, prompt []*rig
		for range 3 {
			jittered = append(jittered, newRig(t, Options{}, fdLeak))
			prompt = append(prompt, newRig(t, Options{Restart: RestartOptions{Jitter: -1}}, fdLeak))
		}
		prompt[0].pass(fdLife)
		base, ages := prompt[0].restartedBy(fdLife), map[time.Duration]bool{}
		for i := range jittered {
			age := jittered[i].restartedBy(fdLife)
			if ages[age] = true; age < base || age > base+defaultJitter || prompt[i].restartedBy(fdLife) != base {
				t.Errorf("restarted at %v with jitter, and %v without", age, base)
			}
		}
		if len(ages) != len(jittered) {
			t.Errorf("restarted at %v", ages)
		}
	})
}

func TestPermitDelaysAndCannotVeto(t *testing.T) {
	var asked atomic.Int32
	for name, c := range map[string]struct {
		permit func(context.Context) error
		denial string
	}{
		"third time": {func(context.Context) error {
			if asked.Add(1) < 3 {
				return errors.New("not yet")
			}
			return nil
		}, ""},
		"never":  {func(context.Context) error { return errors.New("the other replica is down") }, "the other replica is down"},
		"waits":  {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, "without a permit"},
		"panics": {func(context.Context) error { panic("boom") }, "panicked: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				asked.Store(0)
				free := newRig(t, Options{Restart: RestartOptions{Jitter: -1}}, fdLeak)
				r := newRig(t, Options{Restart: RestartOptions{Jitter: -1, Permit: c.permit}}, fdLeak)
				r.pass(fdLife)
				delay, e := r.restartedBy(fdLife)-free.restartedBy(fdLife), r.one(EventRestart)
				if e.Restart.Unpermitted != (c.denial != "") || delay < 2*(5*time.Second) || (c.denial == "" && delay != 2*(5*time.Second)) {
					t.Errorf("delayed by %v: %+v", delay, e.Restart)
				}
				wantText(t, e.Message, c.denial)
			})
		})
	}
}

func TestRaisedLimitCallsOffAPendingRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var raised atomic.Bool
		r := newRig(t, Options{Restart: RestartOptions{Permit: func(context.Context) error {
			raised.Store(true)
			return errors.New("resizing")
		}}}, func(age time.Duration, s *model.Sample) {
			if fdLeak(age, s); raised.Load() {
				s.Readings[model.FDsIndex].Limit = 65536
			}
		})
		r.pass(2 * fdLife)
		r.neverRestarted()
		if s := r.Status(); !raised.Load() || s.Restart != nil || len(r.lines("restart called off")) != 1 {
			t.Errorf("restart %+v; the log:\n%s", s.Restart, r.lines(""))
		}
	})
}

func memoryLeak(life time.Duration, part func(*model.OffheapParts) *float64) script {
	return func(age time.Duration, s *model.Sample) {
		grown := 924 * mib * min(0.99, age.Seconds()/life.Seconds())
		s.Readings[model.MemoryIndex] = model.NewReading(100*mib+grown, 1024*mib)
		s.Readings[model.OffheapIndex] = model.NewReading(2*mib+grown, 0)
		*part(&s.Offheap) = grown
	}
}

func inMappings(p *model.OffheapParts) *float64 { return &p.Mappings }

func TestRefusalsSayWhy(t *testing.T) {
	for want, play := range map[string]script{
		"tmpfs":            memoryLeak(fdLife, func(p *model.OffheapParts) *float64 { return &p.Tmpfs }),
		"other processes":  memoryLeak(fdLife, func(p *model.OffheapParts) *float64 { return &p.OtherProcesses }),
		"younger than 10m": memoryLeak(5*time.Minute, inMappings),
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, Options{}, play)
				r.pass(fdLife)
				r.neverRestarted()
				wantText(t, r.one(EventRestartRefused).Restart.Reason, want)
			})
		})
	}
}

// Under GOMEMLIMIT, memory is called stable until shortly before the end, and its value hardly moves.
func TestALittleForeignGrowthStopsNoRestart(t *testing.T) {
	const life = 4 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			leaked, others := 500*mib*float64(age)/float64(life), 0.0
			if age > life*3/4 {
				others = 4 * mib * float64(age-life*3/4) / float64(life/4)
			}
			s.Collector.Squeezed, s.Offheap.OtherProcesses = true, others
			s.Readings[model.HeapIndex] = model.NewReading(500*mib+leaked, 1000*mib)
			s.Readings[model.MemoryIndex].Judged = 524*mib + leaked + others
			s.Readings[model.MemoryIndex].Value = max(1000*mib, 524*mib+leaked) + others
		})
		r.pass(life)
		if refused := r.kind(EventRestartRefused); len(refused) > 0 {
			t.Error(refused[0].Message)
		}
		r.restartedBy(life)
	})
}

func TestRunawayGaugeFiresTheHookAndNoRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r := newRig(t, Options{
			Gauges: []Gauge{{Name: "nodes", Read: func(context.Context) (float64, error) {
				return float64(10 + time.Since(began)/(20*time.Second)), nil
			}}},
			Limits: map[Resource]float64{"app:nodes": 100},
		}, healthy)
		r.pass(time.Hour)
		r.neverRestarted()
		events := r.kind(EventVerdict)
		i := slices.IndexFunc(events, func(e Event) bool { return e.Finding.Verdict == Leak })
		if i < 0 || events[i].Finding.Resource != "app:nodes" || *events[i].Finding.Value >= 50 {
			t.Errorf("want a leak before 50 nodes; the log:\n%s", r.lines(""))
		}
		wantText(t, r.one(EventRestartRefused).Message, "application's own gauge")
	})
}

func TestDryRunOnlySaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{Restart: RestartOptions{DryRun: true, Permit: func(context.Context) error {
			t.Error("a dry run asked for a permit")
			return nil
		}}}, fdLeak)
		r.pass(fdLife)
		r.neverRestarted()
		wantText(t, r.one(EventRestartDryRun).Message, "would restart", "fds: leak")
	})
}

func TestRestartBudgetHoldsAcrossLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := Options{Dir: t.TempDir(), Interval: time.Minute, Restart: RestartOptions{MaxRestarts: 2, Window: 5 * time.Hour}}
		// The third life's restart is refused; by the fourth's, the first has left the window.
		for life, allowed := range []bool{true, true, false, true} {
			r := newRig(t, opts, fdLeak)
			r.pass(fdLife)
			r.Stop()
			if allowed {
				r.restartedBy(fdLife)
			} else {
				r.neverRestarted()
				wantText(t, r.one(EventRestartRefused).Message, "budget of 2 restarts in 5h")
			}
			if life == 1 {
				wantText(t, strings.Join(r.lines("last life"), ""), "ending=restart", "with fds at 9")
			}
		}
	})
}

func TestRestartWarnsThatTheNextStartMayNotFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leak := memoryLeak(fdLife, inMappings)
		r := newRig(t, Options{}, func(age time.Duration, s *model.Sample) {
			if leak(age, s); age > 20*time.Second && age < 30*time.Second {
				s.Readings[model.MemoryIndex] = model.NewReading(900*mib, 1024*mib)
			}
		})
		r.pass(fdLife)
		r.restartedBy(fdLife)
		wantText(t, r.one(EventRestart).Message, "the next start may not fit", "900 MiB")
	})
}

func TestWaitingPermitIsNotOverruledOnceTheGrowthHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Bool
		r := newRig(t, Options{Restart: RestartOptions{Jitter: -1, Permit: func(ctx context.Context) error {
			asked.Store(true)
			<-ctx.Done()
			return ctx.Err()
		}}}, func(age time.Duration, s *model.Sample) { fdLeak(min(age/2, fdLife*935/1000), s) })
		r.pass(4 * fdLife)
		r.neverRestarted()
		if !asked.Load() {
			t.Error("no restart was ever pending")
		}
	})
}

func TestFailedReadsCallNoRestartOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{Restart: RestartOptions{Permit: func(context.Context) error { return errors.New("not yet") }}},
			func(age time.Duration, s *model.Sample) {
				if fdLeak(age, s); age%time.Minute < 10*time.Second {
					s.Readings[model.FDsIndex] = model.Reading{Err: errors.New("now and then")}
				}
			})
		r.pass(fdLife)
		r.restartedBy(fdLife)
		if len(r.lines("restart pending")) != 1 || len(r.warnings()) != 1 {
			t.Errorf("the log:\n%s", r.lines(""))
		}
	})
}

func TestRaisedLimitReachesTheHeapBeforeTheNextCollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		var collected time.Duration
		r := newRig(t, Options{Restart: RestartOptions{Jitter: -1, Permit: func(context.Context) error {
			if asked.Add(1) < 6 {
				return errors.New("resizing")
			}
			return nil
		}}}, func(age time.Duration, s *model.Sample) {
			fresh := age-collected >= 2*time.Minute
			if fresh {
				collected = age
			}
			s.Readings[model.HeapIndex] = model.NewReading((30+75*collected.Hours())*mib, 480*mib)
			if s.Readings[model.HeapIndex].Fresh = fresh; asked.Load() > 0 {
				s.Readings[model.HeapIndex].Limit *= 4
			}
		})
		r.pass(7 * time.Hour)
		r.neverRestarted()
		if asked.Load() == 0 {
			t.Error("no restart was ever pending")
		}
	})
}

func TestAnIgnoredShutdownIsReported(t *testing.T) {
	for _, guardStops := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var guard atomic.Pointer[rig]
			r := newRig(t, Options{Restart: RestartOptions{Shutdown: func(error) {
				if guardStops {
					guard.Load().cancel() // as when Shutdown cancels the guard's own context
				}
			}}}, fdLeak)
			guard.Store(r)
			r.pass(fdLife)
			e := r.one(EventFailure)
			if after := e.Time.Sub(r.Status().Started) - r.restartedBy(fdLife); after != defaultShutdownTime {
				t.Errorf("reported %v after Shutdown", after)
			}
			for _, text := range []string{e.Err.Error(), strings.Join(r.lines("level=ERROR msg=failure"), ""), strings.Join(r.Status().Notes, "")} {
				wantText(t, text, "still running 30s after Shutdown", "ExitAfter")
			}
		})
	}
}

func TestGrowthThatStopsNearTheLimitCallsOffARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stop = fdLife * 935 / 1000
		leak, began := memoryLeak(fdLife, inMappings), time.Now()
		r := newRig(t, Options{Restart: RestartOptions{Permit: func(context.Context) error {
			if time.Since(began) < stop+75*time.Second {
				return errors.New("the other replica is down")
			}
			return nil
		}}}, func(age time.Duration, s *model.Sample) { leak(min(age, stop), s) })
		r.pass(2 * fdLife)
		r.neverRestarted()
		if len(r.lines("restart pending")) != 1 || len(r.lines("restart called off")) != 1 || r.finding(Memory).Verdict != Tight {
			t.Errorf("the log:\n%s", r.lines(""))
		}
	})
}

func TestAFastClimbOfAnOldProcessNeedsNoVerdict(t *testing.T) {
	const calm, takes = time.Hour, 7 * time.Minute
	late := func(play script) script {
		return func(age time.Duration, s *model.Sample) { play(max(0, age-calm), s) }
	}
	synctest.Test(t, func(t *testing.T) {
		own := newRig(t, Options{}, late(memoryLeak(takes, inMappings)))
		files := newRig(t, Options{}, late(memoryLeak(takes, func(p *model.OffheapParts) *float64 { return &p.Tmpfs })))
		own.pass(calm + takes)
		if age := own.restartedBy(calm + takes); age < calm+takes*3/4 {
			t.Errorf("restarted at %v", age)
		}
		wantText(t, own.one(EventRestart).Message, "memory: spike", "within 4m")
		files.neverRestarted()
		wantText(t, files.one(EventRestartRefused).Message, "tmpfs")
	})
}
