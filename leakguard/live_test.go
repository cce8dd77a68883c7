package leakguard_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// These tests run the whole guard on this process, on the real clock.

func startLive(ctx context.Context, t *testing.T, opts leakguard.Options) *leakguard.Guard {
	t.Helper()
	opts.Logger = slog.New(slog.DiscardHandler)
	g, err := leakguard.Start(ctx, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Stop)
	return g
}

// eventually waits for check to have nothing to complain of.
func eventually(t *testing.T, check func() (complaint string)) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

func verdictIs(g *leakguard.Guard, r leakguard.Resource, want leakguard.Verdict) func() string {
	return func() string {
		if f, _ := g.Status().Finding(r); f.Verdict != want {
			return fmt.Sprintf("%s never became %s:\n%s", r, want, g.Status().Markdown())
		}
		return ""
	}
}

// park keeps level(story time) goroutines alive until the test ends.
func park(t *testing.T, speedup float64, level func(age time.Duration) float64) {
	began, leave := time.Now(), make(chan struct{})
	go func() {
		defer close(leave)
		for n := 0; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			want := int(level(time.Since(began) * time.Duration(speedup)))
			for ; n < want; n++ {
				go func() { <-leave }()
			}
			for ; n > want; n-- {
				leave <- struct{}{}
			}
		}
	}()
}

func openFiles() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

func TestNothingIsLeftBehind(t *testing.T) {
	for _, how := range []string{"Stop", "cancel"} {
		t.Run(how, func(t *testing.T) {
			openFiles() // the runtime's poller opens its own on first use
			files := openFiles()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			opts := leakguard.Options{
				Dir: t.TempDir(), Speedup: 2000,
				OnEvent: func(ctx context.Context, _ leakguard.Event) { <-ctx.Done() },
				Gauges:  []leakguard.Gauge{{Name: "g", Read: func(ctx context.Context) (float64, error) { <-ctx.Done(); return 0, ctx.Err() }}},
				Restart: leakguard.RestartOptions{Shutdown: func(error) {}},
			}
			// Two guards share the process, the Dir and the tracer, and are stopped in mid-investigation.
			guards := []*leakguard.Guard{startLive(ctx, t, opts), startLive(ctx, t, opts)}
			park(t, opts.Speedup, func(age time.Duration) float64 { return min(20000, 600*age.Hours()) })
			for _, g := range guards {
				eventually(t, verdictIs(g, leakguard.Goroutines, leakguard.Leak))
				if _, err := g.Dump(ctx); err != nil {
					t.Error(err)
				}
			}
			for _, g := range guards {
				if how == "Stop" {
					g.Stop()
					g.Stop()
				}
			}
			if how == "cancel" {
				cancel()
			}
			stacks := make([]byte, 16<<20)
			eventually(t, func() string {
				for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
					if strings.Contains(stack, "/leakguard.") || strings.Contains(stack, "go-leakguard/internal") || strings.Contains(stack, "runtime/trace") {
						return "still running:\n" + stack
					}
				}
				if now := openFiles(); now > files {
					return fmt.Sprintf("%d descriptors before, and %d after", files, now)
				}
				return ""
			})
			if s := guards[0].Status(); len(s.Findings) != 8 || guards[0].Err() != nil || len(guards[0].History(leakguard.Goroutines)) == 0 {
				t.Errorf("after the end: %+v, %v", s, guards[0].Err())
			}
		})
	}
}

func TestZeroOptionsReadThisProcess(t *testing.T) {
	runtime.GC()
	g := startLive(t.Context(), t, leakguard.Options{})
	resources := []leakguard.Resource{leakguard.Heap, leakguard.Goroutines, leakguard.Threads}
	if runtime.GOOS == "linux" {
		resources = append(resources, leakguard.Memory, leakguard.FDs)
	}
	for _, r := range resources {
		if f, _ := g.Status().Finding(r); f.Verdict != leakguard.Learning || f.Value == nil || *f.Value <= 0 {
			t.Errorf("%+v", f)
		}
	}
	if _, err := g.Dump(t.Context()); !errors.Is(err, leakguard.ErrNoDir) {
		t.Errorf("Dump gave %v", err)
	}
}

func TestWarmUpThatLevelsOffNearItsBudgetIsTight(t *testing.T) {
	const speedup, budget = 500, 5000
	var alarms atomic.Int32
	g := startLive(t.Context(), t, leakguard.Options{
		Speedup: speedup,
		Limits:  map[leakguard.Resource]float64{leakguard.Goroutines: budget},
		Restart: leakguard.RestartOptions{Shutdown: func(error) { alarms.Add(1) }},
		OnEvent: func(_ context.Context, e leakguard.Event) {
			if e.Finding.Resource == leakguard.Goroutines && e.Finding.Verdict == leakguard.Leak {
				alarms.Add(1)
			}
		},
	})
	park(t, speedup, func(age time.Duration) float64 { return 0.92 * budget * (1 - math.Exp(-age.Minutes()/4)) })
	eventually(t, verdictIs(g, leakguard.Goroutines, leakguard.Tight))
	g.Stop()
	if f, _ := g.Status().Finding(leakguard.Goroutines); alarms.Load() > 0 || f.SuggestedLimit == nil || *f.SuggestedLimit <= budget {
		t.Errorf("%d alarms; %+v", alarms.Load(), f)
	}
}

func TestLeakUnderADailyLoadIsALeak(t *testing.T) {
	const speedup, budget, day = 100_000, 10_000, 24 * time.Hour
	g := startLive(t.Context(), t, leakguard.Options{Speedup: speedup, Limits: map[leakguard.Resource]float64{leakguard.Goroutines: budget}})
	park(t, speedup, func(age time.Duration) float64 {
		days := float64(age) / float64(day)
		return min(budget, 2000+600*(1-math.Cos(2*math.Pi*days))+500*days)
	})
	eventually(t, verdictIs(g, leakguard.Goroutines, leakguard.Leak))
}

func TestExitAfterEndsAShutdownThatHangs(t *testing.T) {
	if dir := os.Getenv("LEAKGUARD_TEST_HANG"); dir != "" {
		ctx, stop := context.WithCancelCause(t.Context())
		g := startLive(ctx, t, leakguard.Options{
			Speedup: 2000,
			Limits:  map[leakguard.Resource]float64{leakguard.Goroutines: 3000},
			Restart: leakguard.RestartOptions{Shutdown: stop, ExitAfter: time.Second, TerminationLog: filepath.Join(dir, "log")},
		})
		park(t, 2000, func(age time.Duration) float64 { return min(30000, 3000*age.Hours()) })
		<-ctx.Done()
		g.Stop()
		fmt.Println("hanging after", g.Err())
		time.Sleep(time.Hour)
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	dir := t.TempDir()
	cmd.Env = append(os.Environ(), "LEAKGUARD_TEST_HANG="+dir)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || strings.Contains(string(out), "FAIL") || !strings.Contains(string(out), "hanging after leakguard: restarting") {
		t.Errorf("%v\n%s", err, out)
	}
}
