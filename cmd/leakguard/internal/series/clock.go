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
	scale  float64 // seconds in an elapsed time's unit
	last   float64
	stamps stampParser
	order  dateOrder

	unknownZone string
}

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
	c.scale = secondsIn[c.format]
	for _, w := range words(name) {
		c.scale = cmp.Or(c.scale, secondsIn[w])
	}
	compact := expandCompact(cells[0]) != cells[0]
	maybeSerial := lo >= leastExcel && hi <= mostExcel && c.scale == 0
	switch {
	case c.format == excel, maybeSerial && !whole && hi-lo < float64(len(cells)-1)/2:
		c.kind = serial
	case secondsIn[c.format] > 0:
		c.kind = elapsed
	case compact, hi >= leastEpoch && (lo >= leastEpoch || c.scale == 0):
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
	if c.kind == serial || c.kind == elapsed {
		return c.parseOffset(s)
	}
	if s = expandCompact(s); !strings.Contains(s, ":") {
		if n, ok := quantity.ParseNumber(s); ok {
			if t, ok := unixSeconds(n.Value); ok && n.Unit == (unit{}) {
				return t, c.keepTo(absolute)
			}
		}
	}
	st, ok := c.stamps.parse(s)
	if !ok {
		return 0, errNotATime
	}
	if st.zone == nil && st.zoneName != "" {
		c.unknownZone = st.zoneName
	}
	if !st.hasDate() {
		// With no date, a time is on the day that puts it nearest the one before.
		seconds := st.clock.Seconds()
		if c.kind == 0 {
			c.last = day + seconds
		}
		c.last = seconds + day*math.Round((c.last-seconds)/day)
		return c.last, c.keepTo(timeOfDay)
	}
	t := c.unix(st.date().Add(st.clock), st.zone)
	if st.unordered {
		c.order.add(st, t, c.unix(st.dmy.Add(st.clock), st.zone))
		return t, c.keepTo(unordered)
	}
	return t, c.keepTo(absolute)
}

func (c *clock) parseOffset(s string) (float64, error) {
	n, ok := quantity.ParseNumber(s)
	t := n.Value * c.scale
	if c.kind == serial {
		// A spreadsheet rounds the fraction of the day.
		t = c.unix(time.Unix(int64(math.Round(min(n.Value-excelEpoch, lastTime)*day)), 0).UTC(), nil)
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

// unix places a wall clock's reading, given in UTC, in its own zone or else in that of --zone.
func (c *clock) unix(t time.Time, zone *time.Location) float64 {
	if zone = cmp.Or(zone, c.zone); zone != nil {
		year, month, date := t.Date()
		hour, minute, second := t.Clock()
		t = time.Date(year, month, date, hour, minute, second, t.Nanosecond(), zone)
	}
	return float64(t.Unix()) + float64(t.Nanosecond())/1e9
}
