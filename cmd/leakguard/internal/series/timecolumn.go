package series

import (
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// timeScore says how surely a column holds the samples' times; 0 is not at all.
func (c *column) timeScore(l *layout) int {
	w := words(c.name)
	named := is(c.name, timeWords) || !c.hint.weak && c.hint.resource == "" && !anyAmong(w, "cpu gc up response") &&
		(anyAmong(w, "time timestamp ts date epoch elapsed zeit") || len(w) == 1 && secondsIn(w[0]) > 0)
	switch {
	case c.numbers+c.dates+c.clocks <= c.texts:
		return 0
	case anyAmong(w, otherTimeWords) && (named || c.isStamps()):
		return 1
	case c.isStamps() && c.dates > 0 && named, named && isTimeLike(c.first):
		// Of two spellings of the time, the one that leaves less open is better.
		switch st, ok := anyStamp(c.first); {
		case st.zoned:
			return 8
		case !ok:
			return 7
		case st.hasClock:
			return 6
		}
		return 5
	case c.isStamps():
		return 4
	case named:
		return 3
	case isTimeLike(c.first) && c.hint.resource == "" && c.hint.unit == unit{} && l.isMonotonic(c.index):
		return 2
	}
	return 0
}

func (l *layout) isMonotonic(column int) bool {
	var last float64
	rises, falls := 0, 0
	for _, r := range l.rows {
		if n, ok := quantity.ParseNumber(r.cell(column)); ok {
			if last != 0 && n.Value > last {
				rises++
			} else if last != 0 && n.Value < last {
				falls++
			}
			last = n.Value
		}
	}
	// A long table goes back once for each series.
	return 20*min(rises, falls) <= rises+falls
}

func (in *input) findTime(p *plan, l *layout, all []*column) error {
	best := 0
	for _, c := range all {
		score := c.timeScore(l)
		if in.opts.Time != "" {
			score = 0
			if fold(c.title()) == fold(in.opts.Time) || fmt.Sprint(c.index+1) == in.opts.Time {
				score = 1
			}
		}
		if score > best {
			p.time, best = c, score
		}
	}
	switch {
	case p.time == nil && in.opts.Time != "":
		return fmt.Errorf("--time %q is none of the columns, which are %s", in.opts.Time, List(titles(all)))
	case p.time == nil && in.opts.Step > 0:
		return nil
	case p.time == nil:
		if i := slices.IndexFunc(all, func(c *column) bool { return is(c.name, timeWords) }); i >= 0 {
			return errNoTimes(all[i])
		}
		return fmt.Errorf("found no column of times among %s; name it with --time, or give the time between rows with --step", List(titles(all)))
	}

	// The date and the time of day may have a column each.
	dateOnly := func(c *column) bool {
		st, ok := parseStamp(c.first)
		return ok && !st.hasClock
	}
	clockOnly := func(c *column) bool { return c.isStamps() && c.dates == 0 }
	if i := slices.IndexFunc(all, clockOnly); i >= 0 && dateOnly(p.time) {
		p.date, p.time = p.time, all[i]
	} else if i := slices.IndexFunc(all, dateOnly); i >= 0 && clockOnly(p.time) {
		p.date = all[i]
	}
	var cells []string
	for _, r := range l.rows {
		if cell := r.cell(p.time.index); isFigure(cell) {
			cells = append(cells, cell)
		}
	}
	if len(cells) == 0 {
		return errNoTimes(p.time)
	}
	return in.clock.prepare(p.time.hint.name, cells, in.note)
}

func errNoTimes(c *column) error {
	return fmt.Errorf("cannot read the times in %s, such as %s; export them like 2026-01-31 12:00:00, "+
		"name another column with --time, or give the time between rows with --step", quote(c.title()), quote(c.first))
}
