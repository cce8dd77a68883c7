package heapwalk

import (
	"container/list"
	"container/ring"
	"context"
	"errors"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"weak"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

type ledger struct{ pods map[int]*pod }

//go:noinline
func newLedger() *ledger { return &ledger{map[int]*pod{}} }

func (l *ledger) add(count int) {
	for range count {
		l.pods[len(l.pods)] = newPod(len(l.pods))
	}
}

func newFinder(t *testing.T) *Finder {
	skipIfUnsupported(t)
	return New(Config{Duty: 1, IsUser: func(path string) bool { return path == reflect.TypeFor[ledger]().PkgPath() }})
}

// grow returns the holders after three walks.
func grow(t *testing.T, f *Finder, l *ledger) (holders []Holder) {
	for range 3 {
		l.add(500)
		holders = mustWalk(t, f)
	}
	return holders
}

func TestGrowthIsWhatItAloneRetains(t *testing.T) {
	f := newFinder(t)
	s := &struct {
		index map[int]*[4096]byte // first, so that it would own the shared values if it were not walked last
		cache map[int]*[4096]byte
	}{map[int]*[4096]byte{}, map[int]*[4096]byte{}}
	for i := range 1000 {
		s.cache[i] = new([4096]byte)
		s.index[i] = s.cache[i]
	}
	var holders []Holder
	keep := any(s)
	done := make(chan struct{})
	defer close(done)
	go func() { <-done; runtime.KeepAlive(keep) }()
	for range 4 {
		for range 200 {
			s.index[len(s.index)] = new([4096]byte)
		}
		holders = mustWalk(t, f)
	}
	if len(holders) != 1 {
		t.Fatalf("got %+v, want one holder", holders)
	}
	const alone, overhead = 800 * 4096, 128 << 10
	if h := holders[0]; h.Size < alone || h.Size > alone+overhead || h.Growth < h.Entries*4096 || h.Growth > h.Entries*4096+overhead {
		t.Errorf("got %+v, want a size of %d and 4096 bytes an entry", h, alone)
	}
}

func TestResetForgetsEarlierWalks(t *testing.T) {
	f, l := newFinder(t), newLedger()
	if got := grow(t, f, l); len(got) != 1 || got[0].Name != "heapwalk.ledger.pods" {
		t.Fatalf("got %+v, want the ledger", got)
	}
	f.Reset()
	l.add(500)
	if got := mustWalk(t, f); len(got) > 0 {
		t.Errorf("got %+v after Reset", got)
	}
	runtime.KeepAlive(l)
}

func TestFinderKeepsNothingAlive(t *testing.T) {
	f, l := newFinder(t), newLedger()
	holders := grow(t, f, l)
	first := weak.Make(l.pods[0])
	runtime.GC()
	if len(holders) == 0 || first.Value() != nil {
		t.Errorf("%d holders; the pod is at %p", len(holders), first.Value())
	}
	runtime.KeepAlive(f)
	runtime.KeepAlive(holders)
}

func TestWalkStopsNoWorld(t *testing.T) {
	f := newFinder(t)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	stops := func() (count uint64) {
		s := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}, {Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(s)
		for _, sample := range s {
			for _, n := range sample.Value.Float64Histogram().Counts {
				count += n
			}
		}
		return count
	}
	runtime.GC()
	before := stops()
	grow(t, f, newLedger())
	if after := stops(); after != before {
		t.Errorf("the world stopped %d times", after-before)
	}
}

func TestWalkReachesTheLiveHeapWithinItsCost(t *testing.T) {
	wide := heapShape{"wide", plain(func(size int) any { // far more large containers than a queue holds
		rows := make([][]*listNode, size/2500)
		for i := range rows {
			rows[i] = make([]*listNode, 100)
			for j := range rows[i] {
				rows[i][j] = new(listNode)
			}
		}
		return rows
	})}
	reflected := heapShape{"made by reflect", plain(func(size int) any {
		type entry struct{ value *[256]byte }
		m := reflect.MakeMap(reflect.MapOf(reflect.TypeFor[int16](), reflect.TypeFor[*entry]()))
		array := reflect.New(reflect.ArrayOf(size/300, reflect.TypeFor[*entry]())).Elem()
		for i := range array.Len() {
			array.Index(i).Set(reflect.ValueOf(&entry{new([256]byte)}))
			m.SetMapIndex(reflect.ValueOf(int16(i)), reflect.ValueOf(new(entry)))
		}
		return []any{m.Interface(), array.Addr().Interface()}
	})}
	finalized := heapShape{"kept by finalizers and cleanups", func(size int) (any, func()) {
		var all []weak.Pointer[listNode]
		var cleanups []runtime.Cleanup
		for range size / 4200 {
			ring, other := &listNode{value: &new([256]int64)[0]}, &listNode{value: &new([256]int64)[0]}
			ring.next = &listNode{next: ring}
			runtime.SetFinalizer(ring, func(*listNode) {})
			all, cleanups = append(all, weak.Make(ring.next)), append(cleanups, runtime.AddCleanup(other, func([]*listNode) {}, []*listNode{other}))
		}
		return all, func() {
			for i := range all {
				runtime.SetFinalizer(all[i].Value().next, nil)
				cleanups[i].Stop()
			}
		}
	}}
	deferred := heapShape{"kept by deferred calls", func(size int) (any, func()) {
		ready, stop := make(chan struct{}), make(chan struct{})
		wait := func() {
			defer runtime.Gosched() // beside one in a loop, this has a record on the stack
			for range 1 {
				defer runtime.Gosched()
			}
			close(ready)
			<-stop
		}
		go func() {
			for i := range size / 1700 {
				defer runtime.KeepAlive(newPod(i))
			}
			wait()
		}()
		<-ready
		return nil, func() { close(stop) }
	}}
	// Stacks count towards the bytes reached, and would hide a miss.
	shapes := append([]heapShape{wide, reflected, finalized, deferred}, heapShapes[:len(heapShapes)-1]...)
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			f := newFinder(t)
			data, stop := shape.build(16 << 20)
			defer stop()
			runtime.GC()
			runtime.GC() // empties the pools
			live := readMetric("/gc/heap/live:bytes")
			for range 2 {
				_, bound, _ := f.Cost()
				if got := allocatedBy(func() { mustWalk(t, f) }); float64(got) > bound {
					t.Errorf("allocated %d bytes, over the bound of %.0f", got, bound)
				}
			}
			if share := float64(f.last.bytes) / float64(live); share < 0.99 || share > 1.02 || f.last.dropped+f.last.faults > 0 {
				t.Errorf("reached %.4f of the live heap: %+v", share, f.last)
			}
			runtime.KeepAlive(data)
		})
	}
}

