package series

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// quarter is the step of every zone's offset, so one holds times of a single date.
const quarter = 15 * 60

// A dateOrder finds whether dates such as 01/02/2026 have the day first, which
// may show only much later. Until then they are read with the month first if possible.
type dateOrder struct {
	dates  map[[2]time.Time]bool // month first, day first
	shifts map[int64]float64     // to the reading with the day first, by quarter of an hour
	last   stamp
	count  int
}

// add notes a time as it was read, and as it is with the day first.
func (o *dateOrder) add(st stamp, t, dayFirst float64) {
	if o.count++; o.count == 1 {
		o.dates, o.shifts = map[[2]time.Time]bool{}, map[int64]float64{}
	}
	if _, seen := o.shifts[int64(t/quarter)]; !seen {
		o.shifts[int64(t/quarter)], o.dates[[2]time.Time{st.mdy, st.dmy}], o.last = math.Round(dayFirst-t), true, st
	}
}

// span is the time that the dates cover under one reading, or +Inf if it is impossible.
func (o *dateOrder) span(reading int) float64 {
	lo, hi := math.Inf(1), math.Inf(-1)
	for date := range o.dates {
		if date[reading].IsZero() {
			return math.Inf(1)
		}
		lo, hi = min(lo, float64(date[reading].Unix())), max(hi, float64(date[reading].Unix()))
	}
	return hi - lo
}

// settle decides the order, once every date has been seen.
func (o *dateOrder) settle(format string, note func(string, ...any)) error {
	if o.count == 0 {
		return nil
	}
	mdy, dmy, dates := o.span(0), o.span(1), len(o.dates)
	// Several samples a day, on days that follow each other, are not one day a month.
	consecutive := o.count > 2*dates && min(mdy, dmy) <= float64(dates)*day && mdy != dmy
	swap := dmy < mdy
	switch {
	case format == dayFirst && !math.IsInf(dmy, 0), format == monthFirst && !math.IsInf(mdy, 0):
		swap = format == dayFirst
	case format == dayFirst || format == monthFirst:
		return fmt.Errorf("some dates are impossible with --time-format %s", format)
	case math.IsInf(mdy, 0) && math.IsInf(dmy, 0):
		return errors.New("some dates have the day first and others the month; export them one way, best as 2026-01-31")
	case math.IsInf(mdy+dmy, 0), dates == 1 && o.last.mdy.Equal(o.last.dmy):
	case o.last.dotted:
		swap = true
	case consecutive && swap:
		note("read dates with the day first; --time-format mdy reads them the other way")
	case consecutive || dates == 1:
		note("read dates with the month first; --time-format dmy reads them the other way")
	default:
		return fmt.Errorf("dates such as %s may have the day or the month first; say which with --time-format dmy or --time-format mdy",
			o.last.mdy.Format("01/02/2006"))
	}
	if !swap {
		o.shifts = nil
	}
	return nil
}

// apply moves the points to the order that was settled.
func (o *dateOrder) apply(points []Point) {
	shift := 0.0
	for i := 0; o.shifts != nil && i < len(points); i++ {
		if s, ok := o.shifts[int64(points[i].Time/quarter)]; ok { // or it is still under the last date
			shift = s
		}
		points[i].Time += shift
	}
}
