//go:build e2e

package quickstart_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const source = "../../examples/quickstart"

func TestQuickstartNamesItsOwnLine(t *testing.T) {
	program := filepath.Join(t.TempDir(), "quickstart")
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	code, err := os.ReadFile(filepath.Join(source, "main.go"))
	if err != nil {
		t.Fatal(err)
	}
	line := 1 + slices.IndexFunc(strings.Split(string(code), "\n"), func(l string) bool { return strings.Contains(l, "http.Get(") })
	want := regexp.MustCompile(fmt.Sprintf(`(?s)fds: leak.*TCP sockets to 127\.0\.0\.1:.*main\.checkWebhook, main\.go:%d\n.*close the response body.*profile: (\S+)`, line))
	if readme, err := os.ReadFile("../../README.md"); err != nil || !want.Match(readme) {
		t.Errorf("the README does not show this output (%v)", err)
	}

	runs := 1
	if os.Getenv("LEAKGUARD_E2E_FULL") != "" {
		runs = 20
	}
	for range runs {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		cmd, began := exec.CommandContext(ctx, program), time.Now()
		cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
		out, err := cmd.CombinedOutput()
		cancel()
		match := want.FindSubmatch(out)
		if err != nil || match == nil {
			t.Fatalf("%v\n%s", err, out)
		}
		t.Logf("found in %.1f s", time.Since(began).Seconds())
		if _, err := os.Stat(string(match[1])); err != nil {
			t.Error(err)
		}
	}
}
