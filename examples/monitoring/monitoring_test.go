// Package monitoring_test keeps the rules and the dashboard in step with the
// metrics and the runbook. e2e/monitoring runs them through promtool.
package monitoring_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
)

func TestOnlyRealMetricsAreNamed(t *testing.T) {
	for _, file := range []string{"alerts.yaml", "alerts_test.yaml", "dashboard.json", "../../docs/runbook.md"} {
		names := regexp.MustCompile(`leakguard_[a-z_]+`).FindAllString(metrictest.ReadFile(t, file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !slices.ContainsFunc(metric.All(), func(m metric.Metric) bool { return m.Prometheus == name }) {
				t.Errorf("%s names %s, which is not exported", file, name)
			}
		}
	}
}

// The files in the directories below are made from those here, by "make monitoring".
func TestOTLPFilesAreCurrent(t *testing.T) {
	for dir, store := range map[string]struct {
		title, stores string
		spellings     []metrictest.Spelling
	}{
		"otlp":            {"OTLP", "Prometheus or Mimir", []metrictest.Spelling{metrictest.Suffixed, metrictest.Plain}},
		"victoriametrics": {"OTLP, VictoriaMetrics", "VictoriaMetrics", []metrictest.Spelling{metrictest.Dotted}},
	} {
		// Names of their own let the sets be loaded side by side.
		identity := strings.NewReplacer(
			"for leakguard's metrics.", "for leakguard's metrics as they arrive by OTLP in "+store.stores+".\n# Made from ../alerts.yaml by \"make monitoring\".",
			"- name: leakguard\n", "- name: leakguard-"+dir+"\n",
			`"uid": "leakguard"`, `"uid": "leakguard-`+dir+`"`,
			`"title": "leakguard"`, `"title": "leakguard (`+store.title+`)"`,
		)
		for _, file := range []string{"alerts.yaml", "dashboard.json"} {
			metrictest.Golden(t, dir+"/"+file, identity.Replace(metrictest.Translate(metrictest.ReadFile(t, file), store.spellings...)))
		}
	}
}

func TestTheManualHasEachName(t *testing.T) {
	manual := metrictest.ReadFile(t, "../../docs/metrics.md")
	var want []string
	for _, m := range metric.All() {
		want = append(want, m.Prometheus, metrictest.Suffixed.Name(m))
		if row := "| `" + m.Prometheus + "` | `" + metrictest.Suffixed.Name(m) + "` |"; m.Prometheus != metrictest.Suffixed.Name(m) && !strings.Contains(manual, row) {
			t.Errorf("docs/metrics.md lacks the row %s", row)
		}
		for _, l := range m.Labels {
			want = append(want, strings.ReplaceAll(l.OTel, ".", "_"))
		}
	}
	for _, name := range regexp.MustCompile(`leakguard_[a-z_]+`).FindAllString(manual, -1) {
		if !slices.Contains(want, name) {
			t.Errorf("docs/metrics.md names %s, which is not exported", name)
		}
	}
}

func TestEachAlertLinksToItsParagraph(t *testing.T) {
	runbook := metrictest.ReadFile(t, "../../docs/runbook.md")
	rules := strings.Split(metrictest.ReadFile(t, "alerts.yaml"), "- alert: ")[1:]
	if n := strings.Count(runbook, "\n## Leakguard"); n != len(rules) || n == 0 {
		t.Errorf("%d alerts, and %d in the runbook", len(rules), n)
	}
	for _, rule := range rules {
		name, _, _ := strings.Cut(rule, "\n")
		if !strings.Contains(rule, "/docs/runbook.md#"+strings.ToLower(name)+"\n") || !strings.Contains(runbook, "\n## "+name+"\n") {
			t.Errorf("%s has no link to a paragraph of its own", name)
		}
	}
}