func TestCanceledWalkCountsForNothing(t *testing.T) {
	f, l := newFinder(t), newLedger()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var holders []Holder
	for range 3 {
		if _, err := f.Walk(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the context's error", err)
		}
		l.add(500)
		holders = mustWalk(t, f)
	}
	if len(holders) != 1 || holders[0].Entries != 1000 {
		t.Errorf("got %+v, want 1000 more entries", holders)
	}
	runtime.KeepAlive(l)
}

func TestFailedSelfTestIsSticky(t *testing.T) {
	f, cause, calls := newFinder(t), errors.New("no arenas"), 0
	f.locate = func(rt.Memory, rt.Pause) (*rt.Runtime, error) { calls++; return nil, cause }
	for range 2 {
		if _, err := f.Walk(t.Context()); !errors.Is(err, cause) || calls != 1 {
			t.Errorf("got %v after %d tests", err, calls)
		}
		f.Reset()
	}
}

func TestPanicBecomesAnError(t *testing.T) {
	skipIfUnsupported(t)
	f := New(Config{IsUser: func(string) bool { panic("in IsUser") }})
	if _, err := f.Walk(t.Context()); err == nil || !strings.Contains(err.Error(), "in IsUser") {
		t.Errorf("got %v", err)
	}
}

func TestSymbolNames(t *testing.T) {
	for _, c := range []struct{ symbol, short, pkg string }{
		{"main.run.func1", "main.run.func1", "main"},
		{"example.com/a/b.(*T).Run", "b.(*T).Run", "example.com/a/b"},
		{"gopkg.in/yaml%2ev3.cache", "yaml%2ev3.cache", "gopkg.in/yaml.v3"},
		{"example.com/a.Get[example.com/b.T]", "a.Get[example.com/b.T]", "example.com/a"},
		{"", "", ""},
	} {
		if short, pkg := rt.ShortName(c.symbol), rt.PackageOf(c.symbol); short != c.short || pkg != c.pkg {
			t.Errorf("%q: got %q in %q", c.symbol, short, pkg)
		}
	}
}

