package series

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// A Reader gathers the series of any number of inputs.
type Reader struct {
	opts     Options
	unit     unit // from Options.Unit
	patterns []*pattern
	offered  []string // some of the names that the patterns could have matched
	done     []*draft
	earliest float64 // of the times of day
	notes    []string

	series, points       int // so far
	maxSeries, maxPoints int
	maxBytes             int64
}

// NewReader checks the options and returns a Reader.
func NewReader(opts Options) (*Reader, error) {
	r := &Reader{opts: opts, earliest: math.Inf(1), maxSeries: MaxSeries, maxPoints: MaxPoints, maxBytes: MaxBytes}
	if r.unit, _ = quantity.ParseUnit(opts.Unit); opts.Unit != "" && !r.unit.Bytes {
		return nil, fmt.Errorf("--unit %q: want a unit of bytes, such as B, KiB, MiB or GiB", opts.Unit)
	}
	if f := opts.TimeFormat; secondsIn[f] == 0 && !slices.Contains([]string{"", dayFirst, monthFirst, excel}, f) {
		return nil, fmt.Errorf("--time-format %q: want dmy, mdy, excel, or one of ns, us, ms, s, m, h, d", f)
	}
	if !slices.Contains([]string{"", "point", "comma"}, opts.Decimal) {
		return nil, fmt.Errorf("--decimal %q: want point or comma", opts.Decimal)
	}
	if err := CheckResource(opts.Resource); opts.Resource != "" && err != nil {
		return nil, fmt.Errorf("--resource: %w", err)
	}
	for _, p := range opts.Series {
		expr := strings.ReplaceAll(regexp.QuoteMeta(fold(p)), `\*`, ".*")
		r.patterns = append(r.patterns, &pattern{text: p, re: regexp.MustCompile("(?s)^" + expr + "$")})
	}
	return r, nil
}

// Read adds the series of one input. Its name is used in messages.
func (r *Reader) Read(name string, from io.Reader) error {
	if err := r.newInput(name).read(from); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Series returns all that was read, with notes on what was skipped or assumed.
func (r *Reader) Series() (all []Series, notes []string, err error) {
	for _, p := range r.patterns {
		if !p.matched {
			return nil, nil, fmt.Errorf("--series %q matches nothing; the input has %s", p.text, List(r.offered))
		}
	}
	if len(r.done) == 0 {
		return nil, nil, errors.New("no samples in the chosen series")
	}
	nameApart(r.done)
	for _, d := range r.done {
		// Times of day count from the earliest, as other times without a date do.
		for i := 0; d.clocked && i < len(d.Points); i++ {
			d.Points[i].Time -= r.earliest
		}
		all = append(all, d.Series)
	}
	return all, r.notes, nil
}

// An input is one file or query while it is being read.
type input struct {
	*Reader
	name       string
	drafts     []*draft
	byKey      map[string]*draft // nil for a series that --series leaves out
	filters    []*pattern        // that series must match
	clock      clock
	marks      decimals
	secrets    []string // to keep out of messages
	missing    int      // values that were absent
	looseKB    bool     // a name or a flag has KB, MB or GB
	looseCells bool     // KB, MB and GB in cells are as in names, since a program's own log has them so
	phases     []string // labels that may tell phases apart, and not processes
	skipped    string   // the first line of a log that was skipped
}

func (r *Reader) newInput(name string) *input {
	return &input{
		Reader: r, name: name, byKey: map[string]*draft{}, filters: slices.Clone(r.patterns),
		clock: clock{format: r.opts.TimeFormat, zone: r.opts.Zone},
	}
}

func (in *input) read(from io.Reader) error {
	if f, ok := from.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > in.maxBytes {
			return errTooManyBytes(in.maxBytes)
		}
	}
	t, err := openText(from, in.maxBytes)
	if err != nil {
		return err
	}
	if err = in.readText(t); err != nil && !errors.Is(err, ErrTooLarge) && programOf(t.head) == nil && strings.ContainsAny(t.head, "\x00\x01\x02\x03\x04") {
		return errors.New("it is a binary file; export the samples as CSV, in UTF-8 or in UTF-16 with its byte order mark")
	} else if err != nil {
		return err
	}
	return in.finish()
}

