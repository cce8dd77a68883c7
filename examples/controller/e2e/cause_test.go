//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// A cause is known by any one of its lists of words.
type cause [][]string

func (c cause) isNamedIn(text string) bool {
	return slices.ContainsFunc(c, func(words []string) bool { return containsAll(text, words...) })
}

var (
	openBodies   = cause{{"backend.go"}, {"goroutines", "net/http", "persistConn"}, {"TCP sockets to 127.0.0.1"}}
	widgetSeries = cause{{"widget_reconcile_seconds", `label "widget"`}, {"main.reconciler.duration"}}
	finishedJobs = cause{{"batch/v1 Job"}, {"informer", "v1.Job"}}
	sideMap      = cause{{"main.reconciler.announced"}}
	slowWatchers = cause{{"goroutine", "main.warnIfSlow"}}
)

// A memoryLeak is a bug of the example that takes memory.
type memoryLeak struct {
	name   string
	causes []cause
	// profile is that of the resource that leaks.
	profile string
	// A Widget leaves behind fixedBytes, and that many copies of its message.
	fixedBytes, copies int
	// message is its size. If it is 0 and copies are kept, it is what fills the budget.
	message int
	// needsNoJob is set if it leaks as much when no Job ever ends.
	needsNoJob bool
}

var (
	probeLeak   = memoryLeak{name: "probe", causes: []cause{openBodies}, profile: "goroutine.pprof"}
	cacheLeak   = memoryLeak{name: "cache", causes: []cause{finishedJobs}, profile: "heap.pprof", fixedBytes: 4 << 10, copies: 1}
	mixtureLeak = memoryLeak{name: "mixture", causes: []cause{slowWatchers, widgetSeries}, profile: "goroutine.pprof", fixedBytes: 90 << 10, copies: 2, message: 20 << 10}
	memoryLeaks = []memoryLeak{
		probeLeak, cacheLeak, mixtureLeak,
		{name: "metric", causes: []cause{widgetSeries}, profile: "heap.pprof", fixedBytes: 70 << 10, needsNoJob: true},
		{name: "map", causes: []cause{sideMap}, profile: "heap.pprof", copies: 1, needsNoJob: true},
	}
)

// A trial is one life of the example, under a budget of memory.
type trial struct {
	memoryLeak
	budgetMiB int
	// softLimit sets GOMEMLIMIT as the manifest does. Without it there is less room.
	softLimit bool
	// realTime has it last about half an hour, with no speed-up.
	realTime bool
	// length is about how long it lasts, once it has started.
	length time.Duration
}

// fillBytes is about how much has to leak before the budget is reached.
func (c trial) fillBytes() int {
	const outsideHeap, healthyHeap = 20 << 20, 5 << 20
	heap := c.budgetMiB<<20 - outsideHeap
	if !c.softLimit {
		heap /= 2
	}
	return heap - healthyHeap
}

// start runs the leak so that it reaches the budget in about an hour of the guard's time.
func (c *trial) start(t *testing.T) *replica {
	const (
		shortest, fewestWidgets, shortestPeriod = time.Minute, 200, 125 * time.Millisecond
		longestMessage                          = 64 << 10 // by the CRD
		// The probe's pace is the guard's, so only the speed-up shortens its run.
		probeBytesPerHour, mostSpeedup = 8 << 20, 600
	)
	d, w := deploy(t), &workload{message: strings.Repeat("x", c.message), cancels: c.needsNoJob}
	speedup := min(float64(c.fillBytes())/probeBytesPerHour*float64(time.Hour/shortest), mostSpeedup)
	if c.name != probeLeak.name {
		if c.message == 0 && c.copies > 0 {
			w.message = strings.Repeat("x", min(c.fillBytes()/fewestWidgets/c.copies, longestMessage))
		}
		widgets := time.Duration(c.fillBytes() / (c.fixedBytes + c.copies*len(w.message)))
		length := max(shortest, widgets*shortestPeriod)
		if speedup = float64(time.Hour) / float64(length); c.realTime {
			length, speedup = 28*time.Minute, 1
		}
		c.length, w.period = length, length/widgets
	}
	r := d.newReplica("leader", "-leak="+c.name, fmt.Sprint("-speedup=", speedup), fmt.Sprintf("-budget=memory=%dMi", c.budgetMiB), "-backend="+startClosingBackend(t, c.name == probeLeak.name))
	r.env = slices.DeleteFunc(r.env, func(v string) bool { return strings.HasPrefix(v, "GOMEMLIMIT=") })
	if c.softLimit {
		r.env = append(r.env, fmt.Sprintf("GOMEMLIMIT=%dMiB", c.budgetMiB*9/10))
	}
	r.start().waitForLead()
	if w.deployment = d; w.period > 0 {
		w.start()
	}
	return r
}

// startClosingBackend returns the URL of a backend that may close its end of each connection, so that the test keeps none.
func startClosingBackend(t *testing.T, closes bool) string {
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	backend.Config.SetKeepAlivesEnabled(!closes)
	backend.Start()
	t.Cleanup(backend.Close)
	return backend.URL
}

