package self_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/internal/testrig/parked"
)

const secret = "made-up-token"

func fromRuntime(t testing.TB) target.GoroutineProfiler {
	if err := heapwalk.Supported(); err != nil {
		t.Skip(err)
	}
	finder, _ := heapwalk.Search{}.NewFinder(nil, 1)
	return self.NewGoroutineProfiler(finder)
}

func take(t testing.TB, c target.GoroutineProfiler) *target.GoroutineCensus {
	t.Helper()
	census, err := c.Take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return census
}

// withLabels starts goroutines that each have a label's value of their own.
func withLabels(t testing.TB, n int) {
	for i := range n {
		pprof.Do(t.Context(), pprof.Labels("authorization", fmt.Sprint(secret, i)), func(context.Context) { parked.Goroutines(t, 1, 1) })
	}
}

type waiter interface{ wait(context.Context) }
type inlined struct{ _ int }

func (inlined) wait(ctx context.Context) { receive(ctx.Done()) }
func receive[T any](c <-chan T)          { <-c }

//go:noinline
func waitThrough(ctx context.Context, w waiter) { w.wait(ctx) }

// byStack describes the groups of at least some size.
func byStack(c *target.GoroutineCensus, least int) map[string]int {
	counts := map[string]int{}
	for _, g := range c.Groups {
		text := fmt.Sprint(g.LabelKeys)
		for _, f := range g.Stack.Frames(nil) {
			text += fmt.Sprintf(" %s:%d", f.Function, f.Line)
		}
		if g.Count >= least {
			counts[text] += g.Count
		}
	}
	return counts
}

func TestTheRuntimesTablesGiveWhatItsProfileDoes(t *testing.T) {
	const n = 20
	direct, ctx := fromRuntime(t), t.Context()
	parked.Goroutines(t, n, 1)
	parked.Goroutines(t, n, 200)
	withLabels(t, n)
	var lock sync.Mutex
	lock.Lock()
	defer lock.Unlock()
	for range n {
		go receive(ctx.Done())
		go waitThrough(ctx, &inlined{})
		go func() { lock.Lock(); defer lock.Unlock() }()
	}
	var got, want map[string]int
	for tries := 0; len(want) < 6 || !maps.Equal(got, want); tries++ { // until all have blocked
		if tries == 1000 {
			t.Fatalf("got\n%s\nwant\n%s", strings.Join(slices.Sorted(maps.Keys(got)), "\n"), strings.Join(slices.Sorted(maps.Keys(want)), "\n"))
		}
		runtime.Gosched()
		got, want = byStack(take(t, direct), n), byStack(take(t, self.NewGoroutineProfiler(nil)), n)
	}
}

func TestGoroutinesThatComeAndGoAreReadSafely(t *testing.T) {
	counter := fromRuntime(t)
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	var deepen func(int)
	deepen = func(n int) {
		if runtime.Gosched(); n > 0 {
			deepen(n - 1)
		}
	}
	for i := range 50 {
		busy.Go(func() {
			for ctx.Err() == nil {
				var one sync.WaitGroup
				pprof.Do(ctx, pprof.Labels("key", secret), func(context.Context) { one.Go(func() { deepen(20 * i) }) })
				one.Wait()
			}
		})
	}
	for i := range 200 {
		if i%20 == 0 {
			runtime.GC() // shrinks stacks, and frees labels
		}
		for _, g := range take(t, counter).Groups {
			if len(g.LabelKeys) > 0 && !slices.Equal(g.LabelKeys, []string{"key"}) {
				t.Fatalf("the labels' keys are %q", g.LabelKeys)
			}
		}
	}
}

func TestPprofReadsTheProfileAndFindsNoLabelsValue(t *testing.T) {
	withLabels(t, 30)
	profile := take(t, self.NewGoroutineProfiler(nil)).Profile("a comment")
	path := filepath.Join(t.TempDir(), "goroutine.pprof")
	if err := os.WriteFile(path, profile, 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-raw", path).CombinedOutput()
	for _, want := range []string{"goroutine/count", "a comment", "authorization", "parked.parkDeep", "parked.go:"} {
		if err != nil || !strings.Contains(string(out), want) || strings.Contains(string(out), secret) {
			t.Fatalf("%v; want %q and no secret in\n%s", err, want, out)
		}
	}
}

// manyStacks has more stacks than a census has room for, and the one that leaks comes last.
type manyStacks struct{ err error }

func (m manyStacks) ReadGoroutines(_ context.Context, visit func([]uintptr, []string)) error {
	pcs := make([]uintptr, 1)
	runtime.Callers(1, pcs)
	for i := range 10_000 {
		visit(pcs, []string{fmt.Sprint("key", min(i, 9000))})
	}
	return m.err
}

func TestTheLargestGroupSurvivesAFullTable(t *testing.T) {
	c := take(t, self.NewGoroutineProfiler(manyStacks{}))
	if first := c.Groups[0]; c.Total != 10_000 || len(c.Groups) > 2048 || first.Count != 1000 || first.LabelKeys[0] != "key9000" {
		t.Errorf("%d goroutines in %d groups, and first %+v", c.Total, len(c.Groups), first)
	}
}

func TestTheProfileTakesOverFromAReaderThatFails(t *testing.T) {
	parked.Goroutines(t, 1000, 1)
	counter := self.NewGoroutineProfiler(manyStacks{errors.New("broken")})
	before := counter.Price()
	if _, err := counter.Take(t.Context()); err == nil || counter.Last() != nil || counter.Price().Heap <= before.Heap {
		t.Errorf("got %v, and a price of %+v after %+v", err, counter.Price(), before)
	}
	if c := take(t, counter); c.Total < 1000 || c.Total > 2000 {
		t.Errorf("%d goroutines", c.Total)
	}
}
