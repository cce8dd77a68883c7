package leakguard

import (
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

// attrs builds a log line's attributes, leaving out those with nothing to say.
type attrs []slog.Attr

func (a *attrs) add(key, value string) {
	if value != "" {
		*a = append(*a, slog.String(key, value))
	}
}

// logLine gives an event as someone reads it at three in the morning: the
// verdict, the rate, the time left and the place.
func logLine(e Event) (msg string, line attrs) {
	switch e.Kind {
	case EventVerdict:
		line.addFinding(e.Finding, e.Time)
		line.add("same_cause", string(e.SameCause))
		line.add("reason", e.Finding.Reason)
		return string(e.Finding.Verdict), line
	case EventSuspects:
		line.addFinding(e.Finding, e.Time)
		line.add("same_cause", string(e.SameCause))
		return "suspect found", line
	case EventEvidence:
		line.add("bundle", e.Bundle)
		line.add("resource", string(e.Finding.Resource))
		line.add("skipped", strings.Join(e.Skipped, "; "))
		return "evidence written", line
	case EventRestart, EventRestartRefused, EventRestartDryRun:
		line.addFinding(e.Finding, e.Time)
		line.add("bundle", e.Bundle)
		line.add("reason", e.Restart.Reason)
		return strings.ReplaceAll(string(e.Kind), "_", " "), line
	}
	line.add("error", e.Message)
	return string(e.Kind), line
}

func (a *attrs) addFinding(f Finding, now time.Time) {
	a.add("resource", string(f.Resource))
	if f.Resource == FDs && f.Value != nil {
		*a = append(*a, slog.Int64("open", int64(*f.Value)))
	} else {
		a.addAmount("value", f.Value, f.Unit)
	}
	a.addAmount("limit", f.Limit, f.Unit)
	a.addAmount("suggested_limit", f.SuggestedLimit, f.Unit)
	a.add("rate", f.rate())
	if !f.Onset.IsZero() {
		a.add("since", human.Duration(now.Sub(f.Onset)))
	}
	a.add("limit_in", f.timeLeft(now))
	if len(f.Suspects) > 0 {
		a.addSuspect(f.Suspects[0])
	}
}

// addAmount always gives text, since log stores reject a key whose type changes.
func (a *attrs) addAmount(key string, v *float64, unit Unit) {
	switch {
	case v == nil:
	case unit == Count && *v == math.Trunc(*v) && math.Abs(*v) < 1<<53:
		a.add(key, strconv.FormatInt(int64(*v), 10))
	default:
		a.add(key, unit.format(*v))
	}
}

func (a *attrs) addSuspect(s Suspect) {
	a.add("suspect", s.What)
	a.add("at", s.at())
	if s.Weak {
		a.add("evidence", "weak")
	}
	a.add("advice", s.Advice)
}

// logStart says which limits are known, and what cannot be watched here.
func (o *outlet) logStart(s Status, restart *RestartOptions) {
	var line attrs
	switch {
	case restart.DryRun:
		line.add("restarts", "dry run")
	case restart.enabled():
		line.add("restarts", "on")
	}
	var unavailable []string
	for _, f := range s.Findings {
		switch {
		case f.Verdict == Unavailable:
			unavailable = append(unavailable, fmt.Sprintf("%s (%s)", f.Resource, f.Reason))
		case f.Resource == Memory && f.Limit == nil:
			line.add("memory_limit", "none visible")
		case f.Resource == Memory || f.Resource == FDs || f.Resource == PIDs:
			line.addAmount(string(f.Resource)+"_limit", f.Limit, f.Unit)
		}
	}
	line.add("unavailable", strings.Join(unavailable, "; "))
	o.log(slog.LevelInfo, "watching", line...)
}

// logLife says how the last life ended.
func (o *outlet) logLife(life Life) {
	var line attrs
	line.add("ending", string(life.Ending))
	line.add("reason", life.Reason)
	var others []string
	for i, s := range life.Suspects {
		if i == 0 {
			line.addSuspect(s)
		} else {
			others = append(others, fmt.Sprintf("%s of %s", s.Unit.format(s.Growth), s.sentence()))
		}
	}
	line.add("also", strings.Join(others, "; "))
	line.add("bundle", life.Bundle)
	level := slog.LevelInfo
	if life.Ending == EndingAbrupt {
		level = slog.LevelWarn
	}
	o.log(level, "last life", line...)
}
