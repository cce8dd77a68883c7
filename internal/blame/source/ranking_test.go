package source

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// site is an allocation site that grew by so many MiB.
func site(mib float64, functions ...string) grownGroup[heapSite] {
	stack := stackOf(functions...)
	return grownGroup[heapSite]{grew(code.Hash("", stack.Frames...), mib*(1<<20)), heapSite{stack: stack}}
}

func functionsOf(list []Candidate) (functions []string) {
	for _, c := range list {
		functions = append(functions, c.Function)
	}
	return functions
}

func TestWhatLastsComesBeforeWhatEmptiesItself(t *testing.T) {
	for _, c := range []struct {
		name      string
		heapGrows float64
		want      []string
	}{
		{"the smaller site explains the leak", 12, []string{"main.count"}},
		{"it is far too small for the leak", 150, []string{"main.store", "main.count"}},
	} {
		v, store := newFixture(), site(100, "main.store")
		store.Refilling = true
		v.rises[heap] = Rise{Leak: true, Rate: site(c.heapGrows, "main.main").Rate}
		v.heap.grown = []grownGroup[heapSite]{store, site(10, "main.count")}
		if got := functionsOf(v.offers().Rank(heap, nil).Candidates); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFreshSuspectThatExplainsTheGrowthComesBeforeAnOldOne(t *testing.T) {
	for seen, want := range map[float64]string{100: "main.fresh", 900: "main.large"} {
		v, large, fresh := newFixture(), site(100, "main.large"), site(30, "main.fresh")
		large.Seen, fresh.Seen, v.rises[heap] = seen, 1000, Rise{Rate: site(40, "main.main").Rate}
		v.heap.grown = []grownGroup[heapSite]{large, fresh}
		o := &Offers{Round: Round{Rises: v.rises}, StaleBefore: 500}
		v.heap.Offer(o)
		if got := o.Rank(heap, nil).Candidates; len(got) != 2 || got[0].Function != want {
			t.Errorf("seen at %v: got %q, want %s first", seen, functionsOf(got), want)
		}
	}
}

func TestTheCallerOfASharedHelperIsNamed(t *testing.T) {
	for _, c := range []struct {
		name        string
		pods, nodes float64
		want        string
	}{
		{"one caller's share grows", 100, 1, "heap allocated in main.decode, for calls from main.syncPods"},
		{"it leaks for every caller", 100, 90, "heap allocated in main.decode"},
		{"it has one caller", 100, 0, "heap allocated in main.decode"},
	} {
		v, owners := newFixture(), code.NewMap(self.Binary{}, nil)
		for caller, mib := range map[string]float64{"main.syncPods": c.pods, "main.syncNodes": c.nodes} {
			if mib > 0 {
				g := site(mib, "main.decode", caller)
				g.group.stack = owners.Stack(g.group.stack.Frames)
				v.heap.grown = append(v.heap.grown, g)
			}
		}
		o := v.offers()
		o.Code = owners
		if got := o.Rank(heap, nil).Candidates[0].What; got != c.want {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

func TestAdviceNeedsItsPremise(t *testing.T) {
	const prometheus, otel = "github.com/prometheus/client_golang/prometheus.(*MetricVec).GetMetricWith", "go.opentelemetry.io/otel/sdk/metric.(*int64Inst).Add"
	for _, c := range []struct {
		site       []string
		has, lacks string
	}{
		{[]string{prometheus, "main.count"}, "DeletePartialMatch", "not what holds it"},
		{[]string{otel, "main.count"}, "drop the label", "DeletePartialMatch"},
		{[]string{"encoding/json.Unmarshal", "k8s.io/client-go/tools/cache.(*Reflector).watch"}, "not what holds it", "informer"},
	} {
		v := newFixture()
		v.heap.grown = []grownGroup[heapSite]{site(100, c.site...)}
		if got := v.offers().Rank(heap, nil).Candidates[0].Advice; !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: %s", c.site[0], got)
		}
	}
	v := newFixture()
	v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, 100), stackOf("sync.(*WaitGroup).Wait", "main.gather")}}
	if got := v.offers().Rank(model.Goroutines, nil).Candidates[0].Advice; !strings.Contains(got, "has not finished") || strings.Contains(got, "Done") {
		t.Errorf("a WaitGroup: %s", got)
	}
}

// holder is a container that grew by so many MiB, and retains what some functions allocate.
func holder(name string, mib float64, allocators ...string) Candidate {
	g := site(mib, "main.main")
	c := new(holderSource).candidate(model.GrowingHolder{
		Holder: model.Holder{Name: name, Path: []string{name}, Informer: name == "store"}, Growth: g.Amount, Rate: g.Rate,
	}, 0)
	for _, function := range allocators {
		c.sites = append(c.sites, stackOf(function).Site())
	}
	return c
}

// framesOf are those of leaked goroutines, which keep so many MiB.
func framesOf(function string, mib float64, allocator string) Candidate {
	c := holder(function, mib, allocator)
	c.kind = framesHolder
	return c
}

func seriesCensus(v *fixture, series bool, items float64) {
	user := &userSource{census: model.Census{Name: "count"}}
	user.grown = []grownGroup[model.Tally]{{grew(1, items), model.Tally{Group: "items"}}}
	user.countsSeries.Store(series)
	v.all = append(v.all, user)
}

func TestOneRanking(t *testing.T) {
	const (
		decoder = "k8s.io/api/core/v1.(*Pod).Unmarshal"
		metric  = "github.com/prometheus/client_golang/prometheus.(*MetricVec).GetMetricWith"
		pool    = "go.uber.org/zap/buffer.Pool.Get"
	)
	type sites = []grownGroup[heapSite]
	stuck := []grownGroup[*code.Stack]{{grew(1, 5000), stackOf("runtime.chansend", "main.stuck")}}
	// In each case the heap grows by 100 MiB. A suspect that is wanted as weak ends in a question mark.
	for name, c := range map[string]struct {
		set         func(*fixture)
		want        []string
		unexplained float64
	}{
		"a site explains it":     {func(v *fixture) { v.heap.grown = sites{site(90, "main.fill")} }, []string{"main.fill"}, 0},
		"a site explains little": {func(v *fixture) { v.heap.grown = sites{site(20, pool)} }, []string{"Pool.Get?"}, 0.8},
		"or next to nothing":     {func(v *fixture) { v.heap.grown = sites{site(2, pool)} }, nil, 1},
		"two causes":             {func(v *fixture) { v.heap.grown = sites{site(60, "main.a"), site(40, "main.b")} }, []string{"main.a", "main.b?"}, 0},
		"a holder takes the place of its site": {func(v *fixture) {
			v.heap.grown, v.holders = sites{site(110, decoder), site(9, pool)}, []Candidate{holder("jobs", 90, decoder)}
		}, []string{"jobs"}, 0},
		"a holder has a small part of its site": {func(v *fixture) {
			v.heap.grown, v.holders = sites{site(100, "main.pod")}, []Candidate{holder("cache", 23, "main.pod")}
		}, []string{"kept by nothing?", "cache?"}, 0.77},
		"a store does not hide the user's own growth": {func(v *fixture) {
			v.heap.grown, v.holders = sites{site(85, decoder), site(15, "main.remember")}, []Candidate{holder("store", 85, decoder)}
		}, []string{"store", "main.remember?"}, 0},
		"a leak of some size comes before a store": {func(v *fixture) { v.holders = []Candidate{holder("store", 70), holder("map", 30)} }, []string{"map?", "store"}, 0},
		"goroutines keep what their caller made": {func(v *fixture) {
			v.goroutines.grown, v.heap.grown, v.holders = stuck, sites{site(95, "main.copy")}, []Candidate{framesOf("main.stuck", 95, "main.copy")}
		}, []string{"heap kept by goroutines running main.stuck"}, 0},
		"and what they made themselves": {func(v *fixture) {
			v.goroutines.grown, v.heap.grown = stuck, sites{site(95, "main.load", "main.stuck")}
		}, []string{"heap allocated by goroutines running main.stuck"}, 0},
		"unless a container holds it": {func(v *fixture) {
			v.goroutines.grown, v.heap.grown, v.holders = stuck, sites{site(95, "main.load", "main.stuck")}, []Candidate{holder("seen", 95, "main.load")}
		}, []string{"seen"}, 0},
		"goroutines that cannot be counted still lead": {func(v *fixture) {
			v.missed, v.totals.goroutines, v.heap.grown = v.goroutines, grew(0, 5000), sites{site(88, "runtime.malg", "runtime.systemstack"), site(12, pool)}
		}, []string{"could not be counted?", "Pool.Get?"}, 0.88},
		"a refused walk leaves its holder first": {func(v *fixture) {
			v.missed, v.holders, v.heap.grown = find[*holderSource](v.all), []Candidate{holder("jobs", 90)}, sites{site(10, pool)}
		}, []string{"jobs", "Pool.Get?"}, 0},
		"until another site explains the growth": {func(v *fixture) {
			v.missed, v.holders, v.heap.grown = find[*holderSource](v.all), []Candidate{holder("warm-up", 150)}, sites{site(100, "main.fill")}
		}, []string{"main.fill"}, 0},
		"series, and a site that makes them": {func(v *fixture) {
			v.heap.grown = sites{site(60, "main.fill"), site(40, metric, "main.count")}
			seriesCensus(v, true, 50_000)
		}, []string{"main.fill", "count: items?"}, 0},
		"too few series for the bytes": {func(v *fixture) {
			v.heap.grown = sites{site(100, metric, "main.count")}
			seriesCensus(v, true, 20)
		}, []string{"main.count", "count: items?"}, 0},
		"objects, and a library's decoder": {func(v *fixture) {
			v.heap.grown = sites{site(100, decoder)}
			seriesCensus(v, false, 1000)
		}, []string{"count: items", "Unmarshal"}, 0},
		"objects, and the user's own line": {func(v *fixture) {
			v.heap.grown = sites{site(100, "main.fill")}
			seriesCensus(v, false, 1000)
		}, []string{"main.fill, growing along with count: items", "count: items?"}, 0},
	} {
		v := newFixture()
		v.rises[heap] = Rise{Leak: true, Rate: site(100, "main.main").Rate}
		c.set(v)
		got := v.offers().Rank(heap, nil)
		right := slices.EqualFunc(got.Candidates, c.want, func(s Candidate, want string) bool {
			words, weak := strings.CutSuffix(want, "?")
			return strings.Contains(s.What, words) && s.Weak == weak
		})
		if !right || math.Abs(got.Unexplained-c.unexplained) > 0.01 {
			t.Errorf("%s: %.2f is unexplained", name, got.Unexplained)
			for _, s := range got.Candidates {
				t.Logf("%s: share %.2f, weak %t", s.What, s.Share, s.Weak)
			}
		}
	}
}

func TestACauseStaysUntilBetterEvidenceContradictsIt(t *testing.T) {
	v := newFixture()
	v.rises[heap] = Rise{Leak: true, Rate: site(100, "main.main").Rate}
	v.holders = []Candidate{holder("jobs", 95)}
	lead := v.offers().Rank(heap, nil).Lead
	v.holders = nil
	for mib, want := range map[float64]string{0: "jobs", 30: "jobs", 90: "main.other"} {
		v.heap.grown = []grownGroup[heapSite]{site(mib, "main.other")}
		if first := v.offers().Rank(heap, lead).Candidates[0]; !strings.Contains(first.What, want) || first.Weak {
			t.Errorf("beside a site of %v MiB, the first is %q, weak %t", mib, first.What, first.Weak)
		}
	}
}

func TestACauseThatIsStillCountedStaysFirm(t *testing.T) {
	for group, weak := range map[string]bool{"requests": false, "another": true} {
		lead := Candidate{Suspect: model.Suspect{What: "requests", Unit: model.Count}, Score: 1, Rate: 1, Steady: true, group: "requests"}
		o := Offers{totals: totals{heap: grew(0, 100<<20)}, counted: []userCount{{groups: []Candidate{{Steady: true, group: group}}}}}
		if got := o.keepLead(heap, nil, &lead)[0].Weak; got != weak {
			t.Errorf("with no site, and a count of %s: weak is %t", group, got)
		}
	}
}

func TestTheKernelDoesNotLeadWhileGoroutinesCannotBeCounted(t *testing.T) {
	v := newFixture()
	v.rises[memory] = Rise{Leak: true, Rate: grew(0, 100<<20).Rate}
	v.missed, v.totals = v.goroutines, totals{stacks: grew(0, 80<<20), goroutines: grew(0, 10_000)}
	v.offheap.grown = []grownGroup[struct{}]{{Growth: grew(kernelPart, 2<<20)}}
	got := v.offers().Rank(memory, nil)
	if len(got.Candidates) != 1 || !strings.HasPrefix(got.Candidates[0].What, "stacks of goroutines") || !got.Candidates[0].Weak || got.Unexplained != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatTheRuntimeHoldsIsNamedByTheUsersClosure(t *testing.T) {
	for element, want := range map[string]struct{ what, advice string }{
		"runtime.timerWhen": {"the runtime holds 900 more timers, with closures from main.watch", "stop it"},
		"*runtime._defer":   {"the runtime holds 900 more deferred calls, with closures from main.watch", "loop"},
	} {
		got := new(holderSource).candidate(model.GrowingHolder{
			Holder: model.Holder{Name: "the runtime", Entries: 900}, Element: element, Closure: "main.watch",
		}, 0)
		if got.What != want.what || !strings.Contains(got.Advice, want.advice) {
			t.Errorf("%s: got %q, and the advice %q", element, got.What, got.Advice)
		}
	}
}

func TestAHoldersAdviceIsAboutTheContainerItself(t *testing.T) {
	const toHandler = "cache.sharedProcessor.listeners cache.processorListener."
	for path, want := range map[string]string{
		toHandler + "handler main.auditLog.records":                          "what should remove them",
		toHandler + "pendingNotifications buffer.RingGrowing.data":           "wait for a handler",
		"cache.sharedProcessor.listeners":                                    "RemoveEventHandler",
		"main.server.ctx context.cancelCtx.children":                         "cancel",
		"context.cancelCtx.children context.valueCtx.val main.session.files": "what should remove them",
		"main.worker.queue workqueue.TypedItemFastSlowRateLimiter.failures":  "Forget",
	} {
		if got := holderAdvice(model.GrowingHolder{Holder: model.Holder{Path: strings.Fields(path)}}); !strings.Contains(got, want) {
			t.Errorf("%s: %s", path, got)
		}
	}
	for want, h := range map[string]model.Holder{
		"receiver":               {Path: []string{"main.hub.events"}, Type: "chan *v1.Pod"},
		"cached copies":          {Path: []string{"cache.threadSafeMap.items", "v1.PodStatus.Conditions"}, Informer: true},
		"grows with the cluster": {Path: []string{"cache.threadSafeMap.items"}, Informer: true},
	} {
		if got := holderAdvice(model.GrowingHolder{Holder: h}); !strings.Contains(got, want) {
			t.Errorf("%s: %s", h.Path, got)
		}
	}
}

func TestAStoreThatHasSettledGivesWayToWhatStillGrows(t *testing.T) {
	grower := func(name string, informer, paused bool) model.GrowingHolder {
		return model.GrowingHolder{Holder: model.Holder{Name: name, Path: []string{name}, Informer: informer}, Paused: paused}
	}
	for name, c := range map[string]struct {
		holders []model.GrowingHolder
		first   string
	}{
		"only the map grows": {[]model.GrowingHolder{grower("store", true, true), grower("map", false, false)}, "map"},
		"both grow":          {[]model.GrowingHolder{grower("store", true, false), grower("map", false, false)}, "store"},
		"both have paused":   {[]model.GrowingHolder{grower("store", true, true), grower("map", false, true)}, "store"},
		"a leak in bursts":   {[]model.GrowingHolder{grower("list", false, true), grower("map", false, false)}, "list"},
	} {
		s := new(holderSource)
		if s.record(Round{}, c.holders); s.found[0].Holder.Name != c.first {
			t.Errorf("%s: %s is first", name, s.found[0].Holder.Name)
		}
	}
}

func TestAFewThreadsDoNotClearTheGoroutines(t *testing.T) {
	for threads, weak := range map[float64]bool{4: true, 100: false} {
		if got := threadCandidate(grew(0, threads), nil); got.Weak != weak {
			t.Errorf("%v threads: weak is %t", threads, got.Weak)
		}
	}
}

func TestTheKernelIsWeakBesideGrowthThatNoCensusSaw(t *testing.T) {
	for name, c := range map[string]struct {
		detected float64
		totals   totals
	}{
		"a spike, which has no rate":    {0, totals{stacks: grew(0, 100<<20)}},
		"totals that are not yet known": {grew(0, 100<<20).Rate, totals{}},
	} {
		v := newFixture()
		v.rises[memory], v.totals = Rise{Leak: true, Rate: c.detected}, c.totals
		v.offheap.grown = []grownGroup[struct{}]{{Growth: grew(kernelPart, 15<<20)}}
		if got := v.offers().Rank(memory, nil).Candidates; len(got) != 1 || !got[0].Weak {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestACauseThatFreshCensusesNoLongerShowIsWeak(t *testing.T) {
	v := newFixture()
	v.rises[heap], v.totals.heap = Rise{Leak: true, Rate: grew(0, 100<<20).Rate}, grew(0, 100<<20)
	v.holders = []Candidate{holder("backlog", 95)}
	lead := v.offers().Rank(heap, nil).Lead
	v.holders = nil
	if got := v.offers().Rank(heap, lead).Candidates; len(got) != 1 || !got[0].Weak {
		t.Errorf("got %+v", got)
	}
}
