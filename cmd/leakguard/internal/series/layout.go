package series

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A row is one record of a table.
type row struct {
	line  int
	cells []string // tidy, without the empty ones at the end
	later float64  // seconds after the time in its cells
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// plainSpaces replaces tabs and the spaces that come with text pasted from a page.
var plainSpaces = runes.Map(func(r rune) rune {
	if r != '\n' && unicode.IsSpace(r) {
		return ' '
	}
	return r
})

// rowsOf yields each row, reusing its cells, and then any error. The separator ' ' stands for any run of spaces.
func rowsOf(from io.Reader, separator rune) iter.Seq2[row, error] {
	if separator == ' ' {
		from = transform.NewReader(from, plainSpaces)
	}
	c := csv.NewReader(bufio.NewReaderSize(from, chunk))
	c.Comma, c.FieldsPerRecord, c.LazyQuotes, c.ReuseRecord = separator, -1, true, true
	c.TrimLeadingSpace = separator != '\t'
	return func(yield func(row, error) bool) {
		for record, err := c.Read(); !errors.Is(err, io.EOF); record, err = c.Read() {
			r, cells := row{}, record[:0]
			for _, cell := range record {
				if cell = Tidy(cell); separator == ' ' && len(cells) > 0 && continues(cells[len(cells)-1], cell) {
					cells[len(cells)-1] += " " + cell
				} else if cells = append(cells, cell); cell != "" {
					r.line, _ = c.FieldPos(0)
					r.cells = cells
				}
			}
			if separator == ' ' && len(r.cell(0)) == len("Mon") { // date(1) and syslog begin with a day or a month
				if when, rest := cutTime(r.cells, len(r.cells)); when != "" {
					r.cells = append([]string{when}, rest...)
				}
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// continues keeps a time of day with its date, and a unit with its number or name.
func continues(cell, field string) bool {
	if cell == "" || field == "" || field[0] == '(' || !isDigit(cell[0]) {
		return strings.HasPrefix(field, "(")
	}
	if isDigit(field[0]) {
		isDate := !strings.Contains(cell, ":") && max(strings.Count(cell, "-"), strings.Count(cell, "/"), strings.Count(cell, ".")) == 2
		return isDate && strings.Contains(field, ":")
	}
	u, _ := quantity.ParseUnit(field)
	return u.Bytes || field == "AM" || field == "PM"
}

// A layout is where a table lies in its file.
type layout struct {
	separator rune
	header    []string // nil if there is none
	units     []string // a row of units under the header, if any
	above     []row    // all that stands above the data
	rows      []row    // the first rows of data
	sparse    bool     // each row has only some of the columns, as in a log
}

// searchRows is how far down the first row of data is looked for.
const searchRows = 60

// findLayout tries each separator on the head. Commas and spaces also occur
// inside cells, so they come last.
func findLayout(head string) (layout, error) {
	line, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	if len(line) > MaxLine {
		return layout{}, fmt.Errorf("%w: the first line is over %d MiB long", ErrTooLarge, MaxLine>>20)
	}
	separators := "\t;|, "
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(head, `"`), "sep="); ok && rest != "" && strings.Contains("\t;|,:^~", rest[:1]) {
		separators = rest[:1]
	}
	for _, need := range []int{2, 1} {
		for _, separator := range separators {
			if need > 1 && !strings.ContainsRune(head, separator) {
				continue
			}
			rows := readRows(head, separator, searchRows)
			if first := firstData(rows, need); first >= 0 {
				l := layout{separator: separator, above: rows[:first], rows: readRows(head, separator, headLines)[first:]}
				return l, l.findHeader(strings.Split(head, "\n"))
			}
		}
	}
	return layout{}, errUnknown(head)
}

func errUnknown(head string) error {
	line, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	if jsonStart.MatchString(head) {
		return errNotARange
	}
	return fmt.Errorf("it is a log that names no resource, or a table with no rows of a time and a value; it begins %s. Make it CSV with a header, log a time and "+
		"named figures such as rss=120MiB, or name the figure with --series; leakguard help analyze lists the formats", quote(line))
}

// sentence matches the shape of a row of words (w), bare numbers (n) and other figures (f), if it has too many words for labels or counts something.
var sentence = regexp.MustCompile(`(w.*){4}|wnw`)

// isLog reports whether the rows are sentences or have names for their figures, and are not plainly a table with a header and times.
func (l *layout) isLog(head string, parse lineParser) bool {
	isSample := func(line string) bool {
		_, fields, _ := parse(Tidy(line))
		return fields != nil
	}
	first, header, shape := l.rows[0], strings.Join(l.header, " "), ""
	fits := len(l.header) >= len(first.cells) && len(l.header) > 1 && !isSample(header) && !looksLikeTime(l.header[0])
	if fits && (anyAmong(words(header), timeWords) || slices.ContainsFunc(first.cells, looksLikeTime)) {
		return false
	}
	for _, cell := range first.cells {
		if n, ok := quantity.ParseNumber(cell); ok && n.Unit == (unit{}) && l.separator == ' ' {
			shape += "n"
		} else if isFigure(cell) || isMissing(cell) {
			shape += "f"
		} else {
			shape += strings.Repeat("w", len(strings.Fields(cell)))
		}
	}
	lines := strings.Split(head, "\n")[first.line-1:]
	onlyTime := lines[0] == first.cells[0] && stampOf(lines[0]).hasClock
	return onlyTime || (!fits && sentence.MatchString(shape)) || slices.ContainsFunc(lines, isSample)
}

func readRows(head string, separator rune, most int) (rows []row) {
	for r, err := range rowsOf(strings.NewReader(head), separator) {
		if err != nil || len(rows) == most {
			break
		} else if !r.isDecoration() || (len(rows) < searchRows && r.namesTime()) {
			rows = append(rows, row{line: r.line, cells: slices.Clone(r.cells)})
		}
	}
	return rows
}

func (r row) isDecoration() bool {
	if first := r.cell(0); first != "" && first != "#" && !isMissing(first) {
		return isDecoration(first)
	}
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.Trim(cell, "-=+: #") != "" })
}

func (r row) namesTime() bool {
	return len(r.cells) > 1 && slices.ContainsFunc(r.cells, func(cell string) bool { return is(cell, timeWords) })
}

func isFigure(cell string) bool {
	_, ok := quantity.ParseNumber(cell)
	return ok || looksLikeTime(cell)
}

// firstData returns the index of the row at which the data begins, or -1. From
// there on, most rows have at least the needed number of times and numbers.
func firstData(rows []row, need int) int {
	figures := make([]int, len(rows))
	for i, r := range rows {
		for j := 0; j < len(r.cells) && figures[i] < need; j++ {
			if isFigure(r.cells[j]) || (figures[i] > 0 && isMissing(r.cells[j])) {
				figures[i]++
			}
		}
	}
	// What stands above a header is a title, however much it looks like data.
	header := -1
	for i := range len(rows) - 1 {
		r := rows[i]
		isHeader := r.namesTime() && !slices.ContainsFunc(r.cells, looksLikeTime) && (figures[i+1] > 0 || rows[i+1].isUnits())
		if isHeader && (header < 0 || (figures[i] == 0 && !slices.Equal(r.cells, rows[header].cells))) {
			header = i
		}
	}
	if header >= 0 {
		need = 1 // the separator is right, whatever the cells hold
	}
	first := slices.IndexFunc(figures[header+1:], func(n int) bool { return n >= need })
	if first < 0 {
		return -1
	}
	first += header + 1
	// Rows before it may have a time and no value yet.
	at := slices.IndexFunc(rows[first].cells, isFigure)
	for first > header+1 && isFigure(rows[first-1].cell(at)) {
		first--
	}
	data := slices.DeleteFunc(slices.Clone(rows[first:]), func(r row) bool { return !isFigure(r.cell(at)) })
	if header < 0 && 2*len(data) < len(rows)-first {
		return -1
	}
	return first
}

// isUnits reports whether a row gives the units of the columns above it.
func (r row) isUnits() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool {
		cell = strings.Trim(cell, "()[]")
		_, ok := quantity.ParseUnit(cell)
		return !ok && !isMissing(cell) && secondsIn[cell] == 0 && !is(cell, "utc unix epoch")
	})
}

