package leakguard

import (
	"context"
	"log/slog"
	"time"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/legacy"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Markdown returns a summary to paste into a bug report. Its layout may change.
func (s Status) Markdown() string {
	status := convert.To[model.Status](s)
	legacy.Upgrade(&status) // it may have been decoded from an earlier release's JSON
	return describe.Markdown(status)
}

// A Cause is one thing that makes resources grow. A leak of connections, for
// one, shows in descriptors, goroutines and memory.
type Cause struct {
	// Suspect is the first suspect of the first finding that has one. It is zero if none does.
	Suspect Suspect `json:"suspect,omitzero"`
	// Findings are those that it explains. The first has the gravest verdict, and says the most about it.
	Findings []Finding `json:"findings"`
}

// Causes groups the findings that are a [Leak], a [Spike] or [Growing], so that
// each cause is listed once, in that order. Findings share a cause if they lead
// to one line or, where a line is missing, if one resource is part of the other.
func (s Status) Causes() []Cause {
	return convert.To[[]Cause](model.Causes(convert.To[[]model.Finding](s.Findings)))
}

// TimeLeft returns the time from now until the limit is expected to be reached,
// which is 0 once that has passed, and whether there is a forecast.
func (f Finding) TimeLeft(now time.Time) (left time.Duration, ok bool) {
	if f.LimitAt.IsZero() {
		return 0, false
	}
	return max(0, f.LimitAt.Sub(now)), true
}

// String gives the verdict, the time of the limit, the reason and the first
// suspect, in one line. Its wording may change.
func (f Finding) String() string { return describe.Finding(convert.To[model.Finding](f), time.Time{}) }

// LogValue gives the verdict, and the attributes of the guard's own log line for it.
func (f Finding) LogValue() slog.Value {
	var attrs describe.Attrs
	attrs.Add("verdict", string(f.Verdict))
	attrs.Add("name", f.Name)
	attrs.AddFinding(convert.To[model.Finding](f), time.Now())
	attrs.Add("reason", f.Reason)
	return slog.GroupValue(attrs...)
}

// String gives what grew, the line and the advice, in one line. Its wording may change.
func (s Suspect) String() string { return describe.Suspect(convert.To[model.Suspect](s)) }

// LogValue gives the attributes that the guard's own log lines have for a suspect.
func (s Suspect) LogValue() slog.Value {
	var attrs describe.Attrs
	attrs.AddSuspect(convert.To[model.Suspect](s))
	return slog.GroupValue(attrs...)
}

// A RestartError is the cause of a restart. It is what Shutdown receives, and what [Guard.Err] returns.
type RestartError struct {
	// Finding is the growth that called for the restart.
	Finding Finding
}

func (e *RestartError) Error() string { return "leakguard: restarting: " + e.Finding.String() }

// Is reports that the error is [context.Canceled]. As a context's cause it is what
// requests in flight fail with, and they were cancelled like any others at a shutdown.
func (e *RestartError) Is(target error) bool { return target == context.Canceled }
