//go:build e2e

package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// The guard may raise a peak by this share of the room that the host leaves, or by leastRaise.
	raiseShare, leastRaise = 0.25, 4 * miB
	// pairedRuns is how often the full suite runs a host with the guard, and without.
	pairedRuns = 20
)

// TestHealthyHostsAreUnharmed runs each host with and without a guard that has every feature on.
func TestHealthyHostsAreUnharmed(t *testing.T) {
	t.Parallel()
	for n, test := range []struct {
		host string
		size float64
		// share is the part of the limit that the host's own peak takes.
		share float64
		short bool // it is in the short suite
	}{
		{"deep-goroutines", 1, 0.9, false},
		{"deep-goroutines", 2, 0.5, true},
		{"many-series", 1, 0.5, false},
		{"many-series", 2, 0.85, true},
		{"many-descriptors", 1, 0.9, false},
		{"relisting", 1, 0.5, false},
		{"relisting", 3, 0.9, false},
		{"quiet-cache", 1, 0.65, true},
		{"quiet-cache", 4, 0.85, false},
		{"busy-server", 1, 0.7, false},
		{"bursts", 1, 0.6, true},
	} {
		if !test.short && !zootest.Full() {
			continue
		}
		s := scenario{zoo: test.host, speedup: 300, length: 20 * time.Minute, size: test.size}
		switch test.host {
		case "quiet-cache":
			s.length = 36 * time.Minute
		case "deep-goroutines":
			// The collector starts early for four cycles after the host's start, so the host has its own peak only later.
			s.length = 45 * time.Minute
		}
		s.guest = vm.Config{Cgroup: []vm.Version{vm.V2, vm.V1}[n%2], Sidecar: []string{"-serve", test.host}}
		t.Run(fmt.Sprintf("%s/size-%g/%s", test.host, test.size, s.guest.Cgroup), func(t *testing.T) {
			t.Parallel()
			comparePair(t, s, test.share)
		})
	}
}

func comparePair(t *testing.T, s scenario, share float64) {
	if s.guest.Lives = 1; zootest.Full() {
		s.guest.Lives = zootest.Runs(pairedRuns)
	}
	// A host's peak does not depend on a limit that it stays under, so these runs both set the limit and are its control.
	s.guest.Container.Memory = 768 * miB
	control := s.play(t, "-guard=false")
	for _, l := range control {
		l.wantExit(t, 0)
	}
	ownBest, ownMean, ownWorst := peaks(control)
	limit := int64(ownWorst/share/miB+1) * miB
	s.guest.Container.Memory = limit

	guarded := s.play(t, "-holders")
	for _, l := range guarded {
		l.wantExit(t, 0)
		for _, e := range slices.Concat(l.Of(leakguard.EventRestart), l.Of(leakguard.EventFailure)) {
			t.Errorf("%s: %s", e.Kind, e.Message)
		}
		if l.Dump == "" {
			t.Error("nothing was dumped")
		}
	}
	_, mean, worst := peaks(guarded)
	allowed := max(raiseShare*(float64(limit)-ownWorst), leastRaise)
	t.Logf("limit %d MiB; own peak %.1f, from %.1f to %.1f; raised by %.1f, at worst by %.1f, of %.1f allowed",
		limit/miB, ownMean/miB, ownBest/miB, ownWorst/miB, (mean-ownMean)/miB, (worst-ownWorst)/miB, allowed/miB)
	// Where the host's own peak varies by more than is allowed, the worst of a few runs is chance.
	raise := worst - ownWorst
	if ownWorst-ownBest > allowed {
		raise = mean - ownMean
	}
	// One pair says nothing of the guard's part.
	if len(guarded) > 1 && raise > allowed {
		t.Error("the guard raised the peak too far")
	}
}

func peaks(lives []life) (best, mean, worst float64) {
	best = math.Inf(1)
	for _, l := range lives {
		mean += float64(l.PeakBytes) / float64(len(lives))
		best, worst = min(best, float64(l.PeakBytes)), max(worst, float64(l.PeakBytes))
	}
	return best, mean, worst
}

// TestSkippedWorkIsNamed runs in real time, as a start-up does.
func TestSkippedWorkIsNamed(t *testing.T) {
	t.Parallel()
	s := scenario{zoo: "deep-goroutines", size: 2, speedup: 1, length: 40 * time.Second}
	s.guest.Sidecar = []string{"-serve", s.zoo}
	l := s.play(t)[0]
	l.wantExit(t, 0)
	notes := strings.Join(l.Status.Notes, "\n")
	for _, work := range []string{"census of goroutines", "census of cached objects", "goroutine-early.pprof"} {
		if !strings.Contains(notes, work+" was skipped: not enough memory") {
			t.Errorf("the notes do not say why the %s was skipped:\n%s", work, notes)
		}
	}
}

func TestQuietCacheIsTightAndGetsAValueForGOMEMLIMIT(t *testing.T) {
	t.Parallel()
	s := scenario{zoo: "quiet-cache", size: 1.25, speedup: 300, length: 55 * time.Minute}
	s.guest.Sidecar = []string{"-serve", s.zoo}
	l := s.play(t)[0]
	l.wantExit(t, 0)
	if heap, _ := l.Status.Finding(leakguard.Heap); heap.Verdict != leakguard.Tight || !strings.Contains(heap.Reason, "GOMEMLIMIT=11") {
		t.Errorf("the heap ends as %s: %s", heap.Verdict, heap.Reason)
	}
}

func TestChildrenOutliveAFullDescriptorTable(t *testing.T) {
	t.Parallel()
	s := scenario{zoo: "supervisor", speedup: 1, length: 10 * time.Second, guest: vm.Config{NoFile: 256}}
	l := s.play(t)[0]
	l.wantExit(t, 0)
	if _, profile := l.openBundle(t, l.Dump); profile == "" {
		t.Error("the last bundle has no heap profile")
	}
}

// TestStarvedHostLeavesInTime has hosts that would use more of the processor than they may.
func TestStarvedHostLeavesInTime(t *testing.T) {
	t.Parallel()
	for n, name := range []string{"heap", "sockets"} {
		s := scenario{zoo: name, speedup: 40, guest: vm.Config{Container: vm.Limits{Memory: 96 * miB, CPU: 15 * time.Millisecond}}}
		if zootest.Full() {
			s.guest.Lives = zootest.Runs(3)
		}
		eachVersion(t, n, name, s, func(t *testing.T, s scenario) {
			for _, l := range s.play(t, "-spin=2") {
				if l.Throttled < l.Periods*9/10 {
					t.Errorf("it was throttled in only %d of %d periods, so nothing was tested", l.Throttled, l.Periods)
				}
				l.wantRestart(t)
			}
		})
	}
}
