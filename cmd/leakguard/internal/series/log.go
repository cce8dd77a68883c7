package series

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A field is one named cell of a line.
type field struct{ name, cell string }

// A lineParser finds the time and the fields in a tidy line of one kind of log. Either may be missing.
type lineParser func(line string) (when string, fields []field, err error)

// logTime names the column for the time that begins a line, or stands above it.
const logTime = "log time"

var errNoSamples = errors.New("it has no samples")

// A logReader turns a log into a table, with a row for each line that has fields and a column for each name.
type logReader struct {
	layout
	columnOf map[string]int
	table    *table // once the first rows have settled the columns

	when          string  // the latest time
	own           clock   // a program's own times of day, under a date
	ownAt, passed float64 // the first of them since the date, and the seconds since that
}

func (in *input) readLog(from *text, parse lineParser) error {
	l := logReader{layout: layout{sparse: true}, columnOf: map[string]int{}}
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, chunk), 2*headBytes)
	for line := 1; lines.Scan() && lines.Err() == nil; line++ {
		when, fields, err := parse(Tidy(lines.Text()))
		if l.tick(when); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		} else if len(fields) == 0 {
			continue
		}
		from.allow(maxUnsampled)
		if l.addRow(line, fields); len(l.rows) == headLines {
			if err := l.flush(in); err != nil {
				return err
			}
		}
	}
	if l.header == nil && (lines.Err() == nil || errors.Is(lines.Err(), ErrTooLarge)) {
		return errNoSamples
	} else if lines.Err() != nil {
		return lines.Err()
	}
	return l.flush(in)
}

// tick takes a time. A log keeps to the kind that comes first, a date or a time of
// day. Under a date, a program's own times of day tell only how much time has passed.
func (l *logReader) tick(when string) {
	isOwn := func(s string) bool { return len(s) <= len("12:00:00.000000 AM") && stampOf(s).clockOnly() }
	switch {
	case when == "" || when == l.when:
	case l.when == "" || isOwn(when) == isOwn(l.when):
		l.when, l.ownAt, l.passed = when, 0, 0
	case isOwn(when):
		t, _ := l.own.parse(when) // isOwn has parsed it
		l.ownAt = cmp.Or(l.ownAt, t)
		l.passed = t - l.ownAt
	}
}

func (l *logReader) addRow(line int, fields []field) {
	if l.when != "" && !slices.ContainsFunc(fields, func(f field) bool {
		return len(f.cell) >= len("12:00:00") && is(f.name, timeWords) && looksLikeTime(f.cell)
	}) {
		fields = append(fields, field{logTime, l.when})
	}
	r := row{line: line, later: l.passed, cells: make([]string, len(l.header), len(l.header)+len(fields))}
	for _, f := range fields {
		if i, ok := l.columnOf[f.name]; ok {
			r.cells[i] = f.cell
		} else if len(l.header) < MaxSeries {
			l.columnOf[f.name], l.header, r.cells = len(l.header), append(l.header, f.name), append(r.cells, f.cell)
		}
	}
	l.rows = append(l.rows, r)
}

// flush reads the rows gathered so far.
func (l *logReader) flush(in *input) (err error) {
	if l.table == nil {
		if i, ok := l.columnOf[logTime]; ok && l.rows[0].cell(i) == "" {
			in.note("skipped the samples before the first time")
			l.rows = slices.DeleteFunc(l.rows, func(r row) bool { return r.cell(i) == "" })
		}
		if l.table, err = in.newTable(&l.layout); err != nil {
			return err
		}
	} else if late := l.header[l.table.width:]; len(late) > 0 && len(l.rows) < headLines {
		in.note("left out %s, which the first %d samples lack", List(late), headLines)
	}
	for _, r := range l.rows {
		if err := l.table.read(r); err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	l.rows = l.rows[:0]
	return nil
}

// cutTime takes off the longest time, of at most some words, that begins a line.
func cutTime(words []string, most int) (when string, rest []string) {
	const longest = 7
	for n := min(most, longest, len(words)); n > 0; n-- {
		when = strings.Trim(strings.Join(words[:n], " "), ":,[]")
		if (n == 1 || strings.Contains(when, ":")) && !strings.Contains(when, "=") && looksLikeTime(when) {
			return when, words[n:]
		}
	}
	return "", words
}

// timeLine returns the time in a line that has nothing else but a frame or a caption, as in "Time: 12:00".
func timeLine(line string) string {
	when := strings.Trim(line, "-=#*[]: ")
	if caption, rest, ok := strings.Cut(when, ": "); ok && anyAmong(words(caption), timeWords+" sample run check") && !strings.Contains(caption, ":") {
		when = rest
	}
	if !looksLikeTime(when) {
		return ""
	}
	return when
}
