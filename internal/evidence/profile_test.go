package evidence

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/allowance"

	"github.com/leakguard/go-leakguard/internal/testrig/parked"
)

//go:noinline
func hoardMemory() []byte { return make([]byte, 32<<20) }

// The commands in a bundle's summary are run as they stand.
func TestPprofOpensTheProfiles(t *testing.T) {
	s := open(t, t.TempDir(), Config{})
	runtime.GC()
	check(t, errors.Join(s.SaveProfile(EarlyHeap), s.SaveProfile(EarlyGoroutines)))
	hoard := hoardMemory()
	parked.Goroutines(t, 100, 1)
	runtime.GC()
	dir := write(t, s, fullBundle()).Dir
	runtime.KeepAlive(hoard)

	want := []string{"evidence.hoardMemory", "parked.parkDeep"}
	for line := range strings.Lines(checkWhole(t, dir).Summary) {
		if args := strings.Fields(line); len(args) > 0 && args[0] == "go" {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(line, "-diff_base") || !strings.Contains(string(out), want[0]) {
				t.Fatalf("%s: %v, want %s in\n%s", line, err, want[0], out)
			}
			want = want[1:]
		}
	}
	if len(want) > 0 {
		t.Errorf("no command shows %v", want)
	}
}

func TestAProfileThatDoesNotFitLeavesTheOneBefore(t *testing.T) {
	s := open(t, t.TempDir(), Config{})
	check(t, s.SaveProfile(PeakHeap))
	before := contentOf(t, s.life.path(heapPeakFile))
	s.config.Allowance = roomOf(1, 0)
	runtime.GC() // until then the profile is the same, and costs nothing
	if err := s.SaveProfile(PeakHeap); !errors.Is(err, allowance.ErrNoRoom) || contentOf(t, s.life.path(heapPeakFile)) != before {
		t.Errorf("with no room: %v", err)
	}
}

func TestTheHeapProfileIsEncodedOnceForEachCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	s := open(t, t.TempDir(), Config{})
	saved := func() string {
		check(t, s.SaveProfile(PeakHeap))
		return contentOf(t, s.life.path(heapPeakFile))
	}
	// Each encoding has its own time in it.
	first := saved()
	if saved() != first {
		t.Error("it was encoded again with no collection")
	}
	if runtime.GC(); saved() == first {
		t.Error("it was not encoded again after a collection")
	}
}

func TestABriefHeapProfileStandsInWhenMemoryIsShort(t *testing.T) {
	hoard := hoardMemory()
	runtime.GC()
	s := open(t, t.TempDir(), Config{Allowance: roomOf(2<<20, 0)})
	check(t, s.SaveProfile(PeakHeap))
	runtime.KeepAlive(hoard)
	for option, want := range map[string]string{"-top": `(?m)^ *32MB .*evidence.hoardMemory`, "-comments": "Memory was short"} {
		out, err := exec.CommandContext(t.Context(), "go", "tool", "pprof", option, "-unit=MB", s.life.path(heapPeakFile)).CombinedOutput()
		if err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("pprof %s: %v, want %s in\n%s", option, err, want, out)
		}
	}
}
