package metric_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
	"github.com/leakguard/go-leakguard/internal/testrig/apitest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// series reads every metric, and keys the values by name and label values.
func series(s leakguard.Status) map[string]float64 {
	all := map[string]float64{}
	for _, m := range metric.All() {
		m.Read(&s, func(v float64, labels ...string) { all[fmt.Sprint(m.Prometheus, labels)] = v })
	}
	return all
}

func TestDocsListEveryMetric(t *testing.T) {
	var table strings.Builder
	for _, m := range metric.All() {
		var labels []string
		for _, l := range m.Labels {
			labels = append(labels, l.Prometheus)
		}
		name := m.Prometheus
		if len(labels) > 0 {
			name += "{" + strings.Join(labels, ",") + "}"
		}
		fmt.Fprintf(&table, "| `%s` | `%s` | `%s` | %s |\n", name, m.OTel, m.Unit, m.Help)
	}
	if !strings.Contains(metrictest.ReadFile(t, "../../docs/metrics.md"), "--- |\n"+table.String()+"\n") {
		t.Errorf("the table in docs/metrics.md should be:\n%s", &table)
	}
}

func TestMetricsAreAsRecorded(t *testing.T) {
	var lines []string
	for _, m := range metric.All() {
		lines = append(lines, fmt.Sprintf("%s %s %s counter=%t labels=%v", m.Prometheus, m.OTel, m.Unit, m.Counter, m.Labels))
	}
	apitest.Check(t, "../../api/metrics.txt", lines)
}

// A verdict or state that is added to package leakguard must get a series.
func TestEveryVerdictAndStateIsExported(t *testing.T) {
	all := series(metrictest.Status())
	keys := map[string]string{"Verdict": "leakguard_verdict[fds %s]", "RestartState": "leakguard_restart_state[%s]"}
	files, _ := filepath.Glob("../model/*.go")
	found := 0
	for _, path := range files {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 || keys[fmt.Sprint(spec.Type)] == "" {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				found++
				value, _ := strconv.Unquote(literal.Value)
				if _, ok := all[fmt.Sprintf(keys[fmt.Sprint(spec.Type)], value)]; !ok {
					t.Errorf("no series for %s", spec.Names[0])
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no constants")
	}
}

func TestForecastInThePastIsZero(t *testing.T) {
	s := metrictest.Status()
	s.Time = s.Time.Add(time.Hour)
	if v, ok := series(s)["leakguard_time_to_limit_seconds[fds]"]; v != 0 || !ok {
		t.Errorf("time to the limit is %v (present: %v)", v, ok)
	}
}

func TestSwitchedOffGuardDoesNotLookStalled(t *testing.T) {
	if v, ok := series(leakguard.Status{})["leakguard_last_sample_timestamp_seconds[]"]; ok {
		t.Errorf("the last sample was at %v", v)
	}
}
