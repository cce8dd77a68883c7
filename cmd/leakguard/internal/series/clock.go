package series

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

// Values of Options.TimeFormat, beside the units.
const (
	dayFirst   = "dmy"
	monthFirst = "mdy"
	excel      = "excel"
)

const (
	day = 24 * 3600

	// A time outside these years is a misreading.
	firstYear, lastYear = 1970, 2200
	lastTime            = (lastYear - firstYear) * 365 * day

	// leastEpoch (1973) parts Unix times from times since some start.
	leastEpoch = 1e8
	// A spreadsheet counts days, and has 1970 at excelEpoch. A number between
	// the other two, 2000 and 2064, may be such a date.
	excelEpoch, leastExcel, mostExcel = 25569, 36526, 60000
)

// secondsIn returns the length of a unit of time, or 0.
func secondsIn(unit string) float64 {
	for _, u := range [...]struct {
		names   string
		seconds float64
	}{
		{"ns", 1e-9}, {"us μs", 1e-6}, {"ms millis milliseconds", 1e-3}, {"s sec secs second seconds", 1},
		{"m min mins minute minutes", 60}, {"h hr hour hours", 3600}, {"d day days", day},
	} {
		if among(unit, u.names) {
			return u.seconds
		}
	}
	return 0
}

// A timeKind is a way of writing times. One input keeps to one.
type timeKind int

const (
	absolute  timeKind = iota + 1 // Unix times, and dates that can be read one way only
	unordered                     // 01/02/2026
	timeOfDay                     // 12:00:00
	serial                        // a spreadsheet's days
	elapsed                       // since some start
)

// A clock reads the times of one input.
//
// Whether 01/02/2026 has the day first may show only much later. So such a time
// is held as the number of its date times dateStride, plus the time of day,
// until settle and resolve have run.
type clock struct {
	format string
	zone   *time.Location
	kind   timeKind
	scale  float64 // seconds in an elapsed time's unit
	last   float64
	count  int

	unknownZone string
	dates       []stamp // the distinct unordered dates, with no time of day
	numbers     map[stamp]int
}

const dateStride = 10 * day

// prepare decides what bare numbers mean, from the column's name and first cells.
func (c *clock) prepare(name string, cells []string, note func(string, ...any)) error {
	lo, hi, whole := math.Inf(1), math.Inf(-1), true
	for _, cell := range cells {
		if n, ok := quantity.ParseNumber(cell); ok {
			lo, hi, whole = min(lo, n.Value), max(hi, n.Value), whole && n.Value == math.Floor(n.Value)
		} else if _, ok := parseStamp(cell); ok {
			return nil
		}
	}
	c.scale = secondsIn(c.format)
	for _, w := range words(name) {
		if c.scale == 0 {
			c.scale = secondsIn(w)
		}
	}
	_, compact := compactStamp(cells[0])
	maybeSerial := lo >= leastExcel && hi <= mostExcel && c.scale == 0
	switch {
	case c.format == excel || maybeSerial && !whole && hi-lo < float64(len(cells)-1)/2:
		c.kind = serial
	case secondsIn(c.format) > 0:
		c.kind = elapsed
	case compact || hi >= leastEpoch && (lo >= leastEpoch || c.scale == 0):
	case maybeSerial:
		return fmt.Errorf("the time %s may be a spreadsheet's date or a number of seconds; say which with --time-format excel or --time-format s", quote(cells[0]))
	case c.scale == 0:
		note("took %s for seconds since the start; --time-format gives another unit", quote(name))
		c.kind, c.scale = elapsed, 1
	default:
		c.kind = elapsed
	}
	return nil
}

// compactStamp reads 20260102, 202601021504 and 20260102150405. As Unix times
// they would be in the 1970s, or centuries away.
func compactStamp(s string) (stamp, bool) {
	if len(s) == 15 && s[8] == 'T' || len(s) == 16 && s[8] == 'T' && s[15] == 'Z' {
		s = s[:8] + s[9:15]
	}
	if !strings.HasPrefix(s, "20") || len(s) != 8 && len(s) != 12 && len(s) != 14 {
		return stamp{}, false
	}
	s = (s + "000000")[:14]
	return parseStamp(s[:4] + "-" + s[4:6] + "-" + s[6:8] + " " + s[8:10] + ":" + s[10:12] + ":" + s[12:])
}

func anyStamp(s string) (stamp, bool) {
	if st, ok := compactStamp(s); ok {
		return st, true
	}
	return parseStamp(s)
}

// unixSeconds reads a Unix time in whichever of s, ms, µs and ns makes it recent.
func unixSeconds(v float64) (float64, bool) {
	for _, scale := range [...]float64{1, 1e3, 1e6, 1e9} {
		if t := v / scale; t < lastTime {
			return t, t >= leastEpoch
		}
	}
	return 0, false
}

var errNotATime = errors.New("is not a time")

