//go:build e2e

package kernel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

// TestRig checks the guest itself, on which every other test here relies.
func TestRig(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "rig")
	if err := vm.Build(t.Context(), "./testdata/rig", program); err != nil {
		t.Fatal(err)
	}
	for _, version := range []vm.Version{vm.V1, vm.V2} {
		t.Run(string(version), func(t *testing.T) {
			out := t.TempDir()
			result, err := vm.Run(t.Context(), vm.Config{
				Program: program, Sidecar: []string{"sidecar"}, Cgroup: version, Lives: 2, Out: out,
				Container: vm.Limits{Memory: 256 << 20},
				Resizes:   []vm.Resize{{On: "shrink now", Memory: 32 << 20}},
			})
			if err != nil {
				t.Fatal(err)
			}
			first, second := result.Lives[0], result.Lives[1]
			t.Log(first, "; ", second)
			if want := "life=0 pid=1 uid=65532 interfaces=1 sidecar=\"hello from the sidecar\"\n"; first.Stdout != want {
				t.Errorf("stdout is %q, want %q", first.Stdout, want)
			}
			if !strings.Contains(first.Stderr, "read-only file system") {
				t.Errorf("writing to /readonly gave %q", first.Stderr)
			}
			if first.ExitCode != 3 || first.OOMKills != 0 || first.TerminationMessage != "goodbye" {
				t.Errorf("first life: %v, message %q; want exit 3 and a goodbye", first, first.TerminationMessage)
			}
			if second.ExitCode != 137 || second.OOMKills == 0 || !strings.Contains(result.KernelLog, "out of memory") {
				t.Errorf("second life: %v; want an OOM kill\n%s", second, result.KernelLog)
			}
			for _, name := range []string{"life0", "life1"} {
				if data, err := os.ReadFile(filepath.Join(out, name)); string(data) != "goodbye" {
					t.Errorf("/out/%s holds %q: %v", name, data, err)
				}
			}
		})
	}
}
