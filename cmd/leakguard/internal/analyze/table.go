package analyze

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	sparkWidth = 24
	// sparkRange is the least share of the value that a sparkline's height stands
	// for, so that the noise of a flat series looks flat.
	sparkRange = 0.3
	// livesShown is how many of the latest earlier lives get a line each.
	livesShown = 3
)

// WriteTable writes the outcomes for people, the worst first, then the groups.
func WriteTable(w io.Writer, outcomes []Outcome, groups []Group) error {
	outcomes = slices.Clone(outcomes)
	worstFirst := []leakguard.Verdict{leakguard.Leak, leakguard.Spike, leakguard.Tight, leakguard.Growing, leakguard.Learning, leakguard.Stable}
	slices.SortStableFunc(outcomes, func(a, b Outcome) int {
		return cmp.Compare(slices.Index(worstFirst, a.Last().Finding.Verdict), slices.Index(worstFirst, b.Last().Finding.Verdict))
	})

	out := bufio.NewWriter(w) // keeps the first error for Flush
	rows := [][]string{{"SERIES", "RESOURCE", "VERDICT", "NOW", "RATE", "TIME LEFT", "HISTORY"}}
	for _, o := range outcomes {
		last := o.Last()
		f := last.Finding
		rows = append(rows, []string{
			f.Name, string(f.Resource), string(f.Verdict), amount(*f.Value, f.Unit), rate(f.RatePerHour, f.Unit),
			timeLeft(f.LimitAt, f.LimitAt.Sub(last.End)), sparkline(o.outline),
		})
	}
	writeRows(out, rows)
	fmt.Fprintln(out)
	for _, o := range outcomes {
		for _, line := range o.story() {
			fmt.Fprintln(out, human.Text(line))
		}
	}
	if len(groups) > 0 {
		rows = [][]string{{strings.ToUpper(groups[0].Label), "RESOURCE", "LEAKING", "RESTARTS", "MEDIAN NOW", "MEDIAN RATE", "TIME LEFT"}}
		for _, g := range groups {
			rows = append(rows, []string{
				cmp.Or(g.Value, "(none)"), string(g.Resource), fmt.Sprint(g.Leaking, " of ", len(g.Series)), fmt.Sprint(g.Restarts),
				amount(g.MedianValue, g.Unit), rate(&g.MedianRatePerHour, g.Unit), timeLeft(g.LimitAt, g.left),
			})
		}
		fmt.Fprintln(out)
		writeRows(out, rows)
	}
	return out.Flush()
}

func writeRows(out *bufio.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = human.Text(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // out has the error
}

// story gives the reason for a series' verdict, and what the guard would have done.
func (o Outcome) story() []string {
	last := o.Last()
	f := last.Finding
	lines := []string{fmt.Sprintf("%s: %s: %s", f.Name, f.Verdict, f.Reason)}
	if !f.LimitAt.IsZero() {
		line := fmt.Sprintf("  It reaches %s at about %s", amount(*f.Limit, f.Unit), date(f.LimitAt))
		if soonest, latest := f.LimitAtEarliest.Sub(last.End), f.LimitAtLatest.Sub(last.End); !f.LimitAtLatest.IsZero() && latest > soonest {
			line += fmt.Sprintf(", %s to %s after the last sample", human.Duration(soonest), human.Duration(latest))
		}
		lines = append(lines, line+".")
	}
	if did := last.guard(); did != "" {
		lines = append(lines, "  The guard would have "+did+".")
	}
	earlier := o.Lives[:len(o.Lives)-1]
	if len(earlier) > 0 {
		lines = append(lines, fmt.Sprintf("  This is life %d, since %s.", len(o.Lives), date(last.Start)))
	}
	for i := len(earlier) - 1; i >= max(len(earlier)-livesShown, 0); i-- {
		lines = append(lines, fmt.Sprintf("  Life %d %s.", i+1, earlier[i].ending()))
	}
	return lines
}

func (l Life) ending() string {
	f := l.Finding
	s := fmt.Sprintf("ended after %s at %s", human.Duration(l.End.Sub(l.Start)), amount(*f.Value, f.Unit))
	if l.Doomed {
		s += ", near its limit and still rising"
	}
	if did := l.guard(); did != "" {
		return s + "; the guard would have " + did
	}
	return s + ", with the verdict " + string(f.Verdict)
}

func (l Life) guard() (did string) {
	if !l.Warned.IsZero() {
		did = "warned " + human.Duration(l.Warned.Sub(l.Start)) + " in"
	}
	if !l.Restarted.IsZero() {
		did += " and restarted it " + human.Duration(l.Restarted.Sub(l.Start)) + " in"
	}
	return did
}

// IsDated reports whether a time is a real one. Those of a recording without
// dates are counted from the start of 1970.
func IsDated(t time.Time) bool { return t.Year() > 1972 }

func date(t time.Time) string {
	if !IsDated(t) {
		return "+" + human.Duration(t.Sub(time.Unix(0, 0)))
	}
	return t.Format("2006-01-02 15:04 MST")
}

func amount(v float64, u leakguard.Unit) string { return human.Amount(v, u == leakguard.Bytes) }

func rate(perHour *float64, u leakguard.Unit) string {
	if perHour == nil || *perHour == 0 {
		return "-"
	}
	return amount(*perHour, u) + "/h"
}

func timeLeft(at time.Time, left time.Duration) string {
	switch {
	case at.IsZero():
		return "-"
	case left <= 0:
		return "none"
	}
	return human.Duration(left)
}

// outline gives the highest value in each of some equal stretches of time, or NaN if it has none.
func outline(points []series.Point) []float64 {
	peaks := slices.Repeat([]float64{math.NaN()}, min(sparkWidth, len(points)))
	start, span := points[0].Time, points[len(points)-1].Time-points[0].Time
	for _, p := range points {
		i := 0
		if span > 0 {
			i = min(int((p.Time-start)/span*float64(len(peaks))), len(peaks)-1)
		}
		if !(peaks[i] > p.Value) {
			peaks[i] = p.Value
		}
	}
	return peaks
}

func sparkline(peaks []float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	known := slices.DeleteFunc(slices.Clone(peaks), math.IsNaN)
	lo, hi := slices.Min(known), slices.Max(known)
	height := max(hi-lo, sparkRange*math.Abs(hi), math.SmallestNonzeroFloat64)
	line := slices.Repeat([]rune{' '}, len(peaks))
	for i, v := range peaks {
		if !math.IsNaN(v) {
			line[i] = bars[min(int((v-lo)/height*float64(len(bars))), len(bars)-1)]
		}
	}
	return string(line)
}
