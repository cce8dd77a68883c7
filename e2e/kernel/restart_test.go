//go:build e2e

package kernel

import (
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// leastLife is the share of the unguarded life that a restart must leave, in work done.
const leastLife = 0.75

// heapLeaker is the function that leaks in the zoo's heap cases.
const heapLeaker = "(*auditLog).record"

// A death tells whether an unguarded life ended at the limit that it was meant to.
type death func(life) bool

func oomKilled(l life) bool { return l.OOMKills > 0 && l.ExitCode == 137 }
func outOfPIDs(l life) bool { return l.PIDsDenied > 0 && l.ExitCode != 0 && !l.TimedOut }
func outOfDescriptors(l life) bool {
	return l.ExitCode == zoo.ExitFailure && strings.Contains(l.Log, "too many open files")
}

// TestLeavesBeforeTheLimit has leaks that are fatal without the guard.
func TestLeavesBeforeTheLimit(t *testing.T) {
	t.Parallel()
	type resources = []leakguard.Resource
	heap := resources{leakguard.Heap, leakguard.Memory}
	offheap := resources{leakguard.Offheap, leakguard.Memory}
	for n, test := range []struct {
		name string
		scenario
		control death
		causes  resources // the restart is for one of these
		inHeap  string    // a function that the heap profile must show
	}{
		{"heap", scenario{zoo: "heap", size: 0.6}, oomKilled, heap, heapLeaker},
		{"heap-within-half-an-hour", scenario{zoo: "heap"}, oomKilled, heap, heapLeaker},
		{"heap-quiet", scenario{zoo: "heap-quiet"}, oomKilled, heap, heapLeaker},
		{"heap-gogc-50", scenario{zoo: "heap", guest: vm.Config{Env: []string{"GOGC=50"}}}, oomKilled, heap, heapLeaker},
		{"heap-gomemlimit", scenario{zoo: "heap", guest: vm.Config{Env: []string{"GOMEMLIMIT=115MiB"}}}, oomKilled, heap, heapLeaker},
		{"heap-from-a-high-level", scenario{zoo: "heap-late"}, oomKilled, heap, heapLeaker},
		{"goroutines", scenario{zoo: "goroutines"}, oomKilled, heap, ""},
		{"sockets", scenario{zoo: "sockets", speedup: 100}, oomKilled, offheap, ""},
		{"mmap", scenario{zoo: "mmap"}, oomKilled, offheap, ""},
		{"descriptors", scenario{zoo: "files", guest: vm.Config{NoFile: 1024}}, outOfDescriptors, resources{leakguard.FDs}, ""},
		{"threads", scenario{zoo: "threads", guest: vm.Config{Container: vm.Limits{PIDs: 160}}}, outOfPIDs, resources{leakguard.PIDs}, ""},
		{
			"zombies", scenario{zoo: "zombies", guest: vm.Config{Namespace: vm.Bare, Pod: vm.Limits{PIDs: 160}}},
			outOfPIDs, resources{leakguard.PIDs}, "",
		},
		{
			// So late that a guard that had known this limit would already have left.
			"limit-shrunk", scenario{zoo: "heap", guest: vm.Config{
				Container: vm.Limits{Memory: 512 * miB}, Resizes: []vm.Resize{{On: `"minute":27,`, Memory: 128 * miB}},
			}},
			oomKilled, heap, heapLeaker,
		},
		{
			// Without a cgroup namespace, since v2 hides the pod's limit behind one.
			"limit-on-the-pod", scenario{zoo: "heap", guest: vm.Config{Namespace: vm.Host, Pod: vm.Limits{Memory: 128 * miB}}},
			oomKilled, heap, heapLeaker,
		},
		{"heap-too-fast-for-a-verdict", scenario{zoo: "heap-fast", speedup: 100}, oomKilled, heap, heapLeaker},
	} {
		eachVersion(t, n, test.name, test.scenario, func(t *testing.T, s scenario) {
			var control, guarded life
			// The first control runs in the short suite too: it is the product's main claim.
			if zootest.Full() || n == 0 {
				t.Run("control", func(t *testing.T) {
					if control = s.play(t, "-guard=false")[0]; !test.control(control) {
						t.Error("it did not die of its leak")
					}
				})
			}
			t.Run("guarded", func(t *testing.T) {
				guarded = s.play(t)[0]
				restart := guarded.wantRestart(t)
				if !slices.Contains(test.causes, restart.Restart.Resource) {
					t.Errorf("restarted for %s, want one of %v", restart.Restart.Resource, test.causes)
				}
				wantTrueCause(t, s.zoo, restart.Finding)
				_, profile := guarded.openBundle(t, guarded.restartBundle(t))
				if !strings.Contains(profile, test.inHeap) {
					t.Errorf("no heap profile shows %s:\n%s", test.inHeap, profile)
				}
			})
			if control.Progress.Work > 0 && guarded.Progress.Work > 0 {
				used := float64(guarded.Progress.Work) / float64(control.Progress.Work)
				t.Logf("used %.0f%% of the unguarded life", 100*used)
				// A leak that begins near the limit has little life to use, and the margin is the same.
				if used < leastLife && s.zoo != "heap-late" {
					t.Errorf("want at least %.0f%%", 100*leastLife)
				}
			}
		})
	}
}

// wantTrueCause checks that a restart's first suspect is at the guilty line, unless it is said to be weak.
// One that has no line must say what grows.
func wantTrueCause(t *testing.T, program string, f leakguard.Finding) {
	t.Helper()
	if len(f.Suspects) == 0 || f.Suspects[0].Weak {
		t.Logf("no firm suspect: %+v", f.Suspects)
		return
	}
	markers, err := zootest.ReadMarkers("../../internal/testrig/zoo/cases")
	if err != nil {
		t.Fatal(err)
	}
	first := f.Suspects[0]
	what, known := map[string]string{
		"goroutines": "goroutines", "sockets": "sockets", "mmap": "mapp", "files": "segment", "threads": "thread", "zombies": "zombie",
	}[program]
	if !markers.Guilty(first) && (first.Function != "" || !known || !strings.Contains(first.What, what)) {
		t.Errorf("the first suspect is %q, at %s %s:%d", first.What, first.Function, first.File, first.Line)
	}
}

// TestLearnsAHiddenLimit has a neighbour that takes a quarter of the pod's limit, which each container sees whole.
func TestLearnsAHiddenLimit(t *testing.T) {
	t.Parallel()
	guest := vm.Config{Container: vm.Limits{Memory: 128 * miB}, Pod: vm.Limits{Memory: 128 * miB}, Lives: 4}
	if zootest.Full() {
		guest.Lives++ // which learns it from a life that was restarted
	}
	eachVersion(t, 0, "pod", scenario{zoo: "heap-beside-a-neighbour", guest: guest, speedup: 200}, func(t *testing.T, s scenario) {
		lives := s.play(t)[1:]
		if !oomKilled(lives[0]) || !oomKilled(lives[1]) {
			t.Fatal("the first two lives were not killed, so nothing was tested")
		}
		for _, l := range lives[2:] {
			if restart := l.wantRestart(t); !strings.Contains(restart.Message, "taken as the limit") || !strings.Contains(l.Log, "two lives ended abruptly") {
				t.Errorf("it does not say what it has learned: %s", restart.Message)
			}
		}
	})
}

// restartBundle finds the bundle that was written for the restart. The restart's own
// event may name none, since it does not wait long for the disk.
func (l life) restartBundle(t *testing.T) string {
	t.Helper()
	written := l.Of(leakguard.EventEvidence)
	i := slices.IndexFunc(written, func(e leakguard.Event) bool { return strings.Contains(e.Bundle, "restart") })
	if i < 0 {
		t.Fatal("no evidence was written for the restart")
	}
	return written[i].Bundle
}

// wantRestart checks that the guard ended this life gracefully, and returns the event.
func (l life) wantRestart(t *testing.T) leakguard.Event {
	t.Helper()
	l.wantExit(t, zoo.ExitRestart)
	restarts := l.Of(leakguard.EventRestart)
	if len(restarts) != 1 || restarts[0].Restart == nil {
		t.Fatalf("got the restart events %+v, want one with its decision", restarts)
	}
	if resource := restarts[0].Restart.Resource; !strings.Contains(l.TerminationMessage, string(resource)) {
		t.Errorf("the termination message %q does not name %s", l.TerminationMessage, resource)
	}
	return restarts[0]
}
