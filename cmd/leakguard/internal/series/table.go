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

// A table is a CSV or the like, or a log, while it is being read.
type table struct {
	*input
	plan
	*layout
	round int // counts the steps, if there are no times

	groups map[string][]*draft // by the cells of the labels; one draft for each column of values
	key    []byte
	group  []*draft
}

func (in *input) newTable(l *layout) (*table, error) {
	in.marks = decimals{pointIsUsual: l.separator != ';', given: map[string]byte{"point": '.', "comma": ','}[in.opts.Decimal]}
	p, err := in.plan(l)
	taken := map[string]bool{}
	for _, c := range p.values {
		if c.metric = c.title(); taken[fold(c.metric)] {
			c.metric = fmt.Sprintf("%s (column %d)", c.name, c.index+1)
		}
		taken[fold(c.metric)] = true
	}
	return &table{input: in, plan: p, layout: l, groups: map[string][]*draft{}}, err
}

func (in *input) readTable(from *text, l *layout) error {
	t, err := in.newTable(l)
	if err != nil {
		return err
	}
	line := 0
	for r, err := range rowsOf(from, l.separator) {
		if err != nil {
			return fmt.Errorf("after line %d: %w", line, err)
		} else if r.isDecoration() {
			continue
		}
		from.allow(MaxLine)
		if line = r.line; line < l.rows[0].line {
			continue
		} else if err := t.read(r); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return nil
}

func (t *table) read(r row) error {
	when, untimed := t.timeOf(r, t.values[0].time)
	switch {
	case untimed != nil && slices.ContainsFunc(t.above, func(header row) bool { return slices.Equal(r.cells, header.cells) }):
		return nil // files joined end to end
	case untimed != nil && slices.ContainsFunc(r.cells, isSummary):
		t.note("skipped the summary on line %d", r.line)
		return nil
	case len(r.cells) > t.width && !t.sparse:
		return cmp.Or(untimed, fmt.Errorf("%d cells, but the header has %d; name every column, and quote a cell that has the separator in it", len(r.cells), t.width))
	}
	if err := t.findGroup(r); err != nil {
		return err
	}
	for i, d := range t.group {
		c := t.values[i]
		cell := r.cell(c.index)
		if i > 0 && c.time != t.values[i-1].time {
			when, untimed = t.timeOf(r, c.time)
		}
		if d == nil || (cell == "" && t.sparse) {
			continue
		} else if c.time == nil { // a step has passed when a series comes again
			t.round = max(t.round, d.round+1)
			d.round, when = t.round, float64(t.round-1)*t.opts.Step.Seconds()
		}
		switch {
		case untimed != nil && (!isMissing(cell) || !isMissing(r.cell(c.time.index))):
			return untimed
		case isMissing(cell):
			// Series of a wide table begin and end at different times.
			if untimed == nil && (cell != "" || len(t.values) == 1) {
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

func (t *table) timeOf(r row, times *column) (when float64, err error) {
	if times == nil {
		return 0, nil
	}
	cell := r.cell(times.index)
	if t.date != nil {
		cell = r.cell(t.date.index) + " " + cell
	}
	if when, err = t.clock.parse(cell); err != nil {
		err = fmt.Errorf("%s in %s %w", quote(cell), quote(times.title()), err)
	}
	return when + r.later, err
}

func isSummary(cell string) bool {
	return is(cell, "total totals grandtotal sum average avg mean median min max count summe gesamt mittelwert")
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
		if labels[c.title()] = strings.Clone(r.cell(c.index)); is(c.name, addressLabels) && c.numbers > 0 {
			labels[c.title()] = strings.TrimSuffix(labels[c.title()], ".0") // as pandas writes a PID
		}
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
	headed := slices.ContainsFunc(t.labels, func(c *column) bool { return is(c.name, metricLabels) && !isIdentity(c.name) })
	for _, label := range t.labels {
		namesMetric := is(label.name, metricLabels) || (!headed && label.namesResource && !isIdentity(label.name))
		if h.resource != "" || (len(t.values) > 1 && !is(c.name, genericColumns)) || !namesMetric {
			continue
		}
		// Under "name" or "series" may stand a pod or a container.
		m := metricHint(strings.Clone(r.cell(label.index)), "")
		if !m.weak && (m.resource != "" || m.kind != level || m.unit.Bytes || !isIdentity(label.name)) {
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
	if u.Loose = u.Loose && (c.headUnit.Loose || t.looseCells); u == (unit{}) && t.unitColumn != nil {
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
