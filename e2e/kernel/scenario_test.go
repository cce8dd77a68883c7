//go:build e2e

package kernel

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
)

const (
	miB = 1 << 20
	// defaultSpeedup plays half an hour in 12 s. The guard's own work is no
	// faster, so its 35 s for leaving become a quarter of a second on a slow core.
	defaultSpeedup = 150
	// evidenceDir is on a disk, and is copied out of the guest.
	evidenceDir = "/out/evidence"
)

// zooProgram is the zoo's command, built for the guest.
var zooProgram string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "leakguard-kernel-")
	if err != nil {
		log.Fatal(err)
	}
	zooProgram = filepath.Join(dir, "zoo")
	code := 1
	if err := vm.Build(context.Background(), "../../internal/testrig/zoo/cmd/zoo", zooProgram); err != nil {
		log.Print(err)
	} else {
		code = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// A scenario is a case of the zoo in a guest, with restarts switched on.
type scenario struct {
	zoo     string
	guest   vm.Config     // 128 MiB if it sets no memory limit
	speedup float64       // defaultSpeedup if 0
	length  time.Duration // of the story; the zoo's default if 0
	size    float64       // 1 if 0
	dir     string        // evidenceDir if empty
}

// eachVersion runs the nth scenario of a test on cgroup v1 or v2 in turn, or in the full suite on both.
// One that names a version runs only on that.
func eachVersion(t *testing.T, n int, name string, s scenario, test func(*testing.T, scenario)) {
	for i, version := range []vm.Version{vm.V2, vm.V1} {
		if s.guest.Cgroup == version || (s.guest.Cgroup == "" && (zootest.Full() || i == n%2)) {
			t.Run(name+"/"+string(version), func(t *testing.T) {
				t.Parallel()
				s := s
				s.guest.Cgroup = version
				test(t, s)
			})
		}
	}
}

// A life is one run of the program, as the kernel and as the program tell it.
type life struct {
	vm.Life
	zootest.Transcript
	out string // the host's copy of /out
}

// play runs the scenario with more flags for the zoo, and tells its story if the test fails.
func (s scenario) play(t *testing.T, flags ...string) []life {
	t.Helper()
	guest, speedup := s.guest, cmp.Or(s.speedup, defaultSpeedup)
	guest.Program, guest.Out = zooProgram, t.ArtifactDir()
	guest.Args = []string{"-restart", fmt.Sprint("-speedup=", speedup), fmt.Sprint("-size=", cmp.Or(s.size, 1)), "-dir=" + cmp.Or(s.dir, evidenceDir)}
	guest.Args = append(guest.Args, flags...)
	if s.length > 0 {
		guest.Args = append(guest.Args, fmt.Sprint("-for=", s.length))
	}
	guest.Args = append(guest.Args, s.zoo)
	if guest.Container.Memory == 0 && guest.Pod.Memory == 0 {
		guest.Container.Memory = 128 * miB
	}
	result, err := vm.Run(t.Context(), guest)
	if err != nil {
		t.Fatal(err)
	}
	var lives []life
	for n, l := range result.Lives {
		transcript, err := zootest.Parse(l.Stdout, l.Stderr)
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("zoo %s: life %d: %v, in minute %d", strings.Join(guest.Args, " "), n, l, transcript.Progress.Minute)
		t.Cleanup(func() {
			if t.Failed() || os.Getenv("LEAKGUARD_E2E_STORY") == "1" {
				t.Logf("life %d:\n%s", n, transcript.Story(speedup))
			}
		})
		lives = append(lives, life{l, transcript, guest.Out})
	}
	return lives
}

// wantExit checks that the program ended by itself, with this status, before any limit refused it.
func (l life) wantExit(t *testing.T, code int) {
	t.Helper()
	if l.ExitCode != code || l.OOMKills != 0 || l.PIDsDenied != 0 || strings.Contains(l.Log, "too many open files") {
		t.Fatalf("got %v; want exit=%d, and no limit reached", l.Life, code)
	}
}

// openBundle reads the bundle at a path in the guest, and opens each of its
// profiles with pprof. It returns pprof's text for the heap profiles but the early one.
func (l life) openBundle(t *testing.T, dir string) (evidence.Contents, string) {
	t.Helper()
	relative, ok := strings.CutPrefix(dir, "/out/")
	if !ok {
		t.Fatalf("the bundle is %q, want one in %s", dir, evidenceDir)
	}
	dir = filepath.Join(l.out, relative)
	contents, err := evidence.ReadBundle(dir)
	if err != nil {
		t.Fatal(err)
	}
	if contents.Summary == "" || len(contents.Status) == 0 {
		t.Errorf("the bundle lacks a summary or findings: %+v", contents.Manifest)
	}
	for _, skipped := range contents.Manifest.Skipped {
		t.Log("skipped: ", skipped)
	}
	var heap strings.Builder
	for name := range contents.Manifest.Files {
		if filepath.Ext(name) != ".pprof" {
			continue
		}
		text, err := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-top", filepath.Join(dir, name)).CombinedOutput()
		if err != nil {
			t.Errorf("pprof does not open %s: %v\n%s", name, err, text)
		}
		if strings.Contains(name, "heap") && !strings.Contains(name, "early") {
			heap.Write(text)
		}
	}
	return contents, heap.String()
}