// readText finds the format, and reads it.
func (in *input) readText(t *text) error {
	buffered, _ := t.from.Peek(t.from.Buffered())
	switch p := programOf(t.head); {
	case strings.TrimSpace(t.head) == "":
		return errors.New("it is empty")
	case gcLine.Match(buffered):
		in.note("read the live heap, to which --limit applies; with the default GOGC the process needs twice that or more")
		return in.readLog(t, gcParser())
	case p != nil && p.instead == "":
		return in.readLog(t, in.parserFor(p))
	case p != nil && (len(in.patterns) == 0 || p.instead == compareTwo): // --series may pick a column of it as a table
		return fmt.Errorf("it is %s, which is not read; %s", p.name, p.instead)
	case jsonStart.MatchString(t.head) && promJSON.MatchString(t.head):
		return in.readJSON(t, "")
	}
	l, err := findLayout(t.head)
	if in.looseCells = err != nil || l.isLog(t.head, in.fieldParser()); !in.looseCells {
		return in.readTable(t, &l)
	} else if logErr := in.readLog(t, in.fieldParser()); !errors.Is(logErr, errNoSamples) {
		return logErr
	}
	return cmp.Or(err, errUnknown(t.head))
}

// skip notes the first line of a log that should have been a time or a sample.
func (in *input) skip(line string) {
	in.skipped = cmp.Or(in.skipped, line)
	in.note("skipped lines with neither a time nor a sample, such as %s", quote(in.skipped))
}

// note names no directory or server, since notes go on pages that get passed around.
func (in *input) note(format string, args ...any) {
	note := filepath.Base(in.name) + ": " + fmt.Sprintf(format, args...)
	if len(in.notes) < maxNotes && !slices.Contains(in.notes, note) {
		in.notes = append(in.notes, note)
	}
}

// A draft is a series while it is being read.
type draft struct {
	Series
	source  string // the input's name
	metric  string // the column, or the metric's name
	column  bool   // the metric is a column of a table, so it can name the series
	clocked bool   // it has times of day and no dates
	hint    hint
	full    [][]Point // blocks, so that growth copies nothing and wastes little
	last    []Point

	stated         unit // of a cell that has none
	bare, withUnit int  // a line with a small number and no unit, and one with a unit of bytes
	round          int  // of a table without times, in which it was last seen
}

const blockPoints = 2048

// open returns the draft for a metric and its labels, or nil if --series leaves it out.
func (in *input) open(metric string, labels map[string]string, h hint) (*draft, error) {
	key := keyOf(metric, labels)
	if d, ok := in.byKey[key]; ok {
		return d, nil
	}
	if len(key) > maxName {
		return nil, fmt.Errorf("%w: a series has over %d bytes of name and labels", ErrTooLarge, maxName)
	}
	if in.series++; in.series > in.maxSeries {
		return nil, in.errTooManySeries()
	}
	var d *draft
	if in.wants(metric, labels) {
		d = &draft{Series: Series{Labels: labels}, source: in.name, metric: metric, hint: h, stated: h.unit}
		in.drafts = append(in.drafts, d)
	}
	in.byKey[key] = d
	return d, nil
}

func keyOf(metric string, labels map[string]string) string {
	key := fold(metric)
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key += "\x00" + name + "\x00" + fold(labels[name])
	}
	return key
}

func (r *Reader) errTooManySeries() error {
	return fmt.Errorf("%w: more than %d series; export fewer", ErrTooLarge, r.maxSeries)
}

