package metrictest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/metric"
)

// A Spelling is how a store names what arrives by OTLP.
type Spelling int

// The spellings, each of which is some store's default.
const (
	// Suffixed is Prometheus's: underscores, and the unit or _total at the end.
	Suffixed Spelling = iota
	// Plain is Mimir's: underscores alone.
	Plain
	// Dotted is VictoriaMetrics's: OpenTelemetry's own names, with the resource's attributes as labels.
	Dotted
)

// unitSuffixes are what Prometheus adds to a name for a unit. It adds nothing for a unit in braces.
var unitSuffixes = map[string]string{"s": "_seconds", "By": "_bytes", "By/s": "_bytes_per_second", "{item}/s": "_per_second"}

// Name is what a metric is called. examples/controller/e2e checks it against Prometheus's own translator.
func (s Spelling) Name(m metric.Metric) string {
	switch name := s.escape(m.OTel); {
	case s != Suffixed:
		return name
	case m.Counter:
		return name + unitSuffixes[m.Unit] + "_total"
	default:
		return name + unitSuffixes[m.Unit]
	}
}

func (s Spelling) escape(name string) string {
	if s == Dotted {
		return name
	}
	return strings.ReplaceAll(name, ".", "_")
}

// labels maps promguard's labels to this spelling's.
func (s Spelling) labels() map[string]string {
	labels := map[string]string{}
	if s == Dotted {
		labels["job"], labels["instance"] = "service.name", "service.instance.id"
	}
	for _, m := range metric.All() {
		for _, l := range m.Labels {
			labels[l.Prometheus] = s.escape(l.OTel)
		}
	}
	return labels
}

var (
	metricName = regexp.MustCompile(`\bleakguard_[a-z_]+`)
	// An operand is a selector, or a function of a range of one.
	operand = regexp.MustCompile(`\w+\(leakguard_[a-z_]+(\{[^}]*\})?\[\w+\]\)|\bleakguard_[a-z_]+(\{[^}]*\})?`)
	// A label is named in a matcher, a grouping, a legend, a variable's query, a template, and the labels that a rule's test expects.
	labelName = regexp.MustCompile(`\w+[=!][~=]?\\?"|\b(by|without|on|ignoring) ?\([\w, ]*\)|\{\{\w+\}\}|, \w+\)"|\$labels\.\w+|[{,] ?\w+: `)
	word      = regexp.MustCompile(`\w+`)
	// A template cannot take a name with dots as a field.
	dottedField = regexp.MustCompile(`\$labels\.(\w+\.[\w.]+)`)
)

// Translate rewrites rules, dashboards and samples from promguard's names to those that OTLP gives.
// With several spellings, which must agree on labels, a query finds a metric under any of them.
func Translate(text string, spellings ...Spelling) string {
	metrics, labels := map[string]metric.Metric{}, spellings[0].labels()
	for _, m := range metric.All() {
		metrics[m.Prometheus] = m
	}
	// Alternatives are joined by "or", since not every store takes a pattern for a metric's name.
	text = operand.ReplaceAllStringFunc(text, func(use string) string {
		name := metricName.FindString(use)
		m, ok := metrics[name]
		if !ok {
			return use
		}
		var uses []string
		for _, s := range spellings {
			uses = append(uses, strings.Replace(use, name, s.Name(m), 1))
		}
		if uses = slices.Compact(uses); len(uses) == 1 {
			return uses[0]
		}
		return "(" + strings.Join(uses, " or ") + ")"
	})
	text = labelName.ReplaceAllStringFunc(text, func(use string) string {
		return word.ReplaceAllStringFunc(use, func(name string) string {
			if translated, ok := labels[name]; ok {
				return translated
			}
			return name
		})
	})
	return dottedField.ReplaceAllString(text, `index $$labels "$1"`)
}
