package series

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// Names of columns, squashed.
const (
	timeWords = "time timestamp ts t clock date datetime epoch unixtime elapsed when " +
		"zeit zeitstempel datum uhrzeit temps heure horodatage fecha hora tiempo tijd время 时间 時間 日時"
	indexWords     = "index idx id row rownum no nr n unnamed0 sample table"
	numericLabels  = "pid version replica shard instance ordinal"
	remarkWords    = "note notes comment comments remark remarks description message msg level status state phase event bemerkung kommentar"
	genericColumns = "value values val v y wert valeur valor metricvalue countervalue meanincrement"
	metricLabels   = "name metric metricname measurement field variable resource series counter countername query"
	// Times in a pod's record that are not the time of the sample.
	otherTimeWords = "start stop end started created last restart updated expires deployed"
)

// A column is one column of a table, and what its first cells hold.
type column struct {
	index  int
	name   string
	metric string // its title, made unique

	numbers, stamps, texts int // cells of each kind
	distinct               int
	rises, falls           int
	low, high              float64
	first                  string
	stamp                  stamp // of the first cell, or zero
	namesResource          bool  // some cell does, so its cells are the names of metrics

	time      *column // that has its times, or nil for rows --step apart
	hint      hint
	headUnit  unit    // from the name
	neighbour float64 // the latest number that was not in doubt
}

// A plan is the part that each column plays.
type plan struct {
	width      int
	time, date *column // time is nil for rows --step apart; date is set if it has its own column
	unitColumn *column // gives each row's unit
	labels     []*column
	values     []*column
}

func (in *input) columns(l *layout) ([]*column, error) {
	width := len(l.header)
	for i := 0; l.header == nil && i < len(l.rows); i++ {
		width = max(width, len(l.rows[i].cells))
	}
	if width > 2*MaxSeries {
		return nil, in.errTooManySeries()
	}
	all := make([]*column, width)
	for i := range all {
		c := &column{index: i, name: row{cells: l.header}.cell(i), low: math.Inf(1), high: math.Inf(-1)}
		if c.hint = hintOf(c.name); is(c.name, genericColumns) {
			c.hint.kind = level // CounterValue
		}
		if u := strings.Trim(row{cells: l.units}.cell(i), "()[]"); !isMissing(u) && c.hint.kind != share {
			c.hint = hintOf(c.name + " (" + u + ")")
		}
		c.headUnit = c.hint.unit
		c.survey(l.rows, &in.marks)
		all[i] = c
	}
	return all, nil
}

func (c *column) survey(rows []row, marks *decimals) {
	var stamps stampParser
	seen, last := map[string]bool{}, math.NaN()
	for _, r := range rows {
		cell := r.cell(c.index)
		if n, ok := quantity.ParseNumber(cell); ok {
			if n.Value > last {
				c.rises++
			} else if n.Value < last {
				c.falls++
			}
			c.numbers, last, c.low, c.high = c.numbers+1, n.Value, min(c.low, n.Value), max(c.high, n.Value)
			marks.learn(n)
			if c.neighbour == 0 && !n.Doubtful {
				c.neighbour = n.Value
			}
			if n.Unit.Bytes {
				c.hint.unit = n.Unit
			} else if n.Unit.Other && !c.hint.unit.Other {
				c.hint.measureIn(n.Unit, n.Unit.Percent)
			}
		} else if isMissing(cell) {
			continue
		} else if _, ok := stamps.parse(cell); ok {
			c.stamps++
		} else {
			if c.texts++; !seen[cell] && !c.namesResource {
				h := hintOf(cell)
				c.namesResource = h.resource != "" && !h.weak
			}
		}
		c.first, seen[cell] = cmp.Or(c.first, cell), true
	}
	c.distinct, c.stamp = len(seen), stampOf(c.first)
}

func (c *column) isStamps() bool { return c.stamps > c.numbers+c.texts }

func (c *column) title() string { return cmp.Or(c.name, fmt.Sprint("column ", c.index+1)) }

func titles(columns []*column) (names []string) {
	for _, c := range columns {
		names = append(names, c.title())
	}
	return names
}

// plan gives each column its part.
func (in *input) plan(l *layout) (plan, error) {
	all, err := in.columns(l)
	if err != nil {
		return plan{}, err
	}
	p := plan{width: len(all)}
	if err := in.findTime(&p, all); err != nil {
		return p, err
	}
	for _, c := range all {
		identity, textual, isID := isIdentity(c.name), c.texts > c.numbers, c.hint.kind == notLevel && endsIn(words(c.name), idWords)
		// Labels repeat from row to row. Remarks change, or are mostly absent.
		repeats := 2*(c.texts+c.numbers) > len(l.rows) && (2*c.distinct <= c.texts+c.numbers || l.repeats(p.time))
		switch {
		case c == p.time || c == p.date:
		case in.opts.By != "" && fold(c.title()) == fold(in.opts.By):
			p.labels = append(p.labels, c)
		case c.isStamps() && !identity, textual && is(c.name, remarkWords):
		case is(c.name, "unit units einheit"):
			p.unitColumn = c
		case textual && (identity || is(c.name, metricLabels)), is(c.name, "pid processid version"),
			!textual && is(c.name, numericLabels) && c.distinct < c.numbers, isID && repeats && c.distinct < c.texts+c.numbers:
			p.labels = append(p.labels, c)
		case textual && c.hint.resource != "" && !c.hint.weak && (c.numbers > 0 || isDigit(c.first[0])):
			p.values = append(p.values, c) // so that its bad cells are reported
		case textual && repeats:
			p.labels, in.phases = append(p.labels, c), append(in.phases, c.title())
		case textual:
			in.note("took %s for remarks; if it tells series apart, name it with --by", quote(c.title()))
		case c.timeScore() >= namedTime, c.follows(p.time), c.isIndex(l, len(all)):
			c.hint.kind, c.hint.resource = notLevel, ""
			fallthrough
		default:
			p.values = append(p.values, c)
		}
	}
	if len(p.values) == 0 {
		return p, fmt.Errorf("found no column of numbers beside the time; the columns are %s", List(titles(all)))
	}
	in.giveTimes(&p, all)
	p.values, err = in.chooseColumns(p.values)
	return p, err
}

// isIndex reports whether a column only numbers the rows.
func (c *column) isIndex(l *layout, width int) bool {
	counts := c.numbers > 1 && c.distinct == c.numbers && c.high-c.low == float64(c.numbers-1) && (c.low <= 1 || c.rises == 0)
	unnamed := c.name == "" && (l.header != nil || counts)
	return is(c.name, indexWords) || c.name == "#" || (width > 2 && (unnamed || (counts && c.index == 0 && c.hint.resource == "")))
}

// repeats reports whether the first two rows have the same time, as in a long table.
func (l *layout) repeats(time *column) bool {
	return time != nil && len(l.rows) > 1 && l.rows[0].cell(time.index) == l.rows[1].cell(time.index)
}

// chooseColumns applies --series. A pattern that names no column is left to match labels.
func (in *input) chooseColumns(values []*column) (chosen []*column, err error) {
	var naming []*pattern
	for _, c := range values {
		in.offer(c.title())
		if found := in.matching(append(slices.Collect(maps.Values(labelsIn(c.name))), c.title())); found != nil {
			naming, chosen = append(naming, found...), append(chosen, c)
		}
	}
	if in.filters = slices.DeleteFunc(in.filters, func(p *pattern) bool { return slices.Contains(naming, p) }); len(chosen) > 0 {
		return chosen, nil
	}
	return choose(in, values, func(c *column) (string, hint, float64) { return c.title(), c.hint, c.neighbour })
}
