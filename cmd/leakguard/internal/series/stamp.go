package series

import "strings"

// A stamp is a date, a time of day or both, as written.
type stamp struct {
	year, month, day int
	// unordered is set for 01/02/2026, whose month and day may be the other way round.
	unordered bool
	dotted    bool // 01.02.2026, which by custom has the day first
	hasDate   bool
	hasClock  bool
	seconds   float64 // since midnight
	zoned     bool
	offset    int    // seconds east of UTC
	zoneName  string // an abbreviation whose offset is not known
}

// A stampScanner takes a tidy cell apart, in whatever order its parts come.
type stampScanner struct {
	stamp
	rest    string
	numbers [3]int // the date's, in order
	widths  [3]int
	count   int
}

// parseStamp reads RFC 3339 and the spellings of spreadsheets, date(1) and Go.
func parseStamp(s string) (stamp, bool) {
	s, _, _ = strings.Cut(s, " m=") // the monotonic reading in Go's Time.String
	sc := stampScanner{rest: s}
	for sc.rest != "" {
		var ok bool
		switch c := sc.rest[0]; {
		case isDigit(c):
			ok = sc.number()
		case isLetter(c):
			ok = sc.word()
		case (c == '+' || c == '-') && sc.hasClock && len(sc.rest) > 1 && isDigit(sc.rest[1]):
			ok = sc.zoneOffset()
		default:
			ok = strings.IndexByte(" -/.,_()[]", c) >= 0
			sc.dotted = sc.dotted || c == '.'
			sc.rest = sc.rest[1:]
		}
		if !ok {
			return stamp{}, false
		}
	}
	ok := sc.date()
	return sc.stamp, ok
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c >= 0x80 }

func (sc *stampScanner) digits() (v, width int) {
	for ; width < len(sc.rest) && width < 9 && isDigit(sc.rest[width]); width++ {
		v = v*10 + int(sc.rest[width]-'0')
	}
	sc.rest = sc.rest[width:]
	return v, width
}

// skip passes c if a digit follows it.
func (sc *stampScanner) skip(c byte) bool {
	ok := len(sc.rest) > 1 && sc.rest[0] == c && isDigit(sc.rest[1])
	if ok {
		sc.rest = sc.rest[1:]
	}
	return ok
}

func (sc *stampScanner) number() bool {
	v, width := sc.digits()
	if width <= 2 && sc.skip(':') {
		return sc.clock(v)
	}
	if sc.count == len(sc.numbers) || width > 4 || width == 3 {
		return false
	}
	sc.numbers[sc.count], sc.widths[sc.count] = v, width
	sc.count++
	return true
}

func (sc *stampScanner) clock(hour int) bool {
	minute, width := sc.digits()
	ok := !sc.hasClock && width == 2 && hour <= 24 && minute < 60
	sc.hasClock, sc.seconds = true, float64(3600*hour+60*minute)
	if !sc.skip(':') {
		return ok
	}
	second, width := sc.digits()
	sc.seconds += float64(second)
	// A comma is decimal only in 12:00:00,123, or it would join the next cell of a CSV.
	milliseconds := len(sc.rest) == 4 || len(sc.rest) > 4 && !isDigit(sc.rest[4]) && isDigit(sc.rest[3])
	if sc.skip('.') || milliseconds && sc.skip(',') {
		fraction, places := sc.digits()
		scale := 1.0
		for range places {
			scale *= 10
		}
		sc.seconds += float64(fraction) / scale
	}
	return ok && width == 2 && second <= 60
}

func (sc *stampScanner) zoneOffset() bool {
	sign := 1
	if sc.rest[0] == '-' {
		sign = -1
	}
	sc.rest = sc.rest[1:]
	hours, width := sc.digits()
	minutes := 0
	if width > 2 {
		hours, minutes = hours/100, hours%100
	} else if sc.skip(':') {
		minutes, _ = sc.digits()
	}
	sc.zoned, sc.offset = true, sign*(3600*hours+60*minutes)
	return hours <= 14 && minutes < 60
}