func TestAClosureIsNamedByWhereItIsWritten(t *testing.T) {
	for function, want := range map[string]string{
		"main.watch.func2": "main.watch",
		"example.com/a/b.(*T[go.shape.int]).Run.func1.2": "b.(*T).Run",
		"main.(*client).close-fm":                        "main.(*client).close",
		"main.restConfig.(*Config).Wrap.Wrappers.func2":  "Wrappers (transport/config.go:7)",
		"main.run.(*Config).Wrap.func1":                  "(*Config).Wrap (transport/config.go:7)",
	} {
		if got, _ := writtenIn(rt.Call{Function: function, File: "/src/transport/config.go", Line: 7}); got != want {
			t.Errorf("%s: got %q, want %q", function, got, want)
		}
	}
}

// A watcher stands for the guard, whose options lead to what the program gave it.
type watcher struct{ config struct{ census any } }

func TestAPathDoesNotRunThroughTheGuard(t *testing.T) {
	skipIfUnsupported(t)
	// Only package list is the user's, so this one is the guard's.
	f := New(Config{Duty: 1, IsUser: func(path string) bool { return path == "container/list" }})
	alone, shared := list.New(), list.New()
	w := new(watcher)
	w.config.census, forked = []*list.List{alone, shared}, w
	beside = &ring.Ring{Value: &ring.Ring{Value: &ring.Ring{Value: shared}}} // the longer way
	defer func() { forked, beside = nil, nil }()
	var paths []string
	for range 3 {
		for range 500 {
			w.config.census.([]*list.List)[0].PushBack(new([2048]byte))
			w.config.census.([]*list.List)[1].PushBack(new([1024]byte))
		}
		paths = nil
		for _, h := range mustWalk(t, f) {
			paths = append(paths, strings.Join(h.Path, " "))
		}
	}
	if len(paths) != 2 || !strings.HasPrefix(paths[0], "list.List.root") || !strings.Contains(paths[1], "ring.Ring.Value list.List.root") {
		t.Errorf("got %q", paths)
	}
}

var beside any

// A fork has two paths to each thing below it, so nested ones have thousands.
type fork[T any] struct{ left, right *T }

func forks[T any](below func() *T) func() *fork[T] {
	return func() *fork[T] { return &fork[T]{below(), below()} }
}

var forked any

func TestAWalkAsksForWhatItsCostDidNotForesee(t *testing.T) {
	f := newFinder(t)
	mustWalk(t, f)
	defer func() { forked = nil }()
	forked = forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(forks(func() *listNode { return new(listNode) }))))))))))))()
	refusal := errors.New("no room")
	if _, err := f.walkWithin(t.Context(), 1, func(float64) error { return refusal }); !errors.Is(err, refusal) {
		t.Fatalf("a walk that was refused more memory gave %v", err)
	}
	_, _, granted := f.Cost()
	if _, err := f.walkWithin(t.Context(), 1, func(bytes float64) error { granted += bytes; return nil }); err != nil {
		t.Fatal(err)
	}
	if _, _, next := f.Cost(); float64(f.touched) > granted || next < float64(f.touched) || next > 1.5*float64(f.touched) {
		t.Errorf("it touched %d bytes of the %.0f granted, and the next walk is priced at %.0f", f.touched, granted, next)
	}
}
