package notify

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// logLine gives an event's line: the verdict, the rate, the time left and the place.
func logLine(e model.Event) (msg string, line describe.Attrs) {
	switch e.Kind {
	case model.EventVerdict:
		line.AddFinding(e.Finding, e.Time)
		line.Add("same_cause", string(e.SameCause))
		line.Add("reason", e.Finding.Reason)
		return string(e.Finding.Verdict), line
	case model.EventSuspects:
		line.AddFinding(e.Finding, e.Time)
		line.Add("same_cause", string(e.SameCause))
		return "suspect found", line
	case model.EventReminder:
		line.AddFinding(e.Finding, e.Time)
		if e.Restart != nil {
			line.Add("reason", e.Restart.Reason)
			return "reminder: restart refused", line
		}
		line.Add("reason", e.Finding.Reason)
		return "reminder: " + string(e.Finding.Verdict), line
	case model.EventEvidence:
		line.Add("bundle", e.Bundle)
		line.Add("resource", string(e.Finding.Resource))
		line.Add("skipped", strings.Join(e.Skipped, "; "))
		return "evidence written", line
	case model.EventRestart, model.EventRestartRefused, model.EventRestartDryRun:
		line.AddFinding(e.Finding, e.Time)
		line.Add("bundle", e.Bundle)
		line.Add("reason", e.Restart.Reason)
		return strings.ReplaceAll(string(e.Kind), "_", " "), line
	}
	line.Add("error", e.Message)
	return string(e.Kind), line
}

// LogStart says which limits are known, what could cause a restart, and what cannot be watched here.
func (d *Dispatcher) LogStart(s model.Status, restarts, dryRun bool) {
	var line describe.Attrs
	switch {
	case dryRun:
		line.Add("restarts", "dry run")
	case restarts:
		line.Add("restarts", restartScope(s.Findings))
	}
	var unavailable []string
	for _, f := range s.Findings {
		switch {
		case f.Verdict == model.Unavailable:
			unavailable = append(unavailable, fmt.Sprintf("%s (%s)", f.Resource, f.Reason))
		case f.Resource == model.Memory && f.Limit == nil:
			line.Add("memory_limit", "none visible")
		case f.Resource == model.Memory || f.Resource == model.FDs || f.Resource == model.PIDs:
			line.AddAmount(string(f.Resource)+"_limit", f.Limit, f.Unit)
		}
	}
	line.Add("unavailable", strings.Join(unavailable, "; "))
	d.Log(slog.LevelInfo, "watching", line...)
}

// restartScope says "on" only if a leak of memory could cause a restart. Descriptors and threads nearly always have a limit.
func restartScope(findings []model.Finding) string {
	var limited []string
	for _, f := range findings {
		switch {
		case f.Limit == nil || f.Resource.IsGauge():
		case f.Resource == model.Memory || f.Resource == model.Heap:
			return "on"
		default:
			limited = append(limited, string(f.Resource))
		}
	}
	if len(limited) == 0 {
		return "none until there is a limit or budget"
	}
	return "none for memory until it has a limit or budget; only for " + strings.Join(limited, ", ")
}

// LogLife says how the last life ended.
func (d *Dispatcher) LogLife(life model.Life) {
	var line describe.Attrs
	line.Add("ending", string(life.Ending))
	line.Add("reason", life.Reason)
	var others []string
	for i, s := range life.Suspects {
		if i == 0 {
			line.AddSuspect(s)
		} else {
			others = append(others, fmt.Sprintf("%s of %s", describe.Amount(s.Growth, s.Unit), describe.Suspect(s)))
		}
	}
	line.Add("also", strings.Join(others, "; "))
	line.Add("bundle", life.Bundle)
	level := slog.LevelInfo
	if life.Ending == model.EndingAbrupt {
		level = slog.LevelWarn
	}
	d.Log(level, "last life", line...)
}
