//go:build e2e

// Package monitoring_test runs examples/monitoring through the real promtool.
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
	tests := strings.Replace(metrictest.Translate(metrictest.ReadFile(t, dir+"/alerts_test.yaml")), "[alerts.yaml]", "["+strconv.Quote(rules)+"]", 1)
	file := filepath.Join(t.TempDir(), "alerts_test.yaml")
	if err := os.WriteFile(file, []byte(tests), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", file)
}

func TestExposition(t *testing.T) {
	promtool(t, metrictest.ReadFile(t, "../../leakguard/promguard/testdata/metrics.prom"), "check", "metrics")
}

// TestDashboardQueries evaluates each query over the collector's golden output.
// JSON is YAML, so promtool takes the tests as they are marshalled.
func TestDashboardQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(metrictest.ReadFile(t, dir+"/dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	type object = map[string]any
	var series, queries []object
	for line := range strings.Lines(metrictest.ReadFile(t, "../../leakguard/promguard/testdata/metrics.prom")) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			series = append(series, object{"series": line[:at], "values": strings.TrimSpace(line[at:])})
		}
	}
	all := strings.NewReplacer("$job", ".*", "$instance", ".*")
	for _, p := range dashboard.Panels {
		for _, target := range p.Targets {
			queries = append(queries, object{
				"expr": "group(" + all.Replace(target.Expr) + ")", "exp_samples": []object{{"labels": "{}", "value": 1}},
			})
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	text, err := json.Marshal(object{"tests": []object{{"interval": "1m", "input_series": series, "promql_expr_test": queries}}})
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "dashboard_test.yaml")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", file)
}
