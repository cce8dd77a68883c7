package series

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// How surely a column holds the samples' times. Of two spellings of the time, the one that leaves less open is better.
const (
	notTime = iota
	otherTime
	unnamedEpoch
	namedTime
	unnamedStamp
	namedDate
	namedStamp
	namedEpoch
	zonedStamp
)

func (c *column) timeScore() int {
	w := words(c.name)
	saysTime := anyAmong(w, "time timestamp ts date epoch elapsed zeit") || (len(w) == 1 && secondsIn[w[0]] > 0)
	named := is(c.name, timeWords) || (saysTime && !c.hint.weak && resourceIn(w) == "" && !anyAmong(w, "cpu gc up response"))
	switch st := c.stamp; {
	case c.numbers+c.stamps <= c.texts:
		return notTime
	case anyAmong(w, otherTimeWords) && (named || c.isStamps()):
		return otherTime
	case named && st.hasDate() && st.zone != nil:
		return zonedStamp
	case named && st.hasDate() && st.hasClock:
		return namedStamp
	case named && st.hasDate():
		return namedDate
	case named && isTimeLike(c.first):
		return namedEpoch
	case c.isStamps():
		return unnamedStamp
	case named:
		return namedTime
	case isTimeLike(c.first) && (saysTime || c.hint.resource == "") && c.hint.unit == unit{} && c.isMonotonic():
		return unnamedEpoch
	}
	return notTime
}

// instant gives a date, or a recent Unix time, to within a day. It is NaN for anything else.
func instant(cell string) float64 {
	if st := stampOf(cell); st.hasDate() {
		return float64(st.date().Add(st.clock).Unix())
	}
	n, _ := quantity.ParseNumber(cell)
	if seconds, ok := unixSeconds(n.Value); ok && n.Value >= 1e9 && n.Unit == (unit{}) {
		return seconds
	}
	return math.NaN()
}

func isTimeLike(cell string) bool { return !math.IsNaN(instant(cell)) }

func looksLikeTime(cell string) bool {
	if strings.Contains(cell, ":") {
		return stampOf(cell).hasClock
	}
	return isTimeLike(cell)
}

// follows reports whether a column that names no resource begins when the times do, and so holds times too.
func (c *column) follows(time *column) bool {
	named := c.hint.weak || (c.hint.resource != "" && !anyAmong(words(c.name), timeWords))
	return time != nil && !named && math.Abs(instant(c.first)-instant(time.first)) < day
}

// giveTimes gives each column its times. Where metrics were exported side by
// side, each has a time column of its own to its left, or else all to their right.
func (in *input) giveTimes(p *plan, all []*column) {
	isTime := func(c *column) bool {
		if c == p.time || p.time == nil || p.date != nil || in.opts.Time != "" {
			return c == p.time
		}
		const numbering = "0123456789._ " // as in timestamp.1
		sameName := c.name != "" && strings.TrimRight(c.name, numbering) == strings.TrimRight(p.time.name, numbering)
		advances := 2*c.distinct > c.numbers+c.stamps && c.timeScore() > otherTime
		return sameName || (advances && c.isStamps() == p.time.isStamps() && c.follows(p.time))
	}
	if all = slices.Clone(all); slices.Contains(p.values, all[0]) && all[0].hint.kind != notLevel && isTime(all[len(all)-1]) {
		slices.Reverse(all)
	}
	time := p.time
	for i, c := range all {
		// Two in a row are two spellings of one time.
		if isTime(c) && (c == p.time || i == 0 || all[i-1] != p.time) {
			time = c
		}
		c.time = time
	}
}

// isMonotonic allows for a long table, which goes back once for each series.
func (c *column) isMonotonic() bool { return 20*min(c.rises, c.falls) <= c.rises+c.falls }

func (in *input) findTime(p *plan, all []*column) error {
	best := notTime
	for _, c := range all {
		if score := c.timeScore(); in.opts.Time == "" && score > best {
			p.time, best = c, score
		} else if p.time == nil && (fold(c.title()) == fold(in.opts.Time) || fmt.Sprint(c.index+1) == in.opts.Time) {
			p.time = c
		}
	}
	switch named := slices.IndexFunc(all, func(c *column) bool { return is(c.name, timeWords) }); {
	case p.time == nil && in.opts.Time != "":
		return fmt.Errorf("--time %q is none of the columns, which are %s", in.opts.Time, List(titles(all)))
	case p.time == nil && in.opts.Step > 0:
		return nil
	case p.time == nil && named >= 0:
		p.time = all[named] // so that its cells are reported
	case p.time == nil:
		return fmt.Errorf("found no column of times among %s; name it with --time, run date before each sample of a log, or give the time between samples with --step", List(titles(all)))
	}

	// The date and the time of day may have a column each.
	dateOnly := func(c *column) bool { return c.stamp.hasDate() && !c.stamp.hasClock }
	clockOnly := func(c *column) bool { return c.stamp.clockOnly() }
	if i := slices.IndexFunc(all, clockOnly); i >= 0 && dateOnly(p.time) {
		p.date, p.time = p.time, all[i]
	} else if i := slices.IndexFunc(all, dateOnly); i >= 0 && clockOnly(p.time) {
		p.date = all[i]
	}
	if p.time.numbers+p.time.stamps == 0 {
		return fmt.Errorf("cannot read the times in %s, such as %s; export them like 2026-01-31 12:00:00, "+
			"name another column with --time, or give the time between rows with --step", quote(p.time.title()), quote(p.time.first))
	}
	return in.clock.prepare(p.time, &in.marks, in.note)
}
