package metrictest

import (
	"regexp"
	"strings"

	"github.com/leakguard/go-leakguard/internal/metric"
)

// unitSuffixes are what Prometheus adds to a name for a unit. It adds nothing for a unit in braces.
var unitSuffixes = map[string]string{"s": "_seconds", "By": "_bytes", "By/s": "_bytes_per_second", "{item}/s": "_per_second"}

// TranslatedName is what Prometheus calls a metric that arrives by OTLP.
// examples/controller/e2e checks it against Prometheus's own translator.
func TranslatedName(m metric.Metric) string {
	name := underscores(m.OTel) + unitSuffixes[m.Unit]
	if m.Counter {
		name += "_total"
	}
	return name
}

func underscores(name string) string { return strings.ReplaceAll(name, ".", "_") }

var (
	metricName = regexp.MustCompile(`\bleakguard_[a-z_]+`)
	// A label is named in a matcher, a grouping, a legend, a template, and the labels that a rule's test expects.
	labelName = regexp.MustCompile(`\w+[=!][~=]?\\?"|\b(by|without|on|ignoring) ?\([\w, ]*\)|\{\{\w+\}\}|\$labels\.\w+|[{,] ?\w+: `)
	word      = regexp.MustCompile(`\w+`)
)

// Translate rewrites rules, dashboards and samples from promguard's names to those that OTLP gives.
func Translate(text string) string {
	metrics, labels := map[string]string{}, map[string]string{}
	for _, m := range metric.All() {
		metrics[m.Prometheus] = TranslatedName(m)
		for _, l := range m.Labels {
			labels[l.Prometheus] = underscores(l.OTel)
		}
	}
	lookUp := func(names map[string]string) func(string) string {
		return func(name string) string {
			if translated, ok := names[name]; ok {
				return translated
			}
			return name
		}
	}
	text = metricName.ReplaceAllStringFunc(text, lookUp(metrics))
	return labelName.ReplaceAllStringFunc(text, func(use string) string { return word.ReplaceAllStringFunc(use, lookUp(labels)) })
}
