package legacy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/legacy"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

// sample names a file that release 8f54d16 wrote; the bundle is zipped without its profiles. They are never regenerated.
func sample(name string) string { return filepath.Join("testdata", "8f54d16", name) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Both samples are of a life that leaks under GOMEMLIMIT for 50 s, after one that was killed at its limit.
func TestOldEvidenceReadsTheSame(t *testing.T) {
	for _, name := range []string{"bundle.zip", "life-ec1ed68623e5.record.json"} {
		t.Run(name, func(t *testing.T) {
			page, _, err := report.Load(sample(name))
			check(t, err)
			var html strings.Builder
			check(t, page.WriteHTML(&html))
			wantText(t, html.String(), "most likely of an OOM kill", "<dd>5 MiB a second</dd>", "<dd>10 MiB a second</dd>")
			const remark = "GOMEMLIMIT holds memory down at a rising GC cost, now 40 collections a minute, up from 4"
			if heap, memory := page.Status.Finding(model.Heap), page.Status.Finding(model.Memory); heap.Remark != remark || memory.Remark != "" {
				t.Errorf("the remarks are %q and %q", heap.Remark, memory.Remark)
			}
		})
	}
}

func TestOldAnalysisReadsTheSame(t *testing.T) {
	data, err := os.ReadFile(sample("analyze.json"))
	check(t, err)
	var status leakguard.Status
	check(t, json.Unmarshal(data, &status))
	summary := status.Markdown()
	wantText(t, summary, "| last seen 30h ago |", "It was last seen 30h ago.", "rclps died at its limit", "Z ended after ")
	if strings.Contains(summary, "last seen at") {
		t.Errorf("it gives the last sighting twice:\n%s", summary)
	}
}

func TestACountedKillIsAnOOMKill(t *testing.T) {
	s, err := legacy.DecodeStatus([]byte(`{"lives": [
		{"ending": "abrupt", "reason": "ended abruptly, and was last seen after 5h"},
		{"ending": "abrupt", "reason": "ended abruptly, and was last seen after 5h; the kernel has since killed a process in this cgroup for lack of memory"}]}`))
	check(t, err)
	if before, last := describe.LastEnd(s.Lives[:1]), describe.LastEnd(s.Lives); before.Kind != describe.Abrupt || last.Kind != describe.AtLimit {
		t.Errorf("the ends are %+v and %+v", before, last)
	}
}

func TestAnUpgradedStatusStaysAsItIs(t *testing.T) {
	data, err := os.ReadFile(sample("analyze.json"))
	check(t, err)
	once, err := legacy.DecodeStatus(data)
	check(t, err)
	data, err = json.Marshal(once)
	check(t, err)
	twice, err := legacy.DecodeStatus(data)
	if check(t, err); !reflect.DeepEqual(once, twice) {
		t.Errorf("got %+v, want %+v", twice, once)
	}
}