func (in *input) add(d *draft, t, v float64) error {
	if in.points++; in.points > in.maxPoints {
		return fmt.Errorf("%w: more than %d points; choose some with --series, or take a shorter range or a longer step", ErrTooLarge, in.maxPoints)
	}
	if in.points%blockPoints == 0 && in.opts.Progress != nil {
		in.opts.Progress(in.points)
	}
	if len(d.last) == blockPoints {
		d.full, d.last = append(d.full, d.last), make([]Point, 0, blockPoints)
	}
	d.last = append(d.last, Point{t, v})
	return nil
}

// finish turns the input's drafts into series.
func (in *input) finish() (err error) {
	drafts := slices.DeleteFunc(in.drafts, func(d *draft) bool {
		// A row of totals may have a total for its time, too.
		return len(d.last) == 0 || (len(d.last) == 1 && d.full == nil && slices.ContainsFunc(in.phases, func(label string) bool { return isSummary(d.Labels[label]) }))
	})
	if len(in.patterns) == 0 {
		drafts, err = choose(in, drafts, func(d *draft) (string, hint, float64) { return d.hint.name, d.hint, d.last[0].Value })
	}
	if len(drafts) == 0 && len(in.filters) == 0 {
		return cmp.Or(err, errNoSamples)
	}
	if in.clock.unknownZone != "" && in.opts.Zone == nil {
		in.note("took the time zone %s for UTC; --zone names the real one", in.clock.unknownZone)
	}
	if err := in.clock.order.settle(in.opts.TimeFormat, in.note); err != nil {
		return err
	}
	nameBy(drafts, false) // for messages
	repeats := 0
	for _, d := range drafts {
		d.Points, d.full, d.last = slices.Concat(append(d.full, d.last)...), nil, nil
		in.clock.order.apply(d.Points)
		n, err := d.order()
		if err != nil {
			return err
		}
		repeats += n
		if d.clocked = in.clock.kind == timeOfDay; d.clocked {
			in.earliest = min(in.earliest, d.Points[0].Time)
		}
	}
	for _, labels := range slices.AppendSeq([][]string{in.phases}, slices.Chunk(in.phases, 1)) {
		drafts = in.joinPhases(drafts, labels)
	}
	nameWithin(drafts)
	in.identify(drafts)
	if repeats > 0 {
		in.note("skipped %s whose time was already taken, as when clocks go back", plural(repeats, "sample"))
	}
	if in.missing > 0 {
		in.note("skipped %s", plural(in.missing, "missing value"))
	}
	if in.looseKB && !in.opts.SI {
		in.note("KB, MB and GB in a column's name, a log or --unit are read as powers of 1024; --si reads them as powers of 1000")
	}
	in.done = append(in.done, drafts...)
	return nil
}

// clashShare is the share of samples that may contradict another at the same
// time. An hour repeated in autumn stays under it; two series mixed up do not.
const clashShare = 0.2

// order sorts the points and keeps one for each time. It returns how many of
// those dropped had another value.
func (d *draft) order() (clashes int, err error) {
	all, at := len(d.Points), 0.0
	slices.SortFunc(d.Points, byTime)
	d.Points = slices.CompactFunc(d.Points, func(a, b Point) bool {
		if a.Time == b.Time && a.Value != b.Value {
			clashes, at = clashes+1, a.Time
		}
		return a.Time == b.Time
	})
	if float64(clashes) > clashShare*float64(all) {
		return 0, fmt.Errorf("%q has different values at the same time (%d of them, as at %s): "+
			"if it mixes several series, name the column that tells them apart with --by; "+
			"if the times were rounded or some are missing, export them in full or choose another column with --time",
			d.Name, clashes, time.Unix(int64(at), 0).UTC().Format(time.RFC3339))
	}
	return clashes, nil
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// List quotes the first few of some names, for a message.
func List(names []string) string {
	const most = 6
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

// quote makes a piece of input safe and short enough for a message.
func quote(s string) string {
	const most = 80
	if s = strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }), " "); len(s) > most {
		s = strings.ToValidUTF8(s[:most], "") + "..."
	}
	return fmt.Sprintf("%q", s)
}
