package series

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A table is the columns of a CSV or the like that share their times, while they are being read.
type table struct {
	*input
	plan
	above []row
	rows  int

	groups map[string][]*draft // by the cells of the labels; one draft for each column of values
	key    []byte
	group  []*draft
}

func (in *input) readTable(from *text) error {
	l, err := findLayout(from.head)
	if err != nil {
		return err
	}
	in.marks = decimals{pointIsUsual: l.separator != ';', given: map[string]byte{"point": '.', "comma": ','}[in.opts.Decimal]}
	p, err := in.plan(&l)
	if err != nil {
		return err
	}
	var tables []*table
	taken := map[string]bool{}
	for i, c := range p.values {
		if c.metric = c.title(); taken[fold(c.metric)] {
			c.metric = fmt.Sprintf("%s (column %d)", c.name, c.index+1)
		}
		taken[fold(c.metric)] = true
		if i == 0 || c.time != p.values[i-1].time {
			t := &table{input: in, plan: p, above: l.above, groups: map[string][]*draft{}}
			t.time, t.values, tables = c.time, nil, append(tables, t)
		}
		t := tables[len(tables)-1]
		t.values = append(t.values, c)
	}
	line := 0
	for r, err := range rowsOf(from, l.separator) {
		if err != nil {
			return fmt.Errorf("after line %d: %w", line, err)
		} else if r.isDecoration() {
			continue
		}
		line = r.line
		from.allow(MaxLine)
		for i := 0; line >= l.rows[0].line && i < len(tables); i++ {
			if err := tables[i].read(r); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
	return nil
}

func (t *table) read(r row) error {
	when, err := t.timeOf(r)
	if err != nil {
		return t.skipUntimedRow(r, err)
	}
	if len(r.cells) > t.width {
		return fmt.Errorf("%d cells, but the header has %d; a comma inside a number needs quotes or another separator", len(r.cells), t.width)
	}
	if err := t.findGroup(r); err != nil {
		return err
	}
	for i, d := range t.group {
		c := t.values[i]
		switch cell := r.cell(c.index); {
		case d == nil:
		case isMissing(cell):
			// Series of a wide table begin and end at different times.
			if cell != "" || len(t.values) == 1 {
				t.missing++
			}
		case c.first == "" && len(d.last) == 0 && c.hint.resource == "" && !strings.ContainsAny(cell, "0123456789"):
			t.note("left out %s, which holds text", quote(c.title()))
			t.group[i] = nil
		default:
			if v, err := t.valueOf(r, c, d); err != nil {
				return fmt.Errorf("%s in %s %w", quote(cell), quote(c.title()), err)
			} else if err := t.add(d, when, v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) timeOf(r row) (when float64, err error) {
	if t.time == nil {
		t.rows++
		return float64(t.rows-1) * t.opts.Step.Seconds(), nil
	}
	cell := r.cell(t.time.index)
	if t.date != nil {
		cell = r.cell(t.date.index) + " " + cell
	}
	if when, err = t.clock.parse(cell); err != nil {
		err = fmt.Errorf("%s in %s %w", quote(cell), quote(t.time.title()), err)
	}
	return when, err
}

// skipUntimedRow passes over the rows without a time that tables ordinarily have, and returns err for any other.
func (t *table) skipUntimedRow(r row, err error) error {
	summary := func(cell string) bool {
		return is(cell, "total totals grandtotal sum average avg mean median min max count summe gesamt mittelwert")
	}
	switch {
	case slices.ContainsFunc(t.above, func(header row) bool { return slices.Equal(r.cells, header.cells) }): // files joined end to end
	case slices.ContainsFunc(r.cells, summary):
		t.note("skipped the summary on line %d", r.line)
	case isMissing(r.cell(t.time.index)) && !slices.ContainsFunc(t.values, func(c *column) bool { return !isMissing(r.cell(c.index)) }):
	default:
		return err
	}
	return nil
}

// findGroup sets t.group to the series that a row's labels name.
func (t *table) findGroup(r row) error {
	if t.group != nil && len(t.labels) == 0 {
		return nil
	}
	t.key = t.key[:0]
	for _, c := range t.labels {
		t.key = append(append(t.key, r.cell(c.index)...), 0)
	}
	if t.group = t.groups[string(t.key)]; t.group != nil {
		return nil
	}
	if len(t.groups) > 2*t.maxSeries {
		return t.errTooManySeries()
	}
	labels := map[string]string{}
	for _, c := range t.labels {
		labels[c.title()] = strings.Clone(r.cell(c.index))
	}
	for _, c := range t.values {
		d, err := t.open(c.metric, labels, t.hintFor(c, r))
		if err != nil {
			return err
		}
		if d != nil {
			d.column = c.name != ""
		}
		t.group = append(t.group, d)
	}
	t.groups[string(t.key)] = t.group
	return nil
}

// hintFor lets a label such as metric=go_goroutines say what a column named "value" holds.
func (t *table) hintFor(c *column, r row) hint {
	h := c.hint
	headed := slices.ContainsFunc(t.labels, func(c *column) bool { return is(c.name, metricLabels) && !is(c.name, identityLabels) })
	for _, label := range t.labels {
		namesMetric := is(label.name, metricLabels) || (!headed && label.namesResource && !is(label.name, identityLabels))
		if h.resource != "" || (len(t.values) > 1 && !is(c.name, genericColumns)) || !namesMetric {
			continue
		}
		// Under "name" or "series" may stand a pod or a container.
		m := metricHint(strings.Clone(r.cell(label.index)), "")
		if !m.weak && (m.resource != "" || m.kind != level || m.unit.Bytes || !is(label.name, identityLabels)) {
			m.unit = cmp.Or(c.headUnit, m.unit)
			return m
		}
	}
	h.weak = h.weak || (h.resource == "" && h.kind == level) // it stays beside rows whose labels name a resource
	if !h.unit.Other {
		h.unit = c.headUnit
	}
	return h
}

// valueOf reads a cell in bytes or as a count. Its error completes a sentence about the cell.
func (t *table) valueOf(r row, c *column, d *draft) (float64, error) {
	n, ok := quantity.ParseNumber(r.cell(c.index))
	if !ok {
		return 0, errors.New("is not a number; mend or empty the cell, or choose other columns with --series")
	}
	t.marks.learn(n)
	v, ok := t.marks.value(n, c.neighbour)
	if !ok && n.Value*max(n.Unit.Scale(false), c.headUnit.Scale(false)) >= mostMemory/1000 {
		t.note("read %s with decimals, not thousands; --decimal names the decimal mark", quote(r.cell(c.index)))
		t.marks.learn(number{Mark: n.Mark})
	} else if !ok {
		return 0, errors.New("may have decimals or thousands; name the decimal mark with --decimal point or --decimal comma")
	}
	c.neighbour = v
	// Grafana and docker write MB only for powers of 1000, but a unit that the column names keeps its meaning.
	u := n.Unit
	if u.Loose = u.Loose && c.headUnit.Loose; u == (unit{}) && t.unitColumn != nil {
		u, _ = quantity.ParseUnit(r.cell(t.unitColumn.index))
	}
	switch h := &d.hint; {
	case u.Other && len(d.last) > 0 && !h.unit.Other, u.Bytes && h.unit.Other:
		return 0, errors.New("is in another kind of unit than the cells above it")
	case u.Other && (!h.unit.Other || u.Percent != h.unit.Percent):
		h.measureIn(u, u.Percent)
	case u.Bytes:
		h.unit, d.withUnit = u, r.line
	case u == unit{} && d.stated == unit{} && t.unit.Bytes && c.hint.unit.Bytes:
		h.unit, u = t.unit, t.unit
	case u == unit{} && d.stated == unit{} && v != 0 && math.Abs(v) < LeastMemory:
		d.bare = r.line
	}
	if d.bare > 0 && d.withUnit > 0 {
		return 0, fmt.Errorf("cannot be compared: line %d has a unit and line %d has none; give the missing one with --unit", d.withUnit, d.bare)
	} else if !u.Bytes {
		v *= t.scale(d.stated)
	}
	return v * t.scale(u), nil
}