func (l *layout) findHeader(lines []string) error {
	width := len(l.rows[0].cells)
	// A single cell is a title, or the header again with another separator.
	above := slices.DeleteFunc(slices.Clone(l.above), func(r row) bool { return len(r.cells) == 1 && width > 1 })
	n := len(above) - 1
	if n > 0 && above[n].isUnits() {
		l.units, n = above[n].cells, n-1
	}
	if n < 0 {
		return nil
	}
	if l.header = above[n].cells; l.separator == ' ' && len(l.header) > width { // a date and its time are one cell
		l.header = slices.CompactFunc(slices.Clone(l.header), func(a, b string) bool { return is(a, timeWords) && is(b, timeWords) })
	}
	switch {
	case len(l.header) == width-1 && is(l.rows[0].cell(0), "0 1") && above[n].namesTime() && !is(l.header[0], indexWords) && isTimeLike(l.rows[0].cell(1)):
		l.header = append([]string{""}, l.header...) // R leaves out the name of its row numbers
	case l.separator == ' ' && len(l.header) > width:
		// Names of several words, in aligned columns, are further apart than their words.
		if l.header = wideGap.Split(strings.TrimLeft(Tidy(lines[above[n].line-1]), "# "), -1); above[n].cell(0) == "#" && len(above[n].cells) == width+1 {
			l.header = above[n].cells[1:]
		} else if len(l.header) < width && above[n].namesTime() {
			return fmt.Errorf("line %d: the header has more words than the rows have cells; put two spaces or a tab between its names", above[n].line)
		}
	case n > 0 && l.separator != ' ' && above[n-1].line == above[n].line-1 && !slices.ContainsFunc(above[n-1].cells, isFigure):
		l.addGroups(above[n-1])
	}
	return nil
}

var wideGap = regexp.MustCompile(`\s\s+|\t`)

// addGroups puts the row above the header, such as one of pods, into names that need it.
func (l *layout) addGroups(groups row) {
	names := slices.DeleteFunc(slices.Clone(l.header), func(name string) bool { return name == "" || is(name, timeWords) })
	repeated := len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names)
	if !repeated && (row{cells: l.header}.namesTime() || !groups.namesTime()) {
		return
	}
	l.header = slices.Clone(l.header)
	group := ""
	for i, name := range l.header {
		// A merged cell is saved in its first column.
		if group = cmp.Or(groups.cell(i), group); !is(name, timeWords) && name != group {
			l.header[i] = strings.TrimSpace(group + " " + name)
		}
	}
}
