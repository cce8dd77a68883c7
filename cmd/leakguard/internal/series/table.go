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
	marks *decimals
	rows  int

	groups   map[string][]*draft // by the cells of the labels; one draft for each column of values
	key      []byte
	group    []*draft
	lastCell string // of the time, which a long table repeats
	lastTime float64
}

func (in *input) readTable(from *text) error {
	l, err := findLayout(from.head)
	if err != nil {
		return err
	}
	marks := &decimals{pointIsUsual: l.separator != ';', given: map[string]byte{"point": '.', "comma": ','}[in.opts.Decimal]}
	p, err := in.plan(&l, marks)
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
			t := &table{input: in, plan: p, above: l.above, marks: marks, groups: map[string][]*draft{}}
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
		return t.excuse(r, err)
	}
	if len(r.cells) > t.width {
		return fmt.Errorf("%d cells, but the header has %d; a comma inside a number needs quotes or another separator", len(r.cells), t.width)
	}
	if err := t.findGroup(r); err != nil {
		return err
	}
	for i, c := range t.values {
		d := t.group[i]
		if d == nil || c.dropped {
			continue
		}
		v, ok, err := t.valueOf(r, c, d)
		if err != nil {
			return fmt.Errorf("%s in %s %w", quote(r.cell(c.index)), quote(c.title()), err)
		}
		if ok {
			if err := t.add(d, when, v); err != nil {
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
	if cell != t.lastCell || cell == "" {
		if when, err = t.clock.parse(cell); err != nil {
			return 0, fmt.Errorf("%s in %s %w", quote(cell), quote(t.time.title()), err)
		}
		t.lastCell, t.lastTime = cell, when
	}
	return t.lastTime, nil
}

// excuse passes over the rows without a time that tables ordinarily have, and returns err for any other.
func (t *table) excuse(r row, err error) error {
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
	for _, label := range t.labels {
		if h.resource != "" || (len(t.values) > 1 && !is(c.name, genericColumns)) || !is(label.name, metricLabels) {
			continue
		}
		// Under "name" or "series" may stand a pod or a container.
		_, mayBePod := identityRank(label.name)
		m := metricHint(strings.Clone(r.cell(label.index)), "")
		if !m.weak && (m.resource != "" || m.kind != level || m.unit.Bytes || !mayBePod) {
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
func (t *table) valueOf(r row, c *column, d *draft) (v float64, ok bool, err error) {
	cell := r.cell(c.index)
	n, ok := quantity.ParseNumber(cell)
	switch {
	case ok:
	case isMissing(cell):
		// Series of a wide table begin and end at different times.
		if cell != "" || len(t.values) == 1 {
			t.missing++
		}
		return 0, false, nil
	case c.first == "" && !c.filled && c.hint.resource == "" && !strings.ContainsAny(cell, "0123456789"):
		t.note("left out %s, which holds text", quote(c.title()))
		c.dropped = true
		return 0, false, nil
	default:
		return 0, false, errors.New("is not a number; mend or empty the cell, or choose other columns with --series")
	}
	c.filled = true
	t.marks.learn(n)
	v, ok = t.marks.value(n, c.neighbour)
	if !ok && n.Value*max(n.Unit.Scale(false), c.headUnit.Scale(false)) >= mostMemory/1000 {
		t.note("read %s with decimals, not thousands; --decimal names the decimal mark", quote(cell))
		t.marks.learn(number{Mark: n.Mark})
		v, ok = n.Value, true
	}
	if !ok {
		return 0, false, errors.New("may have decimals or thousands; name the decimal mark with --decimal point or --decimal comma")
	}
	c.neighbour = v
	// Grafana and docker write MB only for powers of 1000, but a unit that the column names keeps its meaning.
	n.Unit.Loose = n.Unit.Loose && c.headUnit.Loose
	if n.Unit == (unit{}) && t.unitColumn != nil {
		n.Unit, _ = quantity.ParseUnit(r.cell(t.unitColumn.index))
	}
	scale, err := t.scaleOf(n.Unit, v, r.line, c, d)
	return v * scale, err == nil, err
}

// scaleOf returns what to multiply a cell by, given its own unit, if any.
func (t *table) scaleOf(u unit, v float64, line int, c *column, d *draft) (float64, error) {
	stated := c.headUnit
	if c.hint.resource == "" && !d.unitFromCells {
		stated = d.hint.unit
	}
	switch {
	case u.Other && len(d.last) > 0 && !d.hint.unit.Other, u.Bytes && d.hint.unit.Other:
		return 0, errors.New("is in another kind of unit than the cells above it")
	case u.Other:
		if !d.hint.unit.Other || u.Percent != d.hint.unit.Percent {
			d.hint.measureIn(u, u.Percent)
		}
		return 1, nil
	case u.Bytes:
		if !d.hint.unit.Bytes {
			d.hint.unit, d.unitFromCells = u, true
		}
		d.withUnit, stated = line, u
	case u.Power > 0:
		return t.scale(u) * t.scale(stated), nil
	case stated == unit{} && t.unit.Bytes && c.hint.unit.Bytes:
		d.hint.unit, d.unitFromCells, stated = t.unit, true, t.unit
	case stated == unit{} && v != 0 && math.Abs(v) < LeastMemory:
		d.bare = line
	}
	if d.bare > 0 && d.withUnit > 0 {
		return 0, fmt.Errorf("cannot be compared: line %d has a unit and line %d has none; give the missing one with --unit", d.withUnit, d.bare)
	}
	return t.scale(stated), nil
}
