//go:build e2e

package quickstart_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestHoldersExampleNamesItsField(t *testing.T) {
	want := regexp.MustCompile(`heap: leak\n.*\n  suspect: main\.Reconciler\.index holds \S+ more \*main\.Pod\n  (made in: main\.decode, main\.go:\d+)\n`)
	out, err := exec.CommandContext(t.Context(), "go", "run", "../../examples/holders").CombinedOutput()
	got := want.FindSubmatch(out)
	if err != nil || got == nil {
		t.Fatalf("%v\n%s", err, out)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if shown := want.FindSubmatch(readme); shown == nil || string(shown[1]) != string(got[1]) {
		t.Errorf("the README does not show this output:\n%s", out)
	}
}
