//go:build e2e

// Package monitoring_test runs examples/monitoring through the real promtool and VictoriaMetrics.
package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
)

const dir = "../../examples/monitoring"

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Fatalf("%v: run make e2e", err)
	}
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestAlerts(t *testing.T) {
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yaml")
	promtool(t, "", "test", "rules", "alerts_test.yaml")
}

func TestOTLPAlerts(t *testing.T) {
	promtool(t, "", "check", "rules", "--lint-fatal", "otlp/alerts.yaml")
	rules, err := filepath.Abs(dir + "/otlp/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, spelling := range []metrictest.Spelling{metrictest.Suffixed, metrictest.Plain} {
		tests := metrictest.Translate(metrictest.ReadFile(t, dir+"/alerts_test.yaml"), spelling)
		testRules(t, []byte(strings.Replace(tests, "[alerts.yaml]", "["+strconv.Quote(rules)+"]", 1)))
	}
}

func testRules(t *testing.T, tests []byte) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "test.yaml")
	if err := os.WriteFile(file, tests, 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", file)
}

// exposition is the collector's golden output, in which every metric has a series.
func exposition(t *testing.T) string {
	return metrictest.ReadFile(t, "../../leakguard/promguard/testdata/metrics.prom")
}

func TestExposition(t *testing.T) { promtool(t, exposition(t), "check", "metrics") }

// panelQueries returns a dashboard's queries, for all jobs and instances.
func panelQueries(t *testing.T, file string) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(metrictest.ReadFile(t, filepath.Join(dir, file))), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, p := range dashboard.Panels {
		for _, target := range p.Targets {
			queries = append(queries, strings.NewReplacer("$job", ".*", "$instance", ".*").Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// TestDashboardQueries evaluates each query over the exposition.
// JSON is YAML, so promtool takes the tests as they are marshalled.
func TestDashboardQueries(t *testing.T) {
	type object = map[string]any
	for _, tc := range []struct{ dashboard, samples string }{
		{"dashboard.json", exposition(t)},
		{"otlp/dashboard.json", metrictest.Translate(exposition(t), metrictest.Suffixed)},
		{"otlp/dashboard.json", metrictest.Translate(exposition(t), metrictest.Plain)},
	} {
		var series, queries []object
		for line := range strings.Lines(tc.samples) {
			if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
				series = append(series, object{"series": line[:at], "values": strings.TrimSpace(line[at:])})
			}
		}
		for _, expr := range panelQueries(t, tc.dashboard) {
			queries = append(queries, object{"expr": "group(" + expr + ")", "exp_samples": []object{{"labels": "{}", "value": 1}}})
		}
		text, err := json.Marshal(object{"tests": []object{{"interval": "1m", "input_series": series, "promql_expr_test": queries}}})
		if err != nil {
			t.Fatal(err)
		}
		testRules(t, text)
	}
}