// end waits for the restart, or for its refusal where the cache is the cause, and returns its Event.
func (c trial) end(r *replica) corev1.Event {
	if c.name != cacheLeak.name {
		select {
		case <-r.exited:
		case <-time.After(2 * c.length):
		}
		return r.waitForRestart()
	}
	refusal := r.waitForEvent("LeakRestartRefused")
	r.terminate()
	must(r.t, r.client.DeleteAllOf(r.t.Context(), &batchv1.Job{}))
	return refusal
}

// firstSuspect returns the part of an Event that is about it.
func firstSuspect(e corev1.Event) (text string, weak bool) {
	before := "; suspect: "
	if e.Reason == "LeakRestartRefused" {
		before = "near its limit: "
	}
	_, text, _ = strings.Cut(e.Message, before)
	text, _, _ = strings.Cut(text, "; ")
	return text, text == "" || strings.Contains(text, "(weak evidence)")
}

// run reports whether the first suspect was right at the warning and at the end. All else must hold in every run.
func (c trial) run(t *testing.T) (right bool) {
	r := c.start(t)
	asCreated := r.watchEvents()
	last := c.end(r)
	told := asCreated(slices.Concat(r.events("LeakDetected"), r.events("LeakSuspect")))
	slices.SortFunc(told, func(a, b corev1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
	if len(told) == 0 {
		t.Fatal("no warning came before", last.Message)
	}

	right = true
	firm := make([]int, len(c.causes))
	for i, e := range append(told, last) {
		t.Logf("%s: %s", e.Reason, e.Message)
		suspect, weak := firstSuspect(e)
		named := slices.IndexFunc(c.causes, func(c cause) bool { return c.isNamedIn(suspect) })
		switch {
		case named < 0 && !weak:
			t.Errorf("%s has a wrong suspect that is not weak: %s", e.Reason, suspect)
		case named >= 0 && !weak && i < len(told):
			firm[named]++
		}
		if named < 0 && (i == 0 || i == len(told)) {
			t.Logf("%s does not name the cause", e.Reason)
			right = false
		}
	}
	if slices.Max(firm) > 1 {
		t.Errorf("the causes have %v Events, want one each", firm)
	}
	c.checkBundles(r, told)
	if !right && !t.Failed() {
		t.Logf("log:\n%s", r.read("log"))
	}
	return right
}

func (c trial) checkBundles(r *replica, told []corev1.Event) {
	t := r.t
	bundles, err := filepath.Glob(r.path("evidence/bundle-*"))
	if must(t, err); len(bundles) == 0 {
		t.Fatal("there is no bundle")
	}
	latest := bundles[len(bundles)-1]
	if info, err := os.Stat(filepath.Join(latest, c.profile)); err != nil || info.Size() == 0 {
		t.Errorf("the last bundle has no %s", c.profile)
	}
	// A warning that had no firm suspect has a bundle besides the cause's.
	most := len(c.causes)
	if _, weak := firstSuspect(told[0]); weak {
		most++
	}
	if ofLeaks := slices.DeleteFunc(bundles, func(dir string) bool { return strings.Contains(filepath.Base(dir), "-restart-") }); len(ofLeaks) > most {
		t.Errorf("%d bundles besides the restart's, want %d at most", len(ofLeaks), most)
	}

	var status leakguard.Status
	text, err := os.ReadFile(filepath.Join(latest, "findings.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &status))
	for _, cause := range c.causes {
		if !slices.ContainsFunc(status.Findings, func(f leakguard.Finding) bool {
			return slices.ContainsFunc(f.Suspects, func(s leakguard.Suspect) bool { return cause.isNamedIn(fmt.Sprintln(s.What, s.Function, s.File)) })
		}) {
			t.Errorf("no suspect in the last bundle is %q", cause)
		}
	}
}

// TestTheCauseIsNamedUnderABudget runs the mixture, or in the full suite each leak under each budget.
// Every other run has GOMEMLIMIT, but for the largest budget, which would then take too many Widgets.
func TestTheCauseIsNamedUnderABudget(t *testing.T) {
	t.Parallel()
	leaks, budgets, runs := []memoryLeak{mixtureLeak}, []int{128}, 1
	if full() {
		var err error
		runs, err = strconv.Atoi(cmp.Or(os.Getenv("LEAKGUARD_E2E_RUNS"), "4"))
		must(t, err)
		leaks, budgets = memoryLeaks, []int{64, 128, 256}
	}
	var ran, right atomic.Int64
	t.Cleanup(func() {
		const wantPercent = 95
		if t.Logf("right in %d runs of %d", right.Load(), ran.Load()); 100*right.Load() < wantPercent*ran.Load() {
			t.Errorf("want %d%%", wantPercent)
		}
	})
	for run := range runs {
		for _, budget := range budgets {
			for _, leak := range leaks {
				t.Run(fmt.Sprintf("%s/%dMiB/%d", leak.name, budget, run+1), func(t *testing.T) {
					t.Parallel()
					ran.Add(1)
					if (trial{memoryLeak: leak, budgetMiB: budget, softLimit: run%2 == 1 && budget < 256}).run(t) {
						right.Add(1)
					}
				})
			}
		}
	}
}

func TestTheMixtureInRealTime(t *testing.T) {
	if !full() {
		t.Skip("it takes half an hour")
	}
	t.Parallel()
	if !(trial{memoryLeak: mixtureLeak, budgetMiB: 128, realTime: true}).run(t) {
		t.Error("the first suspect was not right")
	}
}