func (sc *stampScanner) word() bool {
	n := 0
	for n < len(sc.rest) && isLetter(sc.rest[n]) {
		n++
	}
	word := sc.rest[:n]
	sc.rest = sc.rest[n:]
	switch word {
	case "T", "t", "at", "st", "nd", "rd", "th":
		return sc.count > 0
	case "Z", "z", "UTC", "GMT":
		sc.zoned = true
		return true
	case "AM", "am", "PM", "pm":
		const noon = 12 * 3600
		ok := sc.hasClock && sc.seconds < noon+3600
		if sc.seconds >= noon {
			sc.seconds -= noon
		}
		if word[0]|0x20 == 'p' {
			sc.seconds += noon
		}
		return ok
	}
	lower := strings.ToLower(word)
	if month := monthOf(lower); month > 0 && sc.month == 0 {
		sc.month = month
		return true
	}
	if among(lower, "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday mo di mi do fr sa so") {
		return true
	}
	if !sc.hasClock || n < 3 || n > 5 || word != strings.ToUpper(word) {
		return false
	}
	if hours, known := zoneHours(word); !sc.zoned && known {
		sc.zoned, sc.offset = true, 3600*hours
	} else if !sc.zoned {
		sc.zoneName = word
	}
	return true
}

func monthOf(word string) int {
	for i, names := range [...]string{
		"jan january januar", "feb february februar", "mar march mär märz mrz", "apr april", "may mai", "jun june juni",
		"jul july juli", "aug august", "sep sept september", "oct october okt oktober", "nov november", "dec december dez dezember",
	} {
		if names[0] == word[0] && among(word, names) {
			return i + 1
		}
	}
	return 0
}

// zoneHours knows the common abbreviations that have one meaning, unlike CST and IST.
func zoneHours(name string) (hours int, known bool) {
	for _, z := range [...]struct {
		names string
		hours int
	}{
		{"PST", -8}, {"PDT MST", -7}, {"MDT", -6}, {"EST CDT", -5}, {"EDT", -4}, {"WET", 0}, {"CET WEST BST", 1},
		{"CEST EET", 2}, {"EEST MSK", 3}, {"HKT SGT", 8}, {"JST KST", 9}, {"AEST", 10}, {"AEDT", 11}, {"NZST", 12}, {"NZDT", 13},
	} {
		if among(name, z.names) {
			return z.hours, true
		}
	}
	return 0, false
}

// date gives the numbers their meaning.
func (sc *stampScanner) date() bool {
	n := sc.numbers
	switch yearFirst := sc.widths[0] == 4; {
	case sc.count == 0 && sc.month == 0:
		return sc.hasClock
	case sc.count == 2 && sc.month > 0 && yearFirst:
		sc.year, sc.day = n[0], n[1]
	case sc.count == 2 && sc.month > 0:
		sc.day, sc.year = n[0], n[1]
	case sc.count != 3 || sc.month > 0:
		return false
	case yearFirst:
		sc.year, sc.month, sc.day = n[0], n[1], n[2]
	case sc.widths[2] == 1 || sc.widths[2] == 2 && sc.dotted && !sc.hasClock:
		return false // a version, such as 1.2.3
	default:
		sc.month, sc.day, sc.year, sc.unordered = n[0], n[1], n[2], true
	}
	if max(sc.widths[0], sc.widths[1], sc.widths[2]) < 4 {
		sc.year += 2000
	}
	sc.hasDate = true
	return sc.year >= firstYear && sc.year < lastYear &&
		(validDate(sc.year, sc.month, sc.day) || sc.unordered && validDate(sc.year, sc.day, sc.month))
}

func validDate(year, month, day int) bool {
	if month < 1 || month > 12 {
		return false
	}
	days := [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
	if month == 2 && year%4 == 0 && year != 2100 {
		days++
	}
	return day >= 1 && day <= days
}
