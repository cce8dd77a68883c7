package source

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

const (
	memory, heap, offheap = model.Memory, model.Heap, model.Offheap
	fds, pids             = model.FDs, model.PIDs
)

// A fixture has the built-in sources, whose grown groups a test sets by hand.
type fixture struct {
	all         []Source
	rises       map[model.Resource]Rise
	traces      *Attribution
	goroutines  *goroutineSource
	descriptors *descriptorSource
	children    *childSource
	heap        *heapSource
	offheap     *offheapSource
	// holders and totals stand in for their sources, and missed names one whose last census was refused.
	holders []Candidate
	totals  totals
	missed  Source
}

func newFixture() *fixture {
	v := &fixture{rises: map[model.Resource]Rise{}, traces: NewAttribution(code.NewMap(self.Binary{}, nil))}
	v.all = All(Env{Target: self.WithoutKernel(nil), Traces: v.traces})
	v.goroutines, v.descriptors, v.children = find[*goroutineSource](v.all), find[*descriptorSource](v.all), find[*childSource](v.all)
	v.heap, v.offheap = find[*heapSource](v.all), find[*offheapSource](v.all)
	return v
}

func find[S Source](all []Source) (found S) {
	for _, s := range all {
		if s, ok := s.(S); ok {
			found = s
		}
	}
	return found
}

func (v *fixture) offers() *Offers {
	o := &Offers{Round: Round{Rises: v.rises}}
	for _, s := range v.all {
		o.Missed = s == v.missed
		if s.Offer(o); s == v.all[0] {
			o.totals = v.totals
		}
	}
	o.Missed, o.Runtime.Stacks, o.Runtime.Goroutines = v.missed == Source(find[*holderSource](v.all)), 8<<20, 1<<10
	o.holders = o.dated(v.holders)
	return o
}

func TestTmpfsIsNotTraced(t *testing.T) {
	v := newFixture()
	v.offheap.grown = []grownGroup[struct{}]{{Growth: grew(tmpfsPart, 200<<20)}}
	if s := v.offers().Of(offheap)[0]; s.NeedsTrace || s.Function != "" {
		t.Errorf("got %+v", s)
	}
}

func TestChildrenExplainOnlyWhatTheyCanHold(t *testing.T) {
	for _, c := range []struct {
		part     uint64
		state    string
		children float64
		want     string
	}{
		{processesPart, "zombie", 5, "memory of other processes"},
		{processesPart, "live", 5, "memory of other processes for live child processes named sh"},
		{kernelPart, "zombie", 5, "kernel memory"},
		{kernelPart, "zombie", 20000, "kernel memory for zombie child processes named sh"},
	} {
		v := newFixture()
		v.offheap.grown = []grownGroup[struct{}]{{Growth: grew(c.part, 200<<20)}}
		v.children.grown = []grownGroup[childGroup]{{grew(9, c.children), childGroup{"sh", c.state}}}
		if got := v.offers().Of(offheap)[0].What; got != c.want {
			t.Errorf("%v children: got %q, want %q", c.children, got, c.want)
		}
	}
}

func TestGoroutinesExplainOnlyTheHeapTheyCanHold(t *testing.T) {
	const until = "k8s.io/apimachinery/pkg/util/wait.Until"
	for _, entry := range []string{until, "k8s.io/apimachinery/pkg/util/wait.(*Group).Start.func1"} {
		for n, want := range map[float64]bool{8: false, 8000: true} {
			v := newFixture()
			v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, n), stackOf("time.Sleep", "main.poll", until)}}
			v.heap.grown = []grownGroup[heapSite]{{grew(2, 500<<20), heapSite{stack: stackOf("k8s.io/api/batch/v1.(*Job).Unmarshal", entry)}}}
			if s := v.offers().Of(heap)[0]; (s.Function == "main.poll") != want {
				t.Errorf("%v goroutines, and a site under %s: %s", n, entry, s.What)
			}
		}
	}
}

func TestALineInDoubtIsWeak(t *testing.T) {
	v := newFixture()
	v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, 100), stackOf("net/http.(*persistConn).readLoop")}}
	v.children.grown = []grownGroup[childGroup]{{grew(2, 100), childGroup{"sh", "zombie"}}}
	v.offers()
	for _, f := range v.traces.answers {
		f.lines, f.confirmed, f.then = []lineShare{{ancestry.Candidate{Stack: stackOf("main.leak")}, 1}}, true, grew(0, 100)
	}
	for _, weak := range []bool{false, true} {
		for _, resource := range []model.Resource{model.Goroutines, pids} {
			if s := v.offers().Rank(resource, nil).Candidates[0]; s.Weak != weak || s.Function != "main.leak" {
				t.Errorf("%s: got %+v, want weak %t", resource, s.Suspect, weak)
			}
		}
		v.traces.MarkStale()
	}
}

func TestAGroupTooSmallForTheLeakIsWeak(t *testing.T) {
	for _, c := range []struct {
		items        float64
		weak, series bool
	}{{10, true, false}, {1000, true, false}, {4000, false, false}, {1000, true, true}, {100_000, false, true}} {
		v, user := newFixture(), new(userSource)
		v.all, v.rises[heap] = append(v.all, user), Rise{Rate: grew(0, 500<<20).Rate}
		user.grown = []grownGroup[model.Tally]{{Growth: grew(1, c.items)}}
		user.countsSeries.Store(c.series)
		if s := v.offers().Rank(heap, nil).Candidates[0]; s.Weak != c.weak {
			t.Errorf("%+v: weak %t", c, s.Weak)
		}
	}
}

func TestARoutineCheckLeavesALineSureForAWhile(t *testing.T) {
	for _, c := range []struct {
		times, pace float64
		open, weak  bool
	}{{3, 1, false, false}, {5, 1, true, false}, {9, 1, true, true}, {2, 3, true, true}} {
		v := newFixture()
		now := grew(1, 100*c.times)
		now.Rising, now.Rate = true, c.pace*grew(1, 100).Rate
		v.goroutines.grown = []grownGroup[*code.Stack]{{now, stackOf("net/http.(*persistConn).readLoop")}}
		v.offers()
		for _, f := range v.traces.answers {
			f.lines, f.confirmed, f.then = []lineShare{{ancestry.Candidate{Stack: stackOf("main.leak")}, 1}}, true, grew(1, 100)
		}
		if s := v.offers().Rank(model.Goroutines, nil).Candidates[0]; s.NeedsTrace != c.open || s.Weak != c.weak {
			t.Errorf("%+v: got open %t, weak %t", c, s.NeedsTrace, s.Weak)
		}
	}
}

func TestAFlatHeapIsNoSuspectBesideAnotherCause(t *testing.T) {
	for _, c := range []struct {
		heapRises bool
		tmpfs     float64
		want      int
	}{{false, 100 << 20, 1}, {true, 100 << 20, 2}} {
		v := newFixture()
		v.rises[memory] = Rise{Leak: true, Rate: grew(0, c.tmpfs).Rate}
		if c.heapRises {
			v.rises[heap] = Rise{Rate: grew(0, 15<<20).Rate}
		}
		v.offheap.grown = []grownGroup[struct{}]{{Growth: grew(tmpfsPart, c.tmpfs)}}
		v.heap.grown = []grownGroup[heapSite]{{grew(2, 15<<20), heapSite{stack: stackOf("main.update")}}}
		if got := v.offers().Rank(memory, nil).Candidates; len(got) != c.want {
			t.Errorf("%+v: got %d suspects", c, len(got))
		}
	}
}
