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

// The files in otlp/ are made from those here, by "make monitoring".
func TestOTLPFilesAreCurrent(t *testing.T) {
	// Names of their own let both sets be loaded side by side.
	identity := strings.NewReplacer(
		"for leakguard's metrics.", "for leakguard's metrics as they arrive by OTLP.\n# Made from ../alerts.yaml by \"make monitoring\".",
		"- name: leakguard\n", "- name: leakguard-otlp\n",
		`"uid": "leakguard"`, `"uid": "leakguard-otlp"`,
		`"title": "leakguard"`, `"title": "leakguard (OTLP)"`,
	)
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		metrictest.Golden(t, "otlp/"+file, identity.Replace(metrictest.Translate(metrictest.ReadFile(t, file))))
	}
}

func TestTheManualHasEachName(t *testing.T) {
	manual := metrictest.ReadFile(t, "../../docs/metrics.md")
	var want []string
	for _, m := range metric.All() {
		want = append(want, m.Prometheus, metrictest.TranslatedName(m))
		if row := "| `" + m.Prometheus + "` | `" + metrictest.TranslatedName(m) + "` |"; m.Prometheus != metrictest.TranslatedName(m) && !strings.Contains(manual, row) {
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
