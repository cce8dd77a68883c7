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
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	sparkWidth = 24
	// sparkRange is the least share of the value that a sparkline's height stands
	// for, so that the noise of a flat series looks flat.
	sparkRange = 0.3
	// livesShown is how many of the latest earlier lives get a line each.
	livesShown = 3
)

// WriteTable writes the entries for people, then the groups.
func WriteTable(w io.Writer, entries []Entry, groups []Group) error {
	out := bufio.NewWriter(w) // keeps the first error for Flush
	rows := [][]string{{"Series", "Resource", "Verdict", "Now", "Rate", "Time left", "History"}}
	for _, e := range entries {
		f := e.Outcome.Last().Finding
		rows = append(rows, []string{
			f.Name, string(f.Resource), string(e.Verdict), describe.Amount(*f.Value, f.Unit), rate(e.RatePerHour, f.Unit, "/h"),
			cmp.Or(e.Outlook(), "-"), sparkline(e.Outcome.outline),
		})
	}
	writeRows(out, rows)
	fmt.Fprintln(out)
	for _, e := range entries {
		for _, line := range e.explanation() {
			fmt.Fprintln(out, human.Text(line))
		}
	}
	if len(groups) > 0 {
		fmt.Fprintln(out)
		writeRows(out, groupRows(groups, entries, "/h"))
	}
	return out.Flush()
}

// groupRows returns a table with its heading, or nil. A group's time left is that of its most urgent series.
func groupRows(groups []Group, entries []Entry, hourly string) [][]string {
	if len(groups) == 0 {
		return nil
	}
	urgency := map[string]int{}
	for i, e := range entries {
		urgency[e.Name] = i
	}
	rows := [][]string{{groups[0].Label, "Resource", "Leaking", "Restarts", "Median now", "Median rate", "Time left"}}
	for _, g := range groups {
		first := slices.MinFunc(g.Series, func(a, b string) int { return cmp.Compare(urgency[a], urgency[b]) })
		rows = append(rows, []string{
			cmp.Or(g.Value, "(none)"), string(g.Resource), fmt.Sprint(g.Leaking, " of ", len(g.Series)), fmt.Sprint(g.Restarts),
			describe.Amount(g.MedianValue, g.Unit), rate(&g.MedianRatePerHour, g.Unit, hourly), cmp.Or(entries[urgency[first]].Outlook(), "-"),
		})
	}
	return rows
}

// writeRows sets the first row in capitals.
func writeRows(out *bufio.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for row, cells := range rows {
		for i, cell := range cells {
			if row == 0 {
				cell = strings.ToUpper(cell)
			}
			cells[i] = human.Text(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // out has the error
}

// explanation gives the reason for a series' verdict, and what the guard would have done.
func (e Entry) explanation() []string {
	o, last := e.Outcome, e.Outcome.Last()
	f := last.Finding
	lines := []string{fmt.Sprintf("%s: %s: %s", f.Name, e.Verdict, e.Reason)}
	if fate := e.EndSentences(); fate != "" {
		lines = append(lines, "  "+fate)
	}
	if !e.LimitAt.IsZero() && *f.Value >= *f.Limit {
		lines = append(lines, "  It is already at or over its limit of "+describe.Amount(*f.Limit, f.Unit)+".")
	} else if !e.LimitAt.IsZero() {
		line := fmt.Sprintf("  It reaches %s at about %s", describe.Amount(*f.Limit, f.Unit), date(f.LimitAt))
		if soonest, latest := f.LimitAtEarliest.Sub(last.End), f.LimitAtLatest.Sub(last.End); !f.LimitAtLatest.IsZero() && latest > soonest {
			line += fmt.Sprintf(", %s to %s after the last sample", human.Duration(soonest), human.Duration(latest))
		}
		lines = append(lines, line+".")
	}
	if did := last.guardActions(); did != "" {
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
	s := fmt.Sprintf("ended after %s at %s", human.Duration(l.End.Sub(l.Start)), describe.Amount(*f.Value, f.Unit))
	if l.NearLimit {
		s += ", near its limit and still rising"
	}
	if did := l.guardActions(); did != "" {
		return s + "; the guard would have " + did
	}
	return s + ", with the verdict " + string(f.Verdict)
}

func (l Life) guardActions() (did string) {
	if !l.Warned.IsZero() {
		did = "warned " + human.Duration(l.Warned.Sub(l.Start)) + " in"
	}
	if !l.Restarted.IsZero() {
		did += " and restarted it " + human.Duration(l.Restarted.Sub(l.Start)) + " in"
	}
	return did
}

func date(t time.Time) string {
	if !describe.IsDated(t) {
		return "+" + human.Duration(t.Sub(time.Unix(0, 0)))
	}
	return t.Format("2006-01-02 15:04 MST")
}

func rate(perHour *float64, u model.Unit, hourly string) string {
	if perHour == nil || *perHour == 0 {
		return "-"
	}
	return describe.Amount(*perHour, u) + hourly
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
