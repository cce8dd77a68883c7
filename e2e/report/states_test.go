//go:build e2e

package report

import (
	"bytes"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

const mib = 1 << 20

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func memory(verdict leakguard.Verdict, usedMiB float64, reason string) leakguard.Finding {
	f := leakguard.Finding{Resource: leakguard.Memory, Unit: leakguard.Bytes, Verdict: verdict, Reason: reason, Value: new(usedMiB * mib), Limit: new(512.0 * mib)}
	switch verdict {
	case leakguard.Tight:
		f.SuggestedLimit = new(768.0 * mib)
	case leakguard.Leak, leakguard.Growing:
		f.RatePerHour, f.LimitAt = new(100.0*mib), noon.Add(time.Duration((512-usedMiB)/100*float64(time.Hour)))
		f.Suspects = []leakguard.Suspect{{
			What: "heap in use", Growth: 180 * mib, Unit: leakguard.Bytes, Function: "main.decodePod", File: "/src/operator/pods.go", Line: 41,
		}}
	}
	return f
}

// TestOtherStates has those that a real guard takes long to reach.
func TestOtherStates(t *testing.T) {
	b := startBrowser(t)
	const rose = "rose throughout the last 2h, by 100 MiB an hour"
	leak, stable := memory(leakguard.Leak, 462, rose), memory(leakguard.Stable, 200, "no lasting growth in 2h")
	blind := leakguard.Finding{Resource: leakguard.FDs, Verdict: leakguard.Unavailable, Reason: "open /proc/self/fd: permission denied"}
	with := func(findings ...leakguard.Finding) leakguard.Status { return leakguard.Status{Findings: findings} }
	restart := func(state leakguard.RestartState, reason string) leakguard.Status {
		s := with(leak)
		s.Restart = &leakguard.RestartDecision{State: state, Resource: leakguard.Memory, Reason: reason, Deadline: noon.Add(10 * time.Minute)}
		return s
	}
	after := func(ending leakguard.Ending, reason string, ago time.Duration, now leakguard.Finding) leakguard.Status {
		s := with(now)
		s.Lives = []leakguard.Life{{
			Started: noon.Add(-ago - 5*time.Hour), LastSeen: noon.Add(-ago), Ending: ending, Reason: reason,
			Findings: []leakguard.Finding{memory(leakguard.Leak, 500, rose)},
		}}
		return s
	}
	held := memory(leakguard.Leak, 462, rose)
	held.Suspects[0].What = "controller.WidgetReconciler.podsByGroup holds 41,000 more *v1.Pod"
	held.Suspects[0].Advice = "delete entries when their object is deleted, or bound the map"
	held.Suspects[0].Holder = &leakguard.Holder{
		Name: "controller.WidgetReconciler.podsByGroup", Type: "map[types.UID]*v1.Pod",
		Path: []string{"main.main", "manager.controllerManager.runnables", "controller.WidgetReconciler.podsByGroup"},
	}
	unlimited := leak
	unlimited.Limit, unlimited.LimitAt = nil, time.Time{}
	const killed = "ended abruptly, and was last seen after 5h"
	for name, c := range map[string]struct {
		status leakguard.Status
		want   []string
	}{
		"stable":              {with(stable), []string{"No leak found", "What to do Nothing"}},
		"growing":             {with(memory(leakguard.Growing, 212, rose)), []string{"Memory is growing", "About 3h", "Nothing yet"}},
		"tight":               {with(memory(leakguard.Tight, 490, "is level, at 96% of the limit")), []string{"too low a limit", "Raise the limit to 768 MiB"}},
		"spike":               {with(memory(leakguard.Spike, 420, "rose by 200 MiB in 4s")), []string{"racing", "Very little", "raise the limit"}},
		"holder":              {with(held), []string{"Memory is leaking", "podsByGroup holds 41,000 more", "allocated in main.decodePod", "Delete entries"}},
		"no-limit":            {with(unlimited), []string{"Memory is leaking", "Unknown", "Options.Limits"}},
		"growing-near-limit":  {with(memory(leakguard.Growing, 492, rose)), []string{"Memory is growing", "About 12m", "Raise the limit"}},
		"learning-near-limit": {with(memory(leakguard.Learning, 492, "waiting 8m more")), []string{"Too early to say", "492 MiB of 512 MiB", "Raise the limit"}},
		"blind": {
			leakguard.Status{Findings: []leakguard.Finding{stable, blind}, Health: leakguard.Health{Blind: []leakguard.Resource{leakguard.FDs}}},
			[]string{"File descriptors can no longer be read", "What to do"},
		},
		"restart-pending":  {restart(leakguard.RestartPending, "memory is leaking"), []string{"Memory is leaking", "About 30m", "The guard will restart it"}},
		"restart-leaving":  {restart(leakguard.RestartLeaving, "memory is leaking"), []string{"Memory is leaking", "The guard is restarting it"}},
		"restart-refused":  {restart(leakguard.RestartRefused, "3 restarts in the last 1h"), []string{"Memory is leaking", "will not restart it", "raise the limit"}},
		"restart-dry-run":  {restart(leakguard.RestartDryRun, "memory is leaking"), []string{"Memory is leaking", "restart it or raise the limit"}},
		"after-a-restart":  {after(leakguard.EndingRestart, "was restarted by the guard after 5h", 2*time.Hour, stable), []string{"restarted by the guard 2h ago", "About 3h", "main.decodePod"}},
		"leaking-again":    {after(leakguard.EndingAbrupt, killed, 2*time.Hour, leak), []string{"Memory is leaking", "died 2h ago", "About 30m"}},
		"long-after-death": {after(leakguard.EndingAbrupt, killed, 72*time.Hour, stable), []string{"No leak found"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.status.Time, c.status.Started = noon, noon.Add(-2*time.Hour)
			var page bytes.Buffer
			check(t, report.Page{Title: "operator", Status: c.status, Live: &report.Live{Now: noon}}.WriteHTML(&page))
			b.open(t, serve(t, page.String()))
			inspect(t, b, c.want...)
		})
	}

	t.Run("switched-off", func(t *testing.T) {
		var page bytes.Buffer
		check(t, report.Page{Title: "operator", Live: &report.Live{Now: noon, Stopped: true, NoDir: true}}.WriteHTML(&page))
		b.open(t, serve(t, page.String()))
		inspect(t, b, "switched off", "LEAKGUARD_DISABLE")
	})
}
