//go:build e2e

package kernel

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// TestDoesNotRestart has programs that a restart would not help.
func TestDoesNotRestart(t *testing.T) {
	t.Parallel()
	for n, test := range []struct {
		name string
		scenario
		check func(*testing.T, life)
	}{
		{"page-cache", scenario{zoo: "page-cache", length: 35 * time.Minute}, checkPageCache},
		{"plateau", scenario{zoo: "plateau", length: 55 * time.Minute}, checkPlateau},
		{"busy", scenario{zoo: "busy", length: 30 * time.Minute, guest: vm.Config{NoFile: 1024, Sidecar: []string{"-serve", "busy"}}}, checkHealthy},
		{"tmpfs", scenario{zoo: "tmpfs"}, checkRefused},
		{
			// At 128 MiB it would be restarted or dead ten minutes before the end.
			"limit-raised", scenario{zoo: "heap", length: 40 * time.Minute, guest: vm.Config{
				Resizes: []vm.Resize{{On: `"minute":20,`, Memory: raisedLimit}},
			}},
			checkRaised,
		},
	} {
		eachVersion(t, n, test.name, test.scenario, func(t *testing.T, s scenario) {
			l := s.play(t)[0]
			if restarts := l.Of(leakguard.EventRestart); len(restarts) > 0 {
				t.Errorf("a needless restart: %s", restarts[0].Message)
			}
			test.check(t, l)
		})
	}
}

// TestLeavesAloneWhatStopsInTime has healthy programs that look like leaks until shortly before their limits.
func TestLeavesAloneWhatStopsInTime(t *testing.T) {
	t.Parallel()
	for n, test := range []struct {
		scenario
		leastPeak int64
	}{
		{scenario{zoo: "cache-levels", length: 60 * time.Minute, speedup: 200}, 112 * miB},
		{scenario{zoo: "slice-stops", length: 60 * time.Minute}, 90 * miB},
		{scenario{zoo: "fixed-pool", length: 25 * time.Minute, guest: vm.Config{NoFile: 1024}}, 0},
	} {
		if n > 0 && !zootest.Full() {
			break
		}
		test.guest.SkipIdle = true
		eachVersion(t, n+1, test.zoo, test.scenario, func(t *testing.T, s scenario) {
			l := s.play(t, "-dir=", "-holders")[0]
			if l.wantExit(t, 0); l.PeakBytes < test.leastPeak {
				t.Errorf("it peaked at %d MiB, so nothing was tested", l.PeakBytes/miB)
			}
			if fds, _ := l.Status.Finding(leakguard.FDs); s.guest.NoFile > 0 && fds.Verdict != leakguard.Tight {
				t.Errorf("descriptors end as %s: %s", fds.Verdict, fds.Reason)
			}
		})
	}
}

const raisedLimit = 512 * miB

func checkHealthy(t *testing.T, l life) {
	checkNoLeak(t, l)
	for _, alarm := range slices.Concat(l.Called(leakguard.Tight), l.Of(leakguard.EventFailure)) {
		t.Errorf("a false alarm: %s", alarm.Message)
	}
	if memory, _ := l.Status.Finding(leakguard.Memory); memory.Verdict != leakguard.Stable || !equals(memory.Limit, 128*miB) {
		t.Errorf("memory ends as %s, want stable under the container's limit", memory.Verdict)
	}
}

func checkNoLeak(t *testing.T, l life) {
	l.wantExit(t, 0)
	for _, alarm := range l.Called(leakguard.Leak) {
		t.Errorf("a false alarm: %s", alarm.Message)
	}
}

func checkPageCache(t *testing.T, l life) {
	checkHealthy(t, l)
	if l.PeakBytes < 127*miB {
		t.Error("the page cache did not fill the cgroup, so nothing was tested")
	}
}

func checkPlateau(t *testing.T, l life) {
	checkNoLeak(t, l)
	if share := float64(l.PeakBytes) / (128 * miB); share < 0.88 {
		t.Errorf("the plateau is at %.0f%% of the limit, so nothing was tested", 100*share)
	}
	tight := slices.ContainsFunc(l.Status.Findings, func(f leakguard.Finding) bool {
		return f.Resource == leakguard.Memory && f.Verdict == leakguard.Tight && f.SuggestedLimit != nil && *f.SuggestedLimit > 128*miB
	})
	if !tight {
		t.Error("memory does not end as tight, with a higher limit suggested")
	}
}

func checkRefused(t *testing.T, l life) {
	refusals := l.Of(leakguard.EventRestartRefused)
	if len(refusals) != 1 || !strings.Contains(refusals[0].Message, "tmpfs") {
		t.Errorf("got %d refusals, want one that names tmpfs", len(refusals))
	}
	if !oomKilled(l) {
		t.Error("the files did not fill the cgroup, so nothing was tested")
	}
}

func checkRaised(t *testing.T, l life) {
	l.wantExit(t, 0)
	if memory, _ := l.Status.Finding(leakguard.Memory); !equals(memory.Limit, raisedLimit) {
		t.Error("the guard did not see the new limit")
	}
	if len(l.Called(leakguard.Leak)) == 0 || l.PeakBytes <= 128*miB {
		t.Error("no leak was called, or it stayed under the old limit, so nothing was tested")
	}
}

func equals(number *float64, want float64) bool { return number != nil && *number == want }
