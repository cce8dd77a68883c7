package source

import (
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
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
		{"it is far too small for the leak", 400, []string{"main.store", "main.count"}},
	} {
		v, store := newFixture(), site(100, "main.store")
		store.Refilling = true
		v.targets[heap] = Target{Leak: true, Rate: site(c.heapGrows, "main.main").Rate}
		v.heap.grown = []grownGroup[heapSite]{store, site(10, "main.count")}
		if got := functionsOf(v.offers().Shortlist(heap)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFreshSuspectComesBeforeAnOldOne(t *testing.T) {
	for seen, want := range map[float64]string{100: "main.fresh", 900: "main.large"} {
		v, large, fresh := newFixture(), site(100, "main.large"), site(30, "main.fresh")
		large.Seen, fresh.Seen = seen, 1000
		v.heap.grown = []grownGroup[heapSite]{large, fresh}
		o := v.offers()
		o.StaleBefore = 500
		if got := o.Shortlist(heap); len(got) != 2 || got[0].Function != want {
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
		v, owners := newFixture(), code.NewMap(nil)
		for caller, mib := range map[string]float64{"main.syncPods": c.pods, "main.syncNodes": c.nodes} {
			if mib > 0 {
				g := site(mib, "main.decode", caller)
				g.group.stack = owners.Stack(g.group.stack.Frames)
				v.heap.grown = append(v.heap.grown, g)
			}
		}
		o := v.offers()
		o.Code = owners
		if got := o.Shortlist(heap)[0].What; got != c.want {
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
		if got := v.offers().Shortlist(heap)[0].Advice; !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("%s: %s", c.site[0], got)
		}
	}
	v := newFixture()
	v.goroutines.grown = []grownGroup[*code.Stack]{{grew(1, 100), stackOf("sync.(*WaitGroup).Wait", "main.gather")}}
	if got := v.offers().Shortlist(goroutines)[0].Advice; !strings.Contains(got, "has not finished") || strings.Contains(got, "Done") {
		t.Errorf("a WaitGroup: %s", got)
	}
}

func TestAnInformersStoreDoesNotHideTheUsersOwnGrowth(t *testing.T) {
	const decoder = "k8s.io/api/core/v1.(*Pod).Unmarshal"
	for informer, want := range map[bool]int{true: 2, false: 1} {
		v, holders := newFixture(), new(holderSource)
		v.heap.grown = []grownGroup[heapSite]{site(100, decoder), site(20, "main.remember")}
		store := holders.candidate(model.GrowingHolder{
			Holder: model.Holder{Name: "cache.threadSafeMap.items", Path: []string{"cache.threadSafeMap.items"}, Entries: 900, Informer: informer},
			Total:  1000, Element: "*v1.Pod", Rate: site(100, decoder).Rate,
		}, 0)
		o := v.offers()
		list := placeHolders(o, heap, []Candidate{store}, o.Shortlist(heap))
		if len(list) != want || strings.Contains(list[0].What, "an informer's cache holds 1000 *v1.Pod") != informer {
			t.Errorf("informer %t: got %d suspects, and first %q", informer, len(list), list[0].What)
		}
	}
}

func TestAnInformersStoreComesAfterALeakOfSomeSize(t *testing.T) {
	for rate, want := range map[float64]string{40: "map", 10: "store"} {
		holder := func(name string, rate float64) Candidate {
			return new(holderSource).candidate(model.GrowingHolder{Holder: model.Holder{Name: name, Path: []string{name}, Informer: name == "store"}, Rate: rate}, 0)
		}
		if list := placeHolders(newFixture().offers(), heap, []Candidate{holder("store", 100), holder("map", rate)}, nil); list[0].Holder.Name != want {
			t.Errorf("beside a map that grows by %v, %s is first", rate, list[0].Holder.Name)
		}
	}
}

func TestWhatTheRuntimeHoldsIsNamedByTheUsersClosure(t *testing.T) {
	for element, want := range map[string]struct{ what, advice string }{
		"runtime.timerWhen": {"the runtime holds 900 more timers, with closures from main.watch", "stop it"},
		"*runtime._defer":   {"the runtime holds 900 more deferred calls, with closures from main.watch", "loop"},
	} {
		got := new(holderSource).candidate(model.GrowingHolder{
			Holder: model.Holder{Name: "the runtime", Entries: 900}, Element: element, Closure: "main.watch.func2",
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
	holder := func(name string, informer, paused bool) model.GrowingHolder {
		return model.GrowingHolder{Holder: model.Holder{Name: name, Path: []string{name}, Informer: informer}, Paused: paused}
	}
	for name, c := range map[string]struct {
		holders []model.GrowingHolder
		first   string
	}{
		"only the map grows": {[]model.GrowingHolder{holder("store", true, true), holder("map", false, false)}, "map"},
		"both grow":          {[]model.GrowingHolder{holder("store", true, false), holder("map", false, false)}, "store"},
		"both have paused":   {[]model.GrowingHolder{holder("store", true, true), holder("map", false, true)}, "store"},
		"a leak in bursts":   {[]model.GrowingHolder{holder("list", false, true), holder("map", false, false)}, "list"},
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