// parse reads a tidy cell. Its error completes a sentence about that cell.
func (c *clock) parse(s string) (float64, error) {
	c.count++
	if c.kind == serial || c.kind == elapsed {
		return c.parseOffset(s)
	}
	st, ok := compactStamp(s)
	if !ok {
		if n, isNumber := quantity.ParseNumber(s); isNumber {
			if t, ok := unixSeconds(n.Value); ok && n.Unit == (unit{}) {
				return t, c.keepTo(absolute)
			}
		}
		if st, ok = parseStamp(s); !ok {
			return 0, errNotATime
		}
	}
	if st.zoneName != "" {
		c.unknownZone = st.zoneName
	}
	switch {
	case !st.hasDate:
		// With no date, a time is on the day that puts it nearest the one before.
		if c.kind == 0 {
			c.last = day + st.seconds
		}
		c.last = st.seconds + day*math.Round((c.last-st.seconds)/day)
		return c.last, c.keepTo(timeOfDay)
	case st.unordered:
		seconds := st.seconds
		st.seconds = 0
		return float64(c.number(st))*dateStride + seconds, c.keepTo(unordered)
	}
	return c.unix(st), c.keepTo(absolute)
}

func (c *clock) parseOffset(s string) (float64, error) {
	n, ok := quantity.ParseNumber(s)
	t := n.Value * c.scale
	if c.kind == serial {
		// A spreadsheet rounds the fraction of the day.
		t = c.unix(stamp{year: firstYear, month: 1, day: 1, seconds: math.Round(min(n.Value-excelEpoch, lastTime) * day)})
	}
	if !ok || n.Unit != (unit{}) || math.Abs(t) >= lastTime {
		return 0, errNotATime
	}
	return t, nil
}

func (c *clock) keepTo(kind timeKind) error {
	if c.kind != kind && c.kind != 0 {
		return errors.New("is not written like the times before it")
	}
	c.kind = kind
	return nil
}

func (c *clock) number(date stamp) int {
	if n := len(c.dates) - 1; n >= 0 && c.dates[n] == date {
		return n
	}
	n, ok := c.numbers[date]
	if !ok {
		if c.numbers == nil {
			c.numbers = map[stamp]int{}
		}
		date.zoneName = strings.Clone(date.zoneName)
		n, c.dates = len(c.dates), append(c.dates, date)
		c.numbers[date] = n
	}
	return n
}

func (c *clock) unix(st stamp) float64 {
	wall := float64(time.Date(st.year, time.Month(st.month), st.day, 0, 0, 0, 0, time.UTC).Unix()) + st.seconds
	if st.zoned || c.zone == nil {
		return wall - float64(st.offset)
	}
	u := time.Unix(int64(wall), 0).UTC()
	local := time.Date(u.Year(), u.Month(), u.Day(), u.Hour(), u.Minute(), u.Second(), 0, c.zone)
	return wall + float64(local.Unix()-u.Unix())
}

func (st stamp) swapped() stamp {
	st.month, st.day = st.day, st.month
	return st
}

// settle decides the order of day and month, once every date has been seen.
func (c *clock) settle(note func(string, ...any)) error {
	if c.unknownZone != "" && c.zone == nil {
		note("took the time zone %s for UTC; --zone names the real one", c.unknownZone)
	}
	if c.kind != unordered {
		return nil
	}
	mdy, dmy := c.span(func(st stamp) stamp { return st }), c.span(stamp.swapped)
	first, last := c.dates[0], c.dates[len(c.dates)-1]
	// Several samples a day, on days that follow each other, are not one day a month.
	consecutive := c.count > 2*len(c.dates) && min(mdy, dmy) <= float64(len(c.dates))*day && mdy != dmy
	swap := dmy < mdy
	switch {
	case c.format == dayFirst && !math.IsInf(dmy, 0), c.format == monthFirst && !math.IsInf(mdy, 0):
		swap = c.format == dayFirst
	case c.format == dayFirst || c.format == monthFirst:
		return fmt.Errorf("some dates are impossible with --time-format %s", c.format)
	case math.IsInf(mdy, 0) && math.IsInf(dmy, 0):
		return errors.New("some dates have the day first and others the month; export them one way, best as 2026-01-31")
	case math.IsInf(mdy, 0) || math.IsInf(dmy, 0), len(c.dates) == 1 && first.day == first.month:
	case first.dotted:
		swap = true
	case consecutive || len(c.dates) == 1:
		order, other := "month", dayFirst
		if swap {
			order, other = "day", monthFirst
		}
		note("read dates with the %s first; --time-format %s reads them the other way", order, other)
	default:
		return fmt.Errorf("dates such as %02d/%02d/%d may have the day or the month first; say which with --time-format dmy or --time-format mdy",
			last.month, last.day, last.year)
	}
	for i := 0; swap && i < len(c.dates); i++ {
		c.dates[i] = c.dates[i].swapped()
	}
	return nil
}

// span is the time that the dates cover under one reading, or +Inf if it is impossible.
func (c *clock) span(reading func(stamp) stamp) float64 {
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, date := range c.dates {
		if date = reading(date); !validDate(date.year, date.month, date.day) {
			return math.Inf(1)
		}
		lo, hi = min(lo, c.unix(date)), max(hi, c.unix(date))
	}
	return hi - lo
}

// resolve replaces the times that parse had to leave open.
func (c *clock) resolve(points []Point) {
	for i := 0; c.kind == unordered && i < len(points); i++ {
		n := int(points[i].Time / dateStride)
		st := c.dates[n]
		st.seconds = points[i].Time - float64(n)*dateStride
		points[i].Time = c.unix(st)
	}
}
