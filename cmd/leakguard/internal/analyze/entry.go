package analyze

import (
	"cmp"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// stepSamples is how many of a series' last intervals give its usual one.
const stepSamples = 15

// An Entry is an outcome, with what has become of its series by the end of the input.
type Entry struct {
	describe.Entry
	Outcome Outcome
}

// Entries returns the outcomes, those that most need attention first. The present is
// the last sample of any series, or until if that is later: the end of a query's range.
func Entries(outcomes []Outcome, until time.Time) []Entry {
	ends := endTimesOf(outcomes, until)
	entries := make([]Entry, len(outcomes))
	for i, o := range outcomes {
		entries[i] = Entry{o.entry(ends.of(o)), o}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.place(), b.place()), describe.Compare(a.Entry, b.Entry))
	})
	return entries
}

// place is the entry's rank, except that a steep rise without a verdict comes just before the series that are stable.
func (e Entry) place() float64 {
	if e.Rank() == describe.RankLearning && e.Outcome.Last().steep {
		return float64(describe.RankStable) - 0.5
	}
	return float64(e.Rank())
}

// endTimes has the end of the input for series with dates, and for those without, as the two share no clock.
type endTimes map[bool]time.Time

func endTimesOf(outcomes []Outcome, until time.Time) endTimes {
	p := endTimes{true: until}
	for _, o := range outcomes {
		if end := o.until; end.After(p.of(o)) {
			p[describe.IsDated(end)] = end
		}
	}
	return p
}

func (p endTimes) of(o Outcome) time.Time { return p[describe.IsDated(o.Last().End)] }

func (o Outcome) hasEnded(now time.Time) bool {
	return now.Sub(o.Last().End).Seconds() > max(describe.StaleAfter.Seconds(), gapSteps*o.step)
}

func (o Outcome) entry(now time.Time) describe.Entry {
	last, ended := o.Last(), o.Lives[:len(o.Lives)-1]
	e := describe.Entry{Finding: last.Finding, Now: now, Seen: last.End}
	if o.hasEnded(now) {
		e.MarkEnded()
		ended = o.Lives
	} else if o.justDied != nil {
		e.MarkRestarted()
		ended = append(slices.Clone(ended), *o.justDied)
	} else if n := len(o.falls); n > 0 {
		e.Falls, e.FellAt = n, o.falls[n-1]
	}
	lives := make([]model.Life, len(ended))
	for i, l := range ended {
		lives[i] = l.summary()
	}
	if e.End = describe.LastEnd(lives); e.End != nil && !e.Ended {
		// It was alive at its last sample, and gone by the next that was due.
		e.End.At = e.End.At.Add(min(time.Duration(o.step*float64(time.Second)), last.End.Sub(e.End.At)))
	}
	return e
}

// usualStep is the median of a series' last intervals, in seconds.
func usualStep(points []series.Point) float64 {
	var steps []float64
	for i := max(1, len(points)-stepSamples); i < len(points); i++ {
		steps = append(steps, points[i].Time-points[i-1].Time)
	}
	if steps == nil {
		return 0
	}
	return median(steps)
}
