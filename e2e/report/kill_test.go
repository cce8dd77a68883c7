//go:build e2e

package report

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
)

func TestPageAfterAnOOMKill(t *testing.T) {
	b := useBrowser(t)
	for name, args := range map[string][]string{
		"leak":  {"-pods", "5", "-speedup", "200"},
		"spike": {"-pods", "150", "-speedup", "20"},
		// It outlives its budget, and is killed at the kernel's limit.
		"budget": {"-pods", "5", "-speedup", "200", "-memory", "40"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "leak" && os.Getenv("LEAKGUARD_E2E_FULL") == "" {
				t.Skip("set LEAKGUARD_E2E_FULL for a kill before any verdict, or beyond a budget")
			}
			out := t.TempDir()
			result, err := vm.Run(t.Context(), vm.Config{
				Program: operatorBinary, Args: append(args, "-dir", "/tmp/evidence", "-save", "/out"),
				Container: vm.Limits{Memory: 64 << 20}, Lives: 2, Out: out,
			})
			check(t, err)
			if first, next := result.Lives[0], result.Lives[1]; first.OOMKills == 0 || next.ExitCode != 0 {
				t.Fatalf("want a kill and then a clean exit, got %v and %v\n%s", first, next, next.Stderr)
			}

			b.open(t, "file://"+filepath.Join(out, "report.html"))
			inspect(t, b, "The last life died ", " ago", "OOM kill", "Time left", "cause", "main.decodePod", "operator/leaks.go:", "What to do")
			wantText(t, b, "#end", "Memory", "64 MiB")
			wantText(t, b, "#end > p", "with memory at", "of 64 MiB)")
			wantDrawn(t, b, "#end .chart .mean", "#end .chart .limit")
			wantText(t, b, "#verdicts h2", "The last life", "This life")
			wantText(t, b, "nav", "Download the last life's bundle")

			summary, err := os.ReadFile(filepath.Join(out, "report.markdown"))
			check(t, err)
			if top, _, _ := strings.Cut(string(summary), "| Resource"); !strings.Contains(top, "OOM kill") || !strings.Contains(top, "main.decodePod") {
				t.Errorf("the summary does not begin with the kill:\n%s", summary)
			}

			t.Run("bundle", func(t *testing.T) {
				b.open(t, pageOf(t, "report", filepath.Join(out, "report.zip")))
				inspect(t, b, "This process died", "OOM kill", "main.decodePod", "What to do")
				wantDrawn(t, b, "#end .chart .mean")
				wantText(t, b, "#history .limit-note", "The heap's limit is the live data that fits in the memory limit of ")
				wantPlacedSites(t, b)

				summary, err := exec.Command(cli, "report", filepath.Join(out, "report.zip")).Output()
				check(t, err)
				if first, _, _ := strings.Cut(string(summary), "\n"); !strings.Contains(first, "OOM kill") {
					t.Errorf("the bundle's summary begins %q", first)
				}
			})
		})
	}
}

func TestKillAfterPassingABudget(t *testing.T) {
	b, dir := useBrowser(t), t.TempDir()
	first := startOperator(t, "-pods", "8", "-memory", "32", "-speedup", "200", "-dir", dir)
	first.awaitRecord(t, dir, "a record above the budget", func(s leakguard.Status) bool {
		f, _ := s.Finding(leakguard.Memory)
		return s.Health.Samples > 20 && f.Value != nil && *f.Value > *f.Limit
	})
	first.kill(t)
	second := startOperator(t, "-dir", dir)
	second.await(t, "the last life", func(s leakguard.Status) bool { return len(s.Lives) == 1 })
	live, _ := get(t, second.page)
	second.stopGuard(t) // which writes a record

	for name, url := range map[string]string{"live": serve(t, string(live)), "directory": pageOf(t, "report", dir)} {
		t.Run(name, func(t *testing.T) {
			b.open(t, url)
			inspect(t, b, "The last life ended abruptly", "No fatal limit was near")
			wantText(t, b, "#end", "having outlived its budget of 32 MiB for memory")
			wantDrawn(t, b, "#end .chart .mean")
			wantNoText(t, b, "body", "most likely of", "fits an OOM kill")
		})
	}
}

// wantPlacedSites checks that there are allocation sites, and that each has a function and a line.
func wantPlacedSites(t *testing.T, b *browser) {
	t.Helper()
	rows := evaluate[[]string](t, b, `[...[...document.querySelectorAll('#bundle article')]
		.find(card => card.innerText.startsWith('Largest allocation sites')).querySelectorAll('th')].map(e => e.innerText)`)
	placed := regexp.MustCompile(`^\S.* \S+:[1-9]\d*$`)
	for _, row := range rows {
		if !placed.MatchString(row) {
			t.Errorf("the site %q lacks a function or a line", row)
		}
	}
	if len(rows) == 0 {
		t.Error("there are no allocation sites")
	}
}

// The first release recorded no function for a stack that lay wholly in the standard library.
func TestOldRecordWithBlankSites(t *testing.T) {
	dir := t.TempDir()
	store, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
	check(t, err)
	check(t, store.SaveRecord(evidence.Record{
		Started: time.Now().Add(-time.Hour), Updated: time.Now(),
		HeapSites: []evidence.Site{{Bytes: 30 << 20}, {Frame: model.Frame{Function: "main.parse", File: "/src/main.go", Line: 12}, Bytes: 20 << 20}, {Bytes: 10 << 20}},
	}))
	check(t, store.Close())
	next, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
	check(t, err)
	defer next.Close()
	if _, warnings := next.Lives(); warnings != nil {
		t.Fatal(warnings)
	}

	b := useBrowser(t)
	b.open(t, pageOf(t, "report", dir))
	inspect(t, b, "This process ended abruptly")
	wantPlacedSites(t, b)
	wantText(t, b, "#bundle", "main.parse", "standard library allocated 40 MiB")
}
