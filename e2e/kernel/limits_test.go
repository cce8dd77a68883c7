//go:build e2e

package kernel

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// limitRuns is how often the full suite runs a leak of TestOtherLimits.
const limitRuns = 10

// TestOtherLimits has leaks that end at something other than a steady climb to a hard
// limit. Each must be restarted for the right reason, and in the full suite its healthy twin must not.
func TestOtherLimits(t *testing.T) {
	t.Parallel()
	const minute = time.Minute
	swap := vm.Config{Swap: 256 * miB, Container: vm.Limits{Memory: 96 * miB}}
	for n, test := range []struct {
		name       string
		leak, twin string
		// twinLength is long enough for a wrong restart to have come.
		twinLength time.Duration
		guest      vm.Config // with a version, if only that has the feature
		size       float64
		resource   leakguard.Resource
		reason     string
		twinEnds   leakguard.Verdict // if it matters
	}{
		{
			name: "slice", leak: "slice", twin: "slice-levels", twinLength: 30 * minute, size: 1.5,
			guest: vm.Config{Env: []string{"GOMEMLIMIT=115MiB"}}, resource: leakguard.Heap, reason: "one slice or buffer was reallocated",
		},
		{name: "buffer", leak: "buffer", twin: "buffer-levels", twinLength: 35 * minute, resource: leakguard.Heap, reason: "the copy to 64 MiB"},
		{
			// A step is seen at a collection. Without GOMEMLIMIT, this one can kill between two.
			name: "map", leak: "big-map", twin: "big-map-levels", twinLength: 65 * minute,
			guest: vm.Config{Env: []string{"GOMEMLIMIT=129MiB"}, Container: vm.Limits{Memory: 144 * miB}}, resource: leakguard.Heap, reason: "as a map does",
		},
		{
			name: "memory.high", leak: "mmap", twin: "page-cache", twinLength: 25 * minute, resource: leakguard.Memory, reason: "passes memory.high, 96 MiB",
			guest: vm.Config{Cgroup: vm.V2, Swap: 256 * miB, Container: vm.Limits{Memory: 256 * miB, MemoryHigh: 96 * miB}},
		},
		{name: "swap", leak: "swapped", twin: "swapped-cache", twinLength: 25 * minute, guest: swap, resource: leakguard.Memory, reason: "of 96 MiB"},
		{
			name: "inotify", leak: "inotify", twin: "watchers", twinLength: 20 * minute, size: 3,
			resource: leakguard.FDs, reason: "of the 128 that fs.inotify.max_user_instances", twinEnds: leakguard.Tight,
		},
		{
			name: "inotify-shared", leak: "inotify-shared", twin: "watchers-shared", twinLength: 60 * minute,
			resource: leakguard.FDs, reason: "other processes hold the rest", twinEnds: leakguard.Tight,
		},
		{
			name: "full-table", leak: "table-filled", twin: "table-busy", twinLength: 35 * minute, guest: vm.Config{NoFile: 1024},
			resource: leakguard.FDs, reason: "do not turn over", twinEnds: leakguard.Tight,
		},
		{
			name: "low-gomemlimit", leak: "heap", twin: "plateau", twinLength: 35 * minute, resource: leakguard.Heap, reason: "the collector thrashes",
			guest: vm.Config{Env: []string{"GOMEMLIMIT=64MiB"}, Container: vm.Limits{Memory: 256 * miB}}, twinEnds: leakguard.Tight,
		},
		{
			name: "no-memory.stat", leak: "mmap", twin: "page-cache", twinLength: 25 * minute, resource: leakguard.Memory, reason: "of 96 MiB",
			guest: vm.Config{Cgroup: vm.V1, Sandboxed: true, Container: vm.Limits{Memory: 96 * miB}},
		},
	} {
		test.guest.SkipIdle = test.guest.Swap == 0
		leak := scenario{zoo: test.leak, guest: test.guest, size: test.size}
		if zootest.Full() {
			leak.guest.Lives = zootest.Runs(limitRuns)
		}
		eachVersion(t, n, test.name+"/leak", leak, func(t *testing.T, s scenario) {
			// A directory would count the lives against the budget of restarts.
			for _, l := range s.play(t, "-dir=") {
				restart := l.wantRestart(t)
				t.Log(restart.Message)
				if restart.Restart.Resource != test.resource || !strings.Contains(restart.Message, test.reason) {
					t.Errorf("want a restart for %s, with %q", test.resource, test.reason)
				}
			}
		})
		if test.twin == "" || !zootest.Full() {
			continue
		}
		twin := scenario{zoo: test.twin, guest: test.guest, size: test.size, length: test.twinLength, speedup: 300}
		eachVersion(t, n+1, test.name+"/twin", twin, func(t *testing.T, s scenario) {
			l := s.play(t, "-dir=")[0]
			l.wantExit(t, 0)
			if f, _ := l.Status.Finding(test.resource); f.Verdict != cmp.Or(test.twinEnds, f.Verdict) || f.Verdict == leakguard.Unavailable {
				t.Errorf("%s ends as %s: %s", f.Resource, f.Verdict, f.Reason)
			}
		})
	}
}

// TestAPodsLimitOfTasksNeedsABudget puts pids.max where podPidsLimit does, with the view of cgroups that Kubernetes gives.
func TestAPodsLimitOfTasksNeedsABudget(t *testing.T) {
	t.Parallel()
	for _, version := range []vm.Version{vm.V1, vm.V2} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := scenario{zoo: "zombies", length: 2 * time.Minute, guest: vm.Config{Cgroup: version, Pod: vm.Limits{PIDs: 160}, SkipIdle: true}}
			if f, _ := s.play(t, "-dir=")[0].Status.Finding(leakguard.PIDs); f.Value == nil || (f.Limit != nil && *f.Limit <= 160) {
				t.Errorf("the manual says that the limit is hidden, but the finding is %+v", f)
			}
			if zootest.Full() {
				s.length, s.guest.Env = 0, []string{"LEAKGUARD_LIMITS=pids=160"}
				s.play(t, "-dir=")[0].wantRestart(t)
			}
		})
	}
}
