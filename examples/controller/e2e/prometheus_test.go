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

	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
)

const monitoring = "../../monitoring/"

// startPrometheus scrapes target with the rules shipped in a directory, unchanged, and returns its own address.
func startPrometheus(t *testing.T, files, target string) string {
	t.Helper()
	program, err := findTool("prometheus")
	must(t, err)
	rules, err := filepath.Abs(files + "alerts.yaml")
	must(t, err)
	dir, address := t.TempDir(), newAddress(t)
	config := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: %s
    honor_labels: true
    static_configs:
      - targets: [%q]
`, rules, appName, target), 0o600))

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

// One replica is scraped by one Prometheus, and exports over OTLP to one for each spelling.
func TestPrometheus(t *testing.T) {
	t.Parallel()
	d, otlp := deploy(t), newReceiver()
	// The budget is minutes away in real time: near enough to alert, and no restart ends the test.
	r := d.newReplica("leader", "-speedup=100", "-leak=probe", "-budget=fds=10000", "-budget=heap=4Gi")
	r.env = append(r.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.serve(t, "http/protobuf"), "OTEL_METRIC_EXPORT_INTERVAL=500")
	r.start()
	(&workload{deployment: d}).start()

	for _, path := range []struct{ files, prometheus, resource, instance string }{
		{monitoring, startPrometheus(t, monitoring, r.metrics), "resource", r.metrics},
		{monitoring + "otlp/", startPrometheus(t, monitoring+"otlp/", otlp.serveTranslated(t, metrictest.Suffixed)), "leakguard_resource", d.namespace + ".leader"},
		{monitoring + "otlp/", startPrometheus(t, monitoring+"otlp/", otlp.serveTranslated(t, metrictest.Plain)), "leakguard_resource", d.namespace + ".leader"},
	} {
		r.waitFor("to set off the leak alert of "+path.files, func() bool {
			return len(query(t, path.prometheus, fmt.Sprintf(`ALERTS{alertname="LeakguardLeakNearLimit", alertstate="firing", %s="fds", instance=%q}`, path.resource, path.instance))) == 1
		})
		for _, alert := range query(t, path.prometheus, `ALERTS{alertname!~"LeakguardLeak.*", alertstate="firing"}`) {
			t.Errorf("an alert that is not about a leak fires: %v", alert)
		}
		r.waitForDashboard(path.files+"dashboard.json", path.prometheus, path.instance)
	}
}

// waitForDashboard waits until each query of a dashboard returns data.
func (r *replica) waitForDashboard(file, prometheus, instance string) {
	t := r.t
	text, err := os.ReadFile(file)
	must(t, err)
	var dashboard any
	must(t, json.Unmarshal(text, &dashboard))
	queries := dashboardQueries(dashboard)
	if len(queries) < strings.Count(string(text), `"expr"`) || len(queries) == 0 {
		t.Fatalf("found only these queries in the dashboard: %q", queries)
	}
	variables := strings.NewReplacer("$job", appName, "$instance", instance, "$__rate_interval", "1m")
	for _, expr := range queries {
		r.waitFor("to give data for "+expr, func() bool { return len(query(t, prometheus, variables.Replace(expr))) > 0 })
	}
	t.Logf("%d queries of %s returned data", len(queries), file)
}
