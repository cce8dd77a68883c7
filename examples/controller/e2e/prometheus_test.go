//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const monitoring = "../../monitoring/"

// startPrometheus scrapes a replica with the shipped rules, unchanged, and returns its own address.
func startPrometheus(t *testing.T, r *replica) string {
	t.Helper()
	program, err := findTool("prometheus")
	must(t, err)
	rules, err := filepath.Abs(monitoring + "alerts.yaml")
	must(t, err)
	dir, address := t.TempDir(), newAddress(t)
	config := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: %s
    static_configs:
      - targets: [%q]
        labels: {namespace: %q, pod: %q}
`, rules, appName, r.metrics, r.namespace, r.pod.Name), 0o600))

	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), program, "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address)
	cmd.Stdout, cmd.Stderr = &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's end kills it
		if t.Failed() {
			t.Logf("log of Prometheus:\n%s", &log)
		}
	})
	waitFor(t, "Prometheus to be ready", func() bool {
		_, err := get(address, "/-/ready")
		return err == nil
	})
	return address
}

// query returns the labels of each series in the answer. It fails the test if Prometheus rejects the query.
func query(t *testing.T, prometheus, expr string) []map[string]string {
	t.Helper()
	text, err := get(prometheus, "/api/v1/query?query="+url.QueryEscape(expr))
	must(t, err)
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	must(t, json.Unmarshal(text, &answer))
	var series []map[string]string
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

// dashboardQueries finds the PromQL anywhere in a dashboard: in panels, annotations and variables.
func dashboardQueries(node any) (queries []string) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			queries = append(queries, dashboardQueries(child)...)
		}
	case map[string]any:
		for key, child := range node {
			text, _ := child.(string)
			if arguments, ok := strings.CutPrefix(text, "label_values("); ok && key == "query" {
				comma := strings.LastIndex(arguments, ",")
				label := strings.Trim(arguments[comma+1:], " )")
				queries = append(queries, fmt.Sprintf(`label_replace(%s, "found", "yes", %q, ".+") unless on(found) vector(1)`, arguments[:comma], label))
			} else if key == "expr" {
				queries = append(queries, text)
			}
			queries = append(queries, dashboardQueries(child)...)
		}
	}
	return queries
}

func TestPrometheus(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	// The budget is minutes away in real time: near enough to alert, and no restart ends the test.
	r := d.newReplica("leader", "-speedup=100", "-leak=probe", "-budget=fds=10000", "-budget=heap=4Gi").start()
	(&workload{deployment: d}).start()
	prometheus := startPrometheus(t, r)

	r.waitFor("to set off the leak alert", func() bool {
		return len(query(t, prometheus, `ALERTS{alertname="LeakguardLeakNearLimit", alertstate="firing", resource="fds", pod="leader"}`)) == 1
	})
	for _, alert := range query(t, prometheus, `ALERTS{alertname!~"LeakguardLeak.*", alertstate="firing"}`) {
		t.Errorf("an alert that is not about a leak fires: %v", alert)
	}

	text, err := os.ReadFile(monitoring + "dashboard.json")
	must(t, err)
	var dashboard any
	must(t, json.Unmarshal(text, &dashboard))
	queries := dashboardQueries(dashboard)
	if len(queries) < strings.Count(string(text), `"expr"`) || len(queries) == 0 {
		t.Fatalf("found only these queries in the dashboard: %q", queries)
	}
	variables := strings.NewReplacer("$job", appName, "$instance", r.metrics, "$__rate_interval", "1m")
	for _, expr := range queries {
		r.waitFor("to give data for "+expr, func() bool { return len(query(t, prometheus, variables.Replace(expr))) > 0 })
	}
	t.Logf("%d queries of the dashboard returned data", len(queries))
}
