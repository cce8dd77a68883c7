package main

import (
	"math"
	"strings"
	"testing"
)

func TestFailOnLeakPassesOnlyWhatIsClean(t *testing.T) {
	level := func(float64) float64 { return 300 }
	startsAt := func(start, perMinute float64) func(float64) float64 {
		return func(minute float64) float64 {
			if minute < start {
				return math.NaN()
			}
			return 300 + perMinute*(minute-start)
		}
	}
	for name, c := range map[string]struct {
		csv  string
		code int
		says string
	}{
		"level":                       {recorded(60, level), exitOK, "stable"},
		"a pod that has just started": {recorded(60, startsAt(57, 1)), exitOK, "learning"},
		"too short":                   {recorded(8, level), exitError, "cannot rule out a leak: flat: waiting"},
		"a steep rise at the end":     {recorded(60, startsAt(52, 50)), exitError, "widget: rose from 304 MiB to 700 MiB in 8m"},
		"zeros":                       {"time,memory\n" + strings.Repeat("1767225600,0\n", 3), exitError, "not measured"},
		"free memory":                 {strings.Replace(recorded(60, level), "memory_bytes", "mem_free_bytes", 1), exitError, "is what is free"},
		"an earlier life leaked":      {recorded(900, climb(0, 720, 200, 1015, 200)), exitLeak, "Life 1 ended"},
		"it has only just died":       {recorded(721, climb(0, 720, 200, 1015, 200)), exitLeak, "died"},
		"lives too short to judge":    {recorded(121, func(minute float64) float64 { return 100 + 180*math.Mod(minute, 6) }), exitError, "may have been killed"},
	} {
		if code, out, errs := command(c.csv, "analyze", "--limit", "1Gi", "--fail-on-leak"); code != c.code || !strings.Contains(out+errs, c.says) {
			t.Errorf("%s: exit %d, want %d and %q; it said\n%s%s", name, code, c.code, c.says, out, errs)
		}
	}
}

func TestASteepRiseWithoutAVerdictComesFirst(t *testing.T) {
	wantInOrder(t, analyzed(t, recorded(8, climb(0, 8, 100, 800, 0))), "widget", "flat", "widget: learning: rose from 100 MiB to 804 MiB in 8m")
}

func TestZerosGetNoVerdict(t *testing.T) {
	csv := "minutes,memory\n0,0\n10,0\n20,0\n30,0\n40,0\n50,0\n60,0\n70,0\n80,0\n90,0\n"
	for _, output := range []string{"--caution=1", "--json", "--events", "--html=-"} {
		if out := analyzed(t, csv, output); !strings.Contains(out, "not measured") || strings.Contains(out, "no lasting growth") {
			t.Errorf("%s: %.2000s", output, out)
		}
	}
}
