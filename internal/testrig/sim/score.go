package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A Score sums up one judge over any number of traces.
type Score struct {
	healthy, falseAlarms, falseRestarts int
	farRestarts                         int // false ones, asked for under 80% of the limit
	leaks, caught, dying, saved         int
	withdrawn                           int // leaks on which the verdict did not hold
	runway, forecastError, lifeUsed     []float64
}

func (s *Score) add(tr *Trace, leak bool, reports []Report) {
	alarm := slices.IndexFunc(reports, func(r Report) bool { return r.Verdict == model.Leak && r.Time >= tr.Onset })
	restart := slices.IndexFunc(reports, func(r Report) bool { return r.Restart })
	if !leak {
		s.healthy++
		s.falseAlarms += one(alarm >= 0)
		s.falseRestarts += one(restart >= 0)
		s.farRestarts += one(restartsFarFromLimit(tr, reports))
		return
	}

	// A restart needs time to finish: 30 seconds, and at least one sample.
	end, life := tr.End(), tr.End()-tr.Onset
	deadline := end - max(30, tr.Step)
	early := slices.ContainsFunc(reports, func(r Report) bool { return r.Verdict == model.Leak && r.Time < tr.Onset })
	runway := 0.0
	if alarm >= 0 && reports[alarm].Time <= deadline && !early {
		runway = (end - reports[alarm].Time) / life
		s.caught++
	}
	s.leaks++
	s.withdrawn += one(alarm >= 0 && slices.ContainsFunc(reports[alarm:], func(r Report) bool { return r.Verdict != model.Leak }))
	s.runway = append(s.runway, runway)
	if !tr.Died {
		return
	}

	s.dying++
	if restart >= 0 && reports[restart].Time <= deadline && reports[restart].Time >= tr.Onset {
		s.saved++
		s.lifeUsed = append(s.lifeUsed, (reports[restart].Time-tr.Onset)/life)
	}
	at, miss := end-0.4*life, math.Inf(1)
	if r := lastBy(reports, at); r.LimitAt > 0 {
		miss = math.Abs(r.LimitAt-end) / (end - at)
	}
	s.forecastError = append(s.forecastError, miss)
}

func restartsFarFromLimit(tr *Trace, reports []Report) bool {
	for i, r := range reports {
		if r.Restart && (i == 0 || !reports[i-1].Restart) {
			if at, _ := slices.BinarySearch(tr.Times, r.Time); tr.Values[at] < 0.8*tr.LimitAt(at) {
				return true
			}
		}
	}
	return false
}

func lastBy(reports []Report, t float64) (last Report) {
	for _, r := range reports {
		if r.Time <= t {
			last = r
		}
	}
	return last
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Header names the tab-separated columns of [Score.String].
const Header = "false alarms\tfalse restarts\tcaught\trunway left\tforecast error\trestarted in time\tlife used\tflapped"

func (s *Score) String() string {
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s",
		outOf(s.falseAlarms, s.healthy), outOf(s.falseRestarts, s.healthy), outOf(s.caught, s.leaks),
		median(s.runway), median(s.forecastError), outOf(s.saved, s.dying), median(s.lifeUsed), outOf(s.withdrawn, s.leaks))
}

func outOf(n, of int) string {
	if of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d", n, of)
}

func median(xs []float64) string {
	m := quantile(xs, 0.5)
	if math.IsNaN(m) || math.IsInf(m, 0) {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*m)
}

// A target is a figure that a score should reach.
type target struct {
	met  bool
	name string
}

func missed(targets []target) (names []string) {
	for _, t := range targets {
		if !t.met {
			names = append(names, t.name)
		}
	}
	return names
}

// Shortfalls names each target for simulated traces that the score misses.
func (s *Score) Shortfalls() []string {
	return missed([]target{
		{100*s.falseAlarms <= s.healthy, "false alarms at most 1%"},
		{s.falseRestarts == 0, "no false restart"},
		{100*s.caught >= 99*s.leaks, "caught at least 99%"},
		{quantile(s.runway, 0.5) >= 0.65, "runway left at least 65%"},
		{quantile(s.forecastError, 0.5) <= 0.10, "forecast error at most 10%"},
		{100*s.saved >= 99*s.dying, "restarted in time at least 99%"},
		{quantile(s.lifeUsed, 0.5) >= 0.85, "life used at least 85%"},
	})
}

// RecordedShortfalls names each target for recordings that the score misses.
// On real machines a burst often ends a life from far below the limit, so fewer can be restarted in time.
func (s *Score) RecordedShortfalls() []string {
	return missed([]target{
		{200*s.falseAlarms <= s.healthy, "false alarms at most 0.5%"},
		{1000*s.falseRestarts <= s.healthy, "false restarts at most 0.1%"},
		{s.farRestarts == 0, "no false restart below 80% of the limit"},
		{100*s.caught >= 98*s.leaks, "caught at least 98%"},
		{s.leaks == 0 || quantile(s.runway, 0.5) >= 0.65, "runway left at least 65%"},
		{100*s.saved >= 80*s.dying, "restarted in time at least 80%"},
	})
}
