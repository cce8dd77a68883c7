//go:build e2e

package kernel

import (
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
)

// TestEvidenceAtTheLimit runs in real time, at the default Interval.
func TestEvidenceAtTheLimit(t *testing.T) {
	t.Parallel()
	const length = 6 * time.Second
	for n, test := range []struct {
		name string
		scenario
		check func(*testing.T, []life)
	}{
		{"startup-spike", scenario{zoo: "spike", guest: vm.Config{Lives: 2}}, checkSpike},
		{"50000-goroutines", scenario{zoo: "dump-crowded", guest: vm.Config{Container: vm.Limits{Memory: 256 * miB}}}, checkCrowdedDump},
		{"table-full", scenario{zoo: "dump-full-table", guest: vm.Config{NoFile: 1024}}, checkFullTableDump},
	} {
		test.speedup, test.length = 1, length
		eachVersion(t, n, test.name, test.scenario, func(t *testing.T, s scenario) { test.check(t, s.play(t)) })
	}
}

func checkSpike(t *testing.T, lives []life) {
	const allocator = "cases.parseInventory"
	first, next := lives[0], lives[1]
	if !oomKilled(first) || first.Duration > 5*time.Second {
		t.Fatal("the spike was not fatal within 5 s, so nothing was tested")
	}
	next.wantExit(t, 0)
	if !strings.Contains(next.Log, allocator) {
		t.Errorf("the next life's log does not name %s", allocator)
	}
	if earlier := next.Status.Lives; len(earlier) != 1 || earlier[0].Ending != leakguard.EndingAbrupt {
		t.Fatalf("the next life knows of %+v, want one abrupt end", earlier)
	}
	if _, profile := next.openBundle(t, next.Status.Lives[0].Bundle); !strings.Contains(profile, allocator) {
		t.Errorf("no heap profile shows %s:\n%s", allocator, profile)
	}
}

func checkCrowdedDump(t *testing.T, lives []life) {
	l := lives[0]
	l.wantExit(t, 0)
	if float64(l.PeakBytes) < 0.95*256*miB {
		t.Error("memory did not reach 95% of the limit, so nothing was tested")
	}
	contents, _ := l.openBundle(t, l.Dump)
	_, taken := contents.Manifest.Files["goroutine.pprof"]
	if !taken && !strings.Contains(strings.Join(contents.Manifest.Skipped, "\n"), "goroutine") {
		t.Errorf("the goroutine profile is missing, and the bundle does not say so: %+v", contents.Manifest)
	}
}

func checkFullTableDump(t *testing.T, lives []life) {
	l := lives[0]
	l.wantExit(t, 0)
	contents, profile := l.openBundle(t, l.Dump)
	if profile == "" {
		t.Error("the bundle has no heap profile")
	}
	if census := contents.Descriptors; len(census) == 0 || census[0].N < 900 || !strings.Contains(census[0].Group, "null") {
		t.Errorf("the descriptor census is %+v, want /dev/null first", census)
	}
}

// TestTroubledDir has a heap leak that must be restarted in time, whatever becomes of the evidence.
func TestTroubledDir(t *testing.T) {
	t.Parallel()
	small := vm.Limits{Memory: 96 * miB}
	for n, test := range []struct {
		name string
		scenario
		check func(*testing.T, life)
	}{
		{"read-only", scenario{zoo: "heap", dir: "/readonly/evidence"}, reportedOnce("read-only")},
		{"full", scenario{zoo: "heap-full-disk", guest: vm.Config{Disk: 48 * miB}}, reportedOnce("no space")},
		{"tmpfs", scenario{zoo: "heap", dir: "/dev/shm/evidence"}, checkDirOnTmpfs},
	} {
		test.guest.Container = small
		eachVersion(t, n+1, test.name, test.scenario, func(t *testing.T, s scenario) {
			l := s.play(t)[0]
			l.wantRestart(t)
			test.check(t, l)
		})
	}
}

func reportedOnce(cause string) func(*testing.T, life) {
	return func(t *testing.T, l life) {
		if failures := l.Of(leakguard.EventFailure); len(failures) != 1 || !strings.Contains(failures[0].Message, cause) {
			t.Errorf("got %d failures, want one that says %q", len(failures), cause)
		}
	}
}

func checkDirOnTmpfs(t *testing.T, l life) {
	if !strings.Contains(l.Log, "tmpfs") {
		t.Error("the log does not say that Dir is on tmpfs")
	}
	if len(l.Of(leakguard.EventEvidence)) == 0 {
		t.Error("no evidence was written")
	}
}
