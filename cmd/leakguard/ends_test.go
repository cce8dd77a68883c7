package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

// recorded has a sample each minute of a flat pod and of the pod "widget", whose memory is in MiB, or NaN once it is gone.
func recorded(minutes int, widget func(minute float64) float64) string {
	var csv strings.Builder
	csv.WriteString("time,pod,memory_bytes\n")
	for i := range minutes + 1 {
		at, noise := 1767225600+60*i, i*i%5
		fmt.Fprintf(&csv, "%d,flat,%d\n", at, (200+noise)<<20)
		if v := widget(float64(i)); !math.IsNaN(v) {
			fmt.Fprintf(&csv, "%d,widget,%d\n", at, (int(v)+noise)<<20)
		}
	}
	return csv.String()
}

// climb goes from one level to another in the minutes from start to end, and is then at a third.
func climb(start, end, from, to, after float64) func(float64) float64 {
	return func(minute float64) float64 {
		if minute > end {
			return after
		}
		return from + (to-from)*max(minute-start, 0)/(end-start)
	}
}

func TestWhatAnEndForetells(t *testing.T) {
	for name, c := range map[string]struct {
		csv            string
		headline, left string
	}{
		"a leak":                  {recorded(735, climb(0, 720, 200, 1015, 200)), "widget died at its limit 14m ago", "About 12h"},
		"a leak from a high base": {recorded(735, climb(0, 720, 800, 1015, 800)), "widget died at its limit 14m ago", "About 12h"},
		"a leak that is not back": {recorded(1430, climb(0, 720, 200, 1015, 200)), "widget died at its limit 12h ago", "No countdown."},
		"a burst":                 {recorded(780, climb(716, 720, 400, 1000, 150)), "widget died at its limit 59m ago", "Unknown."},
		"a burst, and the old floor": {
			recorded(780, climb(716, 720, 400, 1000, 400)), "widget fell from its limit 59m ago, and may have been killed", "Unknown.",
		},
		"lives too short to judge": {
			recorded(121, func(minute float64) float64 { return 100 + 180*math.Mod(minute, 6) }), "widget fell from its limit 20 times, last 1m ago", "Unknown.",
		},
		"a burst that kept clear of the limit": {recorded(780, climb(716, 720, 300, 700, 300)), "No leak found", "No countdown."},
		"a fall two days ago":                  {recorded(3600, climb(716, 720, 400, 1000, 400)), "No leak found", "No countdown."},
	} {
		t.Run(name, func(t *testing.T) {
			wantInOrder(t, analyzed(t, c.csv, "--html", "-"), "<h1>"+c.headline, "<dt>Time left</dt><dd><b>"+c.left)
		})
	}
}

func TestASlightFallNearTheLimitIsNoRestart(t *testing.T) {
	if table := analyzed(t, recorded(735, climb(0, 720, 800, 1015, 930))); strings.Contains(table, "life 2") || strings.Contains(table, "died") {
		t.Error(table)
	}
}

func TestZerosAtTheEndAreAProcessThatHasGone(t *testing.T) {
	gone := recorded(720, climb(0, 720, 200, 1015, 0))
	for minute := 721; minute <= 780; minute++ {
		gone += fmt.Sprintf("%d,widget,0\n", 1767225600+60*minute)
	}
	wantInOrder(t, analyzed(t, gone), "widget", "leak", "died 1h ago", "has not been seen since")
	wantInOrder(t, analyzed(t, gone, "--series", "widget", "--html", "-"), "<h1>", "died at its limit 1h ago", "<dt>Time left</dt><dd><b>None.")
	back := analyzed(t, gone+fmt.Sprintf("%d,widget,%d\n", 1767225600+60*781, 200<<20), "--series", "widget", "--events")
	if events := analyzed(t, gone, "--series", "widget", "--events"); !strings.HasPrefix(back, events) || !strings.Contains(events, `"life":2`) {
		t.Errorf("the events depend on a later sample:\n%s", events)
	}
}

func TestNoForecastOfALimitAlreadyPassed(t *testing.T) {
	if table := analyzed(t, recorded(720, climb(0, 720, 200, 1300, 0))); !strings.Contains(table, "already at or over its limit of 1 GiB") {
		t.Error(table)
	}
}

func TestGrowthThatStoppedIsNotDenied(t *testing.T) {
	wantInOrder(t, analyzed(t, recorded(1800, climb(0, 1200, 200, 800, 800)), "--html", "-"), "No lasting growth is under way.", "stopped growing")
}

func TestSummaryOfASeriesThatHasGone(t *testing.T) {
	for outlook, lastMiB := range map[string]float64{"last seen 1h ago": 800, "died 1h ago": 1015} {
		var status leakguard.Status
		if err := json.Unmarshal([]byte(analyzed(t, recorded(780, climb(0, 720, 200, lastMiB, math.NaN())), "--json")), &status); err != nil {
			t.Fatal(err)
		}
		i := slices.IndexFunc(status.Findings, func(f leakguard.Finding) bool { return f.Name == "widget" })
		if f := status.Findings[i]; f.LastSeen.Unix() != 1767225600+60*720 || !strings.HasSuffix(f.Reason, "; last seen at 2026-01-01T12:00:00Z") {
			t.Errorf("last seen at %v, with the reason %q", f.LastSeen, f.Reason)
		}
		wantInOrder(t, status.Markdown(), "| widget | leak", "| "+outlook+" |", "| flat")
	}
}
