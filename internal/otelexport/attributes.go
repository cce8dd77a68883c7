package otelexport

import (
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/leakguard/go-leakguard/internal/metric"
	"github.com/leakguard/go-leakguard/leakguard"
)

// attributes leaves out whatever has nothing to say.
type attributes []attribute.KeyValue

func (a *attributes) text(key, value string) {
	if value != "" {
		*a = append(*a, attribute.String(key, metric.Text(value)))
	}
}

func (a *attributes) number(key string, value *float64) {
	if value != nil {
		*a = append(*a, attribute.Float64(key, *value))
	}
}

func (a *attributes) flag(key string, value bool) {
	if value {
		*a = append(*a, attribute.Bool(key, true))
	}
}

// eventAttributes repeats the first suspect, because backends search spans'
// attributes more readily than their events'.
func eventAttributes(e leakguard.Event) attributes {
	a := findingAttributes(e.Finding, e.Time)
	a.text("leakguard.message", e.Message)
	a.text("leakguard.previous_verdict", string(e.Previous))
	a.text("leakguard.same_cause", string(e.SameCause))
	a.text("leakguard.evidence.path", e.Bundle)
	if e.Restart != nil {
		a.text("leakguard.restart.state", string(e.Restart.State))
		a.text("leakguard.restart.reason", e.Restart.Reason)
		a.flag("leakguard.restart.unpermitted", e.Restart.Unpermitted)
	}
	if len(e.Finding.Suspects) > 0 {
		a = append(a, suspectSummary(e.Finding.Suspects[0])...)
	}
	return a
}

func findingAttributes(f leakguard.Finding, now time.Time) (a attributes) {
	a.text("leakguard.resource", string(f.Resource))
	a.text("leakguard.verdict", string(f.Verdict))
	a.text("leakguard.reason", f.Reason)
	a.text("leakguard.unit", string(f.Unit))
	a.number("leakguard.usage", f.Value)
	a.number("leakguard.limit", f.Limit)
	a.number("leakguard.suggested_limit", f.SuggestedLimit)
	a.number("leakguard.rate_per_hour", f.RatePerHour)
	if !f.LimitAt.IsZero() {
		a.number("leakguard.time_to_limit", new(max(f.LimitAt.Sub(now).Seconds(), 0)))
	}
	return a
}

func suspectSummary(s leakguard.Suspect) (a attributes) {
	a.text("leakguard.suspect.what", s.What)
	a.text("leakguard.suspect.advice", s.Advice)
	a.flag("leakguard.suspect.weak", s.Weak)
	if h := s.Holder; h != nil {
		a.text("leakguard.suspect.holder.name", h.Name)
		a.text("leakguard.suspect.holder.type", h.Type)
		a.text("leakguard.suspect.holder.path", strings.Join(h.Path, " → "))
	}
	a.text("code.function.name", s.Function)
	a.text("code.file.path", s.File)
	if s.Line > 0 {
		a = append(a, attribute.Int("code.line.number", s.Line))
	}
	return a
}

func suspectAttributes(s leakguard.Suspect, rank int) attributes {
	a := append(suspectSummary(s), attribute.Int("leakguard.suspect.rank", rank))
	a.number("leakguard.suspect.growth", &s.Growth)
	a.text("leakguard.suspect.unit", string(s.Unit))
	if s.Share > 0 {
		a.number("leakguard.suspect.share", &s.Share)
	}
	var stack strings.Builder
	for _, f := range s.Stack {
		fmt.Fprintf(&stack, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	a.text("code.stacktrace", stack.String())
	return a
}
