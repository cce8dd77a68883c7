package series

import (
	"cmp"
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

// secondsIn gives the length of each unit of time.
var secondsIn = map[string]float64{
	"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "millis": 1e-3, "milliseconds": 1e-3,
	"s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1, "m": 60, "min": 60, "mins": 60, "minute": 60, "minutes": 60,
	"h": 3600, "hr": 3600, "hour": 3600, "hours": 3600, "d": day, "day": day, "days": day,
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
type clock struct {
	format string
	zone   *time.Location
	kind   timeKind
	scale  float64   // seconds in an elapsed time's unit
	marks  *decimals // of an elapsed time such as 1,020
	stamps stampParser
	order  dateOrder

	lastCell    string
	last        float64
	unknownZone string
}

// prepare decides what bare numbers mean, from a column's name and first cells.
func (c *clock) prepare(times *column, marks *decimals, note func(string, ...any)) error {
	c.scale, c.marks = secondsIn[c.format], marks
	for _, w := range words(times.hint.name) {
		c.scale = cmp.Or(c.scale, secondsIn[w])
	}
	maybeSerial := times.low >= leastExcel && times.high <= mostExcel && c.scale == 0
	// As seconds, these would be several samples a second.
	dense := times.high-times.low < float64(times.distinct-1)/2
	switch {
	case times.stamps > 0:
	case c.format == excel, maybeSerial && dense:
		c.kind = serial
	case secondsIn[c.format] > 0:
		c.kind = elapsed
	case expandCompact(times.first) != times.first, times.high >= leastEpoch && (times.low >= leastEpoch || c.scale == 0):
	case maybeSerial:
		return fmt.Errorf("the time %s may be a spreadsheet's date or a number of seconds; say which with --time-format excel or --time-format s", quote(times.first))
	case c.scale == 0:
		note("took %s for seconds since the start; --time-format gives another unit", quote(times.title()))
		c.kind, c.scale = elapsed, 1
	default:
		c.kind = elapsed
	}
	return nil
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

// parse reads a tidy cell. Its error completes a sentence about that cell.
func (c *clock) parse(cell string) (float64, error) {
	if cell == c.lastCell && cell != "" { // as in a long table
		return c.last, nil
	}
	t, kind, ok := c.read(cell)
	if !ok {
		return 0, errors.New("is not a time")
	} else if kind != cmp.Or(c.kind, kind) {
		return 0, errors.New("is not written like the times before it")
	}
	c.lastCell, c.last, c.kind = cell, t, kind
	return t, nil
}

func (c *clock) read(cell string) (t float64, kind timeKind, ok bool) {
	n, isNumber := number{}, false
	if !strings.Contains(cell, ":") { // or it is none, and parsing is slow
		n, isNumber = quantity.ParseNumber(cell)
	}
	switch isNumber = isNumber && n.Unit == (unit{}); {
	case c.kind == elapsed:
		n.Value, _ = c.marks.value(n, c.last/c.scale)
		return n.Value * c.scale, elapsed, isNumber && math.Abs(n.Value*c.scale) < lastTime
	case c.kind == serial:
		t = math.Round((n.Value - excelEpoch) * day) // a spreadsheet rounds the fraction of the day
		return c.unix(time.Unix(int64(t), 0).UTC(), nil), serial, isNumber && math.Abs(t) < lastTime
	case isNumber && expandCompact(cell) == cell:
		t, ok = unixSeconds(n.Value)
		return t, absolute, ok
	}
	st, ok := c.stamps.parse(cell)
	if ok && st.zone == nil && st.zoneName != "" {
		c.unknownZone = st.zoneName
	}
	switch t = c.unix(st.date().Add(st.clock), st.zone); {
	case !st.hasDate(): // on the day that puts it nearest the time before
		t = day + st.clock.Seconds()
		return t + day*math.Round((cmp.Or(c.last, t)-t)/day), timeOfDay, ok
	case ok && st.unordered:
		c.order.add(st, t, c.unix(st.dmy.Add(st.clock), st.zone))
		return t, unordered, true
	}
	return t, absolute, ok
}

// unix places a wall clock's reading, given in UTC, in its own zone or else in that of --zone.
func (c *clock) unix(t time.Time, zone *time.Location) float64 {
	if zone = cmp.Or(zone, c.zone); zone != nil {
		year, month, date := t.Date()
		hour, minute, second := t.Clock()
		t = time.Date(year, month, date, hour, minute, second, t.Nanosecond(), zone)
	}
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9
}
