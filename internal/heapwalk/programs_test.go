package heapwalk

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func full() bool { return os.Getenv("LEAKGUARD_E2E_FULL") == "1" }

func skipIfUnsupported(t testing.TB) {
	t.Helper()
	if err := Supported(); err != nil {
		t.Skip(err)
	}
}

// emulator is the command that runs this test binary, if the machine cannot. It runs the programs that the tests build too.
func emulator() []string { return strings.Fields(os.Getenv("LEAKGUARD_EMULATOR")) }

// withLibraries adds the scenarios that use other projects' newest libraries, some of which the root module does not require.
const withLibraries = "-tags=libraries"

// build compiles a program of testdata as a release would be, and returns its path.
func build(t *testing.T, name string, flags ...string) string {
	t.Helper()
	skipIfUnsupported(t)
	path := filepath.Join(t.TempDir(), name)
	args := append([]string{"build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", path}, flags...)
	cmd := exec.Command("go", append(args, "./testdata/"+name)...)
	cmd.Env = append(os.Environ(), "GOARCH="+runtime.GOARCH)
	if slices.Contains(flags, withLibraries) {
		workspace, err := filepath.Abs("../../.ci/newest.work")
		if err != nil {
			t.Fatal(err)
		}
		cmd.Env = append(cmd.Env, "GOWORK="+workspace)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, out)
	}
	return path
}

// run returns a program's output. The time limit is only there to end a hang.
func run(t *testing.T, path string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := slices.Concat(emulator(), []string{path}, args)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", filepath.Base(path), args, err, &stderr)
	}
	return out
}
