//go:build e2e

package report

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/report"
)

const mib = 1 << 20

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func memory(verdict model.Verdict, usedMiB float64, reason string) model.Finding {
	f := model.Finding{Resource: model.Memory, Unit: model.Bytes, Verdict: verdict, Reason: reason, Value: new(usedMiB * mib), Limit: new(512.0 * mib)}
	switch verdict {
	case model.Tight:
		f.SuggestedLimit = new(768.0 * mib)
	case model.Leak, model.Growing:
		f.RatePerHour, f.LimitAt = new(100.0*mib), noon.Add(time.Duration((512-usedMiB)/100*float64(time.Hour)))
		f.Suspects = []model.Suspect{{
			What: "heap in use", Growth: 180 * mib, Unit: model.Bytes, Function: "main.decodePod", File: "/src/operator/pods.go", Line: 41,
		}}
	}
	return f
}

// TestOtherStates has those that a real guard takes long to reach.
func TestOtherStates(t *testing.T) {
	b := useBrowser(t)
	const rose = "rose throughout the last 2h, by 100 MiB an hour"
	leak, stable := memory(model.Leak, 462, rose), memory(model.Stable, 200, "no lasting growth in 2h")
	blind := model.Finding{Resource: model.FDs, Verdict: model.Unavailable, Reason: "open /proc/self/fd: permission denied"}
	with := func(findings ...model.Finding) model.Status { return model.Status{Findings: findings} }
	restart := func(state model.RestartState, reason string) model.Status {
		s := with(leak)
		s.Restart = &model.RestartDecision{State: state, Resource: model.Memory, Reason: reason, Deadline: noon.Add(10 * time.Minute)}
		return s
	}
	after := func(ending model.Ending, reason string, ago time.Duration, now model.Finding) model.Status {
		s := with(now)
		s.Lives = []model.Life{{
			Started: noon.Add(-ago - 5*time.Hour), LastSeen: noon.Add(-ago), Ending: ending, Reason: reason,
			Findings: []model.Finding{memory(model.Leak, 500, rose)},
		}}
		return s
	}
	held := memory(model.Leak, 462, rose)
	held.Suspects[0].What = "controller.WidgetReconciler.podsByGroup holds 41,000 more *v1.Pod"
	held.Suspects[0].Advice = "delete entries when their object is deleted, or bound the map"
	held.Suspects[0].Holder = &model.Holder{
		Name: "controller.WidgetReconciler.podsByGroup", Type: "map[types.UID]*v1.Pod",
		Path: []string{"main.main", "manager.controllerManager.runnables", "controller.WidgetReconciler.podsByGroup"},
	}
	unlimited := leak
	unlimited.Limit, unlimited.LimitAt = nil, time.Time{}
	heap := leak
	heap.Resource, heap.Value, heap.Limit, heap.LimitKind = model.Heap, new(200.0*mib), new(240.0*mib), model.LimitFromMemory
	// How much a guard has to say of its search depends on how busy the machine is.
	wordy := memory(model.Leak, 462, rose)
	wordy.LimitAtEarliest, wordy.LimitAtLatest = noon.Add(9*time.Minute+30*time.Second), noon.Add(90*time.Minute)
	wordy.Unexplained, wordy.SearchNote = 0.35, strings.Repeat("the census was put off; ", 13)
	wordy.Suspects[0].What = strings.Repeat("goroutines running http.(*persistConn).readLoop and ", 6)
	wordy.Suspects[0].Function = "example.com/operator/controller.(*WidgetReconciler).reconcileDeployment"
	wordy.Suspects[0].Advice = "it grows with the cluster, and a restart would only refill it: delete objects that are done with, narrow the watch with a selector, or raise the limit"
	const killed = "ended abruptly, and was last seen after 5h"
	for name, c := range map[string]struct {
		status model.Status
		want   []string
	}{
		"stable":              {with(stable), []string{"No leak found", "What to do Nothing"}},
		"growing":             {with(memory(model.Growing, 212, rose)), []string{"Memory is growing", "About 3h", "Nothing yet"}},
		"tight":               {with(memory(model.Tight, 490, "is level, at 96% of the limit")), []string{"too low a limit", "Raise the limit to 768 MiB"}},
		"spike":               {with(memory(model.Spike, 420, "rose by 200 MiB in 4s")), []string{"racing", "Very little", "raise the limit"}},
		"holder":              {with(held), []string{"Memory is leaking", "podsByGroup holds 41,000 more", "allocated in main.decodePod", "Delete entries"}},
		"heap":                {with(stable, heap), []string{"Heap is leaking", "until the heap fills the 240 MiB that the memory limit of 512 MiB leaves it"}},
		"wordy":               {after(model.EndingAbrupt, killed, 2*time.Hour, wordy), []string{"Memory is leaking", "OOM kill", "reconcileDeployment", "narrow the watch"}},
		"no-limit":            {with(unlimited), []string{"Memory is leaking", "Unknown", "Options.Limits"}},
		"growing-near-limit":  {with(memory(model.Growing, 492, rose)), []string{"Memory is growing", "About 12m", "Raise the limit"}},
		"learning-near-limit": {with(memory(model.Learning, 492, "waiting 8m more")), []string{"Too early to say", "492 MiB of 512 MiB", "Raise the limit"}},
		"blind": {
			model.Status{Findings: []model.Finding{stable, blind}, Health: model.Health{Blind: []model.Resource{model.FDs}}},
			[]string{"File descriptors can no longer be read", "What to do"},
		},
		"restart-pending":  {restart(model.RestartPending, "memory is leaking"), []string{"Memory is leaking", "About 30m", "The guard will restart it"}},
		"restart-leaving":  {restart(model.RestartLeaving, "memory is leaking"), []string{"Memory is leaking", "The guard is restarting it"}},
		"restart-refused":  {restart(model.RestartRefused, "3 restarts in the last 1h"), []string{"Memory is leaking", "will not restart it", "raise the limit"}},
		"restart-dry-run":  {restart(model.RestartDryRun, "memory is leaking"), []string{"Memory is leaking", "restart it or raise the limit"}},
		"after-a-restart":  {after(model.EndingRestart, "was restarted by the guard after 5h", 2*time.Hour, stable), []string{"restarted by the guard 2h ago", "About 3h", "main.decodePod"}},
		"leaking-again":    {after(model.EndingAbrupt, killed, 2*time.Hour, leak), []string{"Memory is leaking", "died 2h ago", "About 30m"}},
		"long-after-death": {after(model.EndingAbrupt, killed, 72*time.Hour, stable), []string{"No leak found"}},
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
