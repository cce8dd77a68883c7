// Package metric defines the guard's metrics once, for both exporters.
package metric

import (
	"slices"
	"unicode/utf8"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/leakguard"
)

// A Label is one dimension of a metric, under each ecosystem's name.
type Label struct{ Prometheus, OTel string }

// A Metric is one quantity, in one unit.
type Metric struct {
	Prometheus string
	OTel, Unit string // the unit is UCUM
	Help       string
	Counter    bool
	Labels     []Label
	// Read emits the metric's series. What is unknown has no series.
	Read Reader
}

// A Reader picks one metric out of a status.
type Reader func(*leakguard.Status, Emit)

// Emit receives one series. Its label values are in the order of Metric.Labels.
type Emit func(value float64, labels ...string)

// All returns every metric. Users' dashboards depend on the names.
func All() []Metric {
	resource := Label{"resource", "leakguard.resource"}
	metrics := []Metric{{
		Prometheus: "leakguard_verdict", OTel: "leakguard.verdict", Unit: "{state}",
		Help:   "1 for the resource's verdict, 0 for the others.",
		Labels: []Label{resource, {"verdict", "leakguard.verdict"}}, Read: verdicts,
	}, {
		Prometheus: "leakguard_time_to_limit_seconds", OTel: "leakguard.time_to_limit", Unit: "s",
		Help:   "Forecast time from the latest sample until the limit is reached.",
		Labels: []Label{resource}, Read: timeToLimit,
	}}

	for _, u := range []struct {
		unit                         leakguard.Unit
		suffix, namespace, ucum, how string
	}{
		{leakguard.Bytes, "bytes", "leakguard.size.", "By", " of a resource that is measured in bytes."},
		{leakguard.Count, "items", "leakguard.item.", "{item}", " of a resource that is counted."},
	} {
		amount := func(name, help string, pick func(*leakguard.Finding) *float64) Metric {
			return Metric{
				Prometheus: "leakguard_" + name + "_" + u.suffix, OTel: u.namespace + name, Unit: u.ucum,
				Help: help + u.how, Labels: []Label{resource}, Read: perFinding(u.unit, pick),
			}
		}
		growth := amount("growth", "Fitted rate of growth", perSecond)
		growth.Prometheus += "_per_second"
		growth.Unit += "/s"
		metrics = append(metrics,
			amount("usage", "Latest reading", func(f *leakguard.Finding) *float64 { return f.Value }),
			amount("limit", "Limit or budget", func(f *leakguard.Finding) *float64 { return f.Limit }),
			amount("suggested_limit", "Limit that would fit the needs", func(f *leakguard.Finding) *float64 { return f.SuggestedLimit }),
			growth)
	}

	return append(metrics, Metric{
		Prometheus: "leakguard_restart_state", OTel: "leakguard.restart.state", Unit: "{state}",
		Help:   "1 for the state of the restart decision that stands, 0 for the others.",
		Labels: []Label{{"state", "leakguard.restart.state"}}, Read: restartStates,
	}, Metric{
		Prometheus: "leakguard_recent_restarts", OTel: "leakguard.restart.recent", Unit: "{restart}",
		Help: "Restarts by the guard within its window, over the lives recorded in its directory.",
		Read: func(s *leakguard.Status, emit Emit) { emit(float64(s.Health.RecentRestarts)) },
	}, Metric{
		Prometheus: "leakguard_blind", OTel: "leakguard.blind", Unit: "{state}",
		Help:   "1 if the resource could be read once and cannot be now.",
		Labels: []Label{resource}, Read: blind,
	}, Metric{
		Prometheus: "leakguard_last_sample_timestamp_seconds", OTel: "leakguard.last_sample.time", Unit: "s",
		Help: "Unix time of the latest sample.", Read: lastSample,
	},
		counter("samples", "{sample}", "Samples taken.", func(h *leakguard.Health) uint64 { return h.Samples }),
		counter("failures", "{failure}", "Failures of the guard's reads, writes and callbacks.", func(h *leakguard.Health) uint64 { return h.Failures }),
		counter("dropped_events", "{event}", "Events and log lines that a stuck listener or logger missed.", func(h *leakguard.Health) uint64 { return h.DroppedEvents }),
		counter("bundles", "{bundle}", "Evidence bundles written.", func(h *leakguard.Health) uint64 { return h.Bundles }),
	)
}

// Text makes s valid UTF-8. Both wire formats reject a whole export for one bad
// byte, and paths and names can hold any. Bad bytes are escaped, not replaced:
// names must stay distinct, and PromQL cannot match U+FFFD.
func Text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return human.Text(s)
}

func counter(name, unit, help string, pick func(*leakguard.Health) uint64) Metric {
	return Metric{
		Prometheus: "leakguard_" + name + "_total", OTel: "leakguard." + name, Unit: unit, Help: help, Counter: true,
		Read: func(s *leakguard.Status, emit Emit) { emit(float64(pick(&s.Health))) },
	}
}

func perFinding(unit leakguard.Unit, pick func(*leakguard.Finding) *float64) Reader {
	return func(s *leakguard.Status, emit Emit) {
		for i := range s.Findings {
			if f := &s.Findings[i]; f.Unit == unit {
				if v := pick(f); v != nil {
					emit(*v, Text(string(f.Resource)))
				}
			}
		}
	}
}

func perSecond(f *leakguard.Finding) *float64 {
	if f.RatePerHour == nil {
		return nil
	}
	return new(*f.RatePerHour / 3600)
}

func timeToLimit(s *leakguard.Status, emit Emit) {
	for _, f := range s.Findings {
		if !f.LimitAt.IsZero() {
			emit(max(f.LimitAt.Sub(s.Time).Seconds(), 0), Text(string(f.Resource)))
		}
	}
}

func verdicts(s *leakguard.Status, emit Emit) {
	known := []leakguard.Verdict{
		leakguard.Learning, leakguard.Stable, leakguard.Growing, leakguard.Leak,
		leakguard.Tight, leakguard.Spike, leakguard.Unavailable,
	}
	for _, f := range s.Findings {
		for _, v := range known {
			emit(oneIf(f.Verdict == v), Text(string(f.Resource)), string(v))
		}
	}
}

func restartStates(s *leakguard.Status, emit Emit) {
	for _, state := range []leakguard.RestartState{
		leakguard.RestartPending, leakguard.RestartLeaving, leakguard.RestartRefused, leakguard.RestartDryRun,
	} {
		emit(oneIf(s.Restart != nil && s.Restart.State == state), string(state))
	}
}

func blind(s *leakguard.Status, emit Emit) {
	for _, f := range s.Findings {
		emit(oneIf(slices.Contains(s.Health.Blind, f.Resource)), Text(string(f.Resource)))
	}
}

// lastSample is absent for a guard that is switched off, which must not look
// like one that has stalled.
func lastSample(s *leakguard.Status, emit Emit) {
	if s.Health.Samples > 0 {
		emit(float64(s.Time.UnixMilli()) / 1000)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
