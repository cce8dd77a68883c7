//go:build e2e

package evidence

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

// TestHardship runs the tests in testdata/hardship, which mount file systems and so belong in the guest.
func TestHardship(t *testing.T) {
	program := filepath.Join(t.TempDir(), "hardship")
	build := exec.Command("go", "test", "-c", "-o", program, "./testdata/hardship")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	result, err := vm.Run(t.Context(), vm.Config{Program: program, Args: []string{"-test.v"}, Root: true, NoFile: 256})
	if err != nil {
		t.Fatal(err)
	}
	life := result.Lives[0]
	t.Log(life.Stdout, life.Stderr)
	if life.ExitCode != 0 || !strings.Contains(life.Stdout, "--- PASS") {
		t.Error(life)
	}
}
