package notify

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A warning that stands is repeated every reminderInterval, which is half of the time for which Kubernetes
// keeps an Event. Under any Speedup it is at least shortestReminder, so that the warning comes well before.
const reminderInterval, shortestReminder = 30 * time.Minute, 10 * time.Second

// Reminders returns a notice for each cause of a leak, tight limit and refusal that still stands, if it is time
// to repeat them. It is called for every sample. decision may be nil.
func (a *Announcer) Reminders(snap *detect.Snapshot, suspects model.Explanations, decision *model.RestartDecision) []Notice {
	if snap.Time < a.nextReminder {
		return nil
	}
	interval := max(shortestReminder, a.speedup.Scale(reminderInterval))
	// What is newer than this has just had its warning.
	recent := snap.At(snap.Time).Add(-interval / 2)

	a.notices = nil
	// Where several resources share a cause, the one that carried the warning carries the reminder.
	for _, warned := range [...]bool{true, false} {
		for _, i := range a.order {
			if r := &a.resources[i]; r.warned == warned && (r.verdict == model.Leak || r.verdict == model.Tight) && !r.since.After(recent) {
				a.remindOfVerdict(snap.Finding(i, suspects))
			}
		}
	}
	if decision != nil && decision.State == model.RestartRefused && !decision.Time.After(recent) {
		i := slices.IndexFunc(snap.States, func(st detect.State) bool { return st.Resource == decision.Resource })
		message := fmt.Sprintf("still not restarting, although %s is near its limit: %s", decision.Resource, decision.Reason)
		a.remind(model.Event{Finding: snap.Finding(i, suspects), Restart: decision, Message: message})
	}
	if len(a.notices) > 0 {
		a.nextReminder = snap.Time + interval.Seconds()
	}
	return a.notices
}

func (a *Announcer) remindOfVerdict(f model.Finding) {
	if !slices.ContainsFunc(a.notices, func(n Notice) bool { return n.Event.Finding.Verdict == f.Verdict && f.SameCause(n.Event.Finding) }) {
		a.remind(model.Event{Finding: f})
	}
}

func (a *Announcer) remind(e model.Event) {
	e.Kind, e.SameCause = model.EventReminder, e.Finding.Resource
	a.notices = append(a.notices, Notice{Level: slog.LevelWarn, Event: e})
}
