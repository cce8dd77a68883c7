package blame

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

func TestTmpfsIsNotTraced(t *testing.T) {
	v := New(Config{})
	v.offheap.grown = []grower[struct{}]{{Growth: grew(tmpfsPart, 200<<20)}}
	if s := v.stories()[offheap][0]; s.open || s.Function != "" {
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
		v := New(Config{})
		v.offheap.grown = []grower[struct{}]{{Growth: grew(c.part, 200<<20)}}
		v.children.grown = []grower[childGroup]{{grew(9, c.children), childGroup{"sh", c.state}}}
		if got := v.stories()[offheap][0].What; got != c.want {
			t.Errorf("%v children: got %q, want %q", c.children, got, c.want)
		}
	}
}

func TestGoroutinesExplainOnlyTheHeapTheyCanHold(t *testing.T) {
	const until = "k8s.io/apimachinery/pkg/util/wait.Until"
	for _, entry := range []string{until, "k8s.io/apimachinery/pkg/util/wait.(*Group).Start.func1"} {
		for n, want := range map[float64]bool{8: false, 8000: true} {
			v := New(Config{})
			v.goroutines.grown = []grower[*code.Stack]{{grew(1, n), stackOf("time.Sleep", "main.poll", until)}}
			v.heap.grown = []grower[heapSite]{{grew(2, 500<<20), heapSite{stack: stackOf("k8s.io/api/batch/v1.(*Job).Unmarshal", entry)}}}
			if s := v.stories()[heap][0]; (s.Function == "main.poll") != want {
				t.Errorf("%v goroutines, and a site under %s: %s", n, entry, s.What)
			}
		}
	}
}

func TestALineInDoubtIsWeak(t *testing.T) {
	v := New(Config{})
	v.goroutines.grown = []grower[*code.Stack]{{grew(1, 100), stackOf("net/http.(*persistConn).readLoop")}}
	v.children.grown = []grower[childGroup]{{grew(2, 100), childGroup{"sh", "zombie"}}}
	v.stories()
	for _, f := range v.tracer.findings {
		f.places, f.firm, f.then = []place{{ancestry.Candidate{Stack: stackOf("main.leak")}, 1}}, true, grew(0, 100)
	}
	for _, weak := range []bool{false, true} {
		for _, resource := range []string{goroutines, pids} {
			if s := shortlist(v.stories()[resource])[0]; s.Weak != weak || s.Function != "main.leak" {
				t.Errorf("%s: got %+v, want weak %t", resource, s.Suspect, weak)
			}
		}
		v.tracer.doubt()
	}
}

func TestAGroupTooSmallForTheLeakIsWeak(t *testing.T) {
	for _, c := range []struct {
		census       string
		items        float64
		weak, series bool
	}{
		{"cached objects", 10, true, false},
		{"cached objects", 1000, false, false},
		{"metric exporters", 1000, false, false},
		{SeriesCensus, 1000, true, true},
		{SeriesCensus, 100_000, false, true},
	} {
		v := New(Config{Censuses: []Census{{Name: c.census}}})
		v.aim(Situation{Targets: []Target{{Resource: heap, Rate: grew(0, 500<<20).Rate}}})
		v.custom[0].grown = []grower[Tally]{{Growth: grew(1, c.items)}}
		if s := v.shortlists()[heap][0]; s.Weak != c.weak || s.series != c.series {
			t.Errorf("%v %s: weak %t, series %t", c.items, c.census, s.Weak, s.series)
		}
	}
}

func TestABusyCallerIsNotBlamedForAContextsMapOfChildren(t *testing.T) {
	v := New(Config{})
	v.heap.grown = []grower[heapSite]{
		{grew(1, 4<<20), heapSite{stack: stackOf("runtime.mapassign", "context.(*cancelCtx).propagateCancel", "context.WithCancel", "main.busy")}},
		{grew(2, 12<<20), heapSite{stack: stackOf("context.withCancel", "context.WithCancel", "main.leak")}},
	}
	if list := v.stories()[heap]; len(list) != 1 || list[0].Function != "main.leak" {
		t.Errorf("got %+v", list)
	}
}

func TestARoutineCheckLeavesALineSureForAWhile(t *testing.T) {
	for _, c := range []struct {
		times, pace float64
		open, weak  bool
	}{{3, 1, false, false}, {5, 1, true, false}, {9, 1, true, true}, {2, 3, true, true}} {
		v := New(Config{})
		now := grew(1, 100*c.times)
		now.Rising, now.Rate = true, c.pace*grew(1, 100).Rate
		v.goroutines.grown = []grower[*code.Stack]{{now, stackOf("net/http.(*persistConn).readLoop")}}
		v.stories()
		for _, f := range v.tracer.findings {
			f.places, f.firm, f.then = []place{{ancestry.Candidate{Stack: stackOf("main.leak")}, 1}}, true, grew(1, 100)
		}
		if s := shortlist(v.stories()[goroutines])[0]; s.open != c.open || s.Weak != c.weak {
			t.Errorf("%+v: got open %t, weak %t", c, s.open, s.Weak)
		}
	}
}

func TestAFlatHeapIsNoSuspectBesideAnotherCause(t *testing.T) {
	for _, c := range []struct {
		heapRises bool
		tmpfs     float64
		want      int
	}{{false, 100 << 20, 1}, {true, 100 << 20, 2}, {false, 5 << 20, 2}} {
		v := New(Config{})
		v.targets = map[string]bool{memory: true}
		if c.heapRises {
			v.targets[heap] = false
		}
		v.offheap.grown = []grower[struct{}]{{Growth: grew(tmpfsPart, c.tmpfs)}}
		v.heap.grown = []grower[heapSite]{{grew(2, 15<<20), heapSite{stack: stackOf("main.update")}}}
		if got := v.shortlists()[memory]; len(got) != c.want {
			t.Errorf("%+v: got %d suspects", c, len(got))
		}
	}
}
