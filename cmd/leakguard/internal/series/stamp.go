package series

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A stamp is a date, a time of day or both, as written.
type stamp struct {
	// The date with the month first and with the day first, or zero where that is
	// impossible. They differ only if it is unordered, as 01/02/2026 is.
	mdy, dmy  time.Time
	unordered bool
	dotted    bool // 01.02.2026, which by custom has the day first

	hasClock bool
	clock    time.Duration  // since midnight
	half     string         // AM or PM on a 12-hour clock
	zone     *time.Location // or nil
	zoneName string
}

func (st stamp) date() time.Time { return cmp.Or(st.mdy, st.dmy) }
func (st stamp) hasDate() bool   { return !st.date().IsZero() }
func (st stamp) clockOnly() bool { return st.hasClock && !st.hasDate() }

var (
	// afterClock matches AM or PM, UTC, an offset's hours and minutes, a zone's name, and the rest.
	afterClock = regexp.MustCompile(`(?s)^ ?(?i:([ap]m)\b)? ?((?i:z\b)|UTC|GMT)? ?(?:([+-]\d\d?):?(\d\d)?\b)? ?((?:[A-Z]{2,4}T|UTC|MSK|WIB|WITA)\b)?(?:[(\[].*[)\]])?(.*)`)
	dateField  = regexp.MustCompile(`\d+|[^\d /.,_()\[\]-]+`)

	dateLayouts = []string{
		"2006 1 2", "2 Jan 2006", "Jan 2 2006", "2006 Jan 2", "2 Jan 06", "Jan 2 06",
		"2 January 2006", "January 2 2006", "2006 January 2", "2 January 06",
	}
	// compactLayouts are indexed by their length.
	compactLayouts = [...]string{8: "20060102", 12: "200601021504", 14: "20060102150405", 15: "20060102T150405", 16: "20060102T150405Z"}
	otherMonths    = map[string]string{
		"januar": "jan", "februar": "feb", "mär": "mar", "mr": "mar", "märz": "mar", "mrz": "mar", "mai": "may",
		"juni": "jun", "juli": "jul", "sept": "sep", "okt": "oct", "oktober": "oct", "dez": "dec", "dezember": "dec",
	}
	// zoneHours has the common abbreviations with one meaning, unlike CST and IST.
	zoneHours = map[string]int{
		"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5, "CDT": -5, "EDT": -4, "WET": 0, "CET": 1, "WEST": 1, "BST": 1, "CEST": 2,
		"EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	}
)

// dateFillers are the words of a date that add nothing to it.
const dateFillers = "t at @ st nd rd th mon tue wed thu fri sat sun mo di mi do fr sa so " +
	"monday tuesday wednesday thursday friday saturday sunday"

// A stampParser hands a time to [time.Parse] in two parts, the time of day and
// the rest, so that a few layouts cover every order. The rest is parsed only
// when it changes.
type stampParser struct {
	before, after string
	rest          stamp
	bad           bool
}

// stampOf reads RFC 3339 and the spellings of spreadsheets, date(1) and Go. It is zero for anything else.
func stampOf(s string) stamp {
	if st, ok := new(stampParser).parse(s); ok {
		return st
	}
	return stamp{}
}

func (p *stampParser) parse(s string) (stamp, bool) {
	const longest = 100
	if len(s) > longest {
		return stamp{}, false
	}
	s, _, _ = strings.Cut(expandCompact(s), " m=") // the monotonic reading in Go's Time.String
	before, clock, after := s, "", ""
	if colon := strings.IndexByte(s, ':'); colon >= 0 {
		before, after = strings.TrimRight(s[:colon], "0123456789"), strings.TrimLeft(s[colon:], "0123456789:.,")
		clock = strings.TrimRight(s[len(before):len(s)-len(after)], ".,")
	}
	if before != p.before || after != p.after {
		rest, ok := parseDateAndZone(before, after, p.rest.date())
		*p = stampParser{before, after, rest, !ok}
	}
	st := p.rest
	if clock == "" {
		isVersion := st.dotted && len(s)-strings.LastIndex(s, ".") <= len(".06") // 1.2.30
		return st, !p.bad && st.hasDate() && !isVersion
	}
	layout := time.TimeOnly
	if len(clock) <= len("15:04") {
		layout = "15:04"
	}
	if st.half != "" {
		layout = "3" + layout[2:] + "PM"
	}
	t, err := time.Parse(layout, clock+st.half)
	st.hasClock, st.clock = true, t.Sub(t.Truncate(24*time.Hour))
	return st, err == nil && !p.bad
}

// expandCompact spells out 20260102, 202601021504 and 20260102T150405Z. As Unix
// times they would be in the 1970s, or centuries away.
func expandCompact(s string) string {
	if len(s) < len(compactLayouts) && strings.HasPrefix(s, "20") {
		if t, err := time.Parse(compactLayouts[len(s)], s); err == nil {
			return t.Format(time.DateTime) + s[min(len(s), 15):] // with any Z
		}
	}
	return s
}

// parseDateAndZone reads what stands before and after the time of day. A date without a year, as syslog
// and klog write it, is the one nearest to the date before, or else is in the past twelve months.
func parseDateAndZone(before, after string, near time.Time) (st stamp, ok bool) {
	m := afterClock.FindStringSubmatch(after)
	st.half, st.zoneName = strings.ToUpper(m[1]), m[5]
	offset, _ := time.ParseDuration(m[3] + "h0" + m[4] + "m") // zero if there is none
	if m[2] != "" || m[3] != "" {
		st.zone = time.FixedZone("", int(offset.Seconds()))
	} else if hours, known := zoneHours[st.zoneName]; known {
		st.zone = time.FixedZone("", 3600*hours)
	}

	var fields []string
	for _, f := range dateField.FindAllString(strings.ToLower(before+" "+m[6]), -1) {
		if !among(f, dateFillers) {
			fields = append(fields, cmp.Or(otherMonths[f], f))
		}
	}
	date := strings.Join(fields, " ")
	if len(fields) == 2 && strings.HasSuffix(before, " ") && m[6] == "" {
		from := cmp.Or(near, time.Now().AddDate(0, -6, 1)).AddDate(0, -6, 0)
		for year := from.Year(); year <= from.Year()+1 && st.mdy.Before(from); year++ {
			st.mdy = parseDate(fmt.Sprint(date, " ", year), "Jan 2 2006", "2 Jan 2006", "i 0102 2006", "w 0102 2006", "e 0102 2006")
		}
		st.dmy = st.mdy
		return st, st.hasDate()
	} else if len(fields) != 3 {
		return st, len(fields) == 0
	}
	st.mdy = parseDate(date, dateLayouts...)
	if st.dmy = st.mdy; !st.hasDate() {
		st.mdy, st.dmy = parseDate(date, "1 2 2006", "1 2 06"), parseDate(date, "2 1 2006", "2 1 06")
		st.unordered, st.dotted = true, strings.Contains(before, ".")
	}
	return st, st.hasDate() && offset.Abs() <= 14*time.Hour
}

func parseDate(s string, layouts ...string) time.Time {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, s); err == nil && t.Year() >= firstYear && t.Year() < lastYear {
			return t
		}
	}
	return time.Time{}
}
