// Package human writes amounts, durations and untrusted text for people to read.
package human

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Bytes gives a size in binary units: "25 MiB", "1.5 GiB".
func Bytes(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return number(v)
	}
	units := [...]string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	i := 0
	for ; math.Abs(v) >= 1023.5 && i < len(units)-1; i++ {
		v /= 1024
	}
	return number(v) + " " + units[i]
}

// Amount gives a size as [Bytes] does, or else a count: "412", "0.5".
func Amount(v float64, bytes bool) string {
	if bytes {
		return Bytes(v)
	}
	return number(v)
}

// Separated is [Amount], with the thousands of a count of five digits or more set apart: "12,000".
func Separated(v float64, bytes bool) string {
	s := Amount(v, bytes)
	digits := strings.TrimPrefix(s, "-")
	if len(digits) < 5 || strings.Trim(digits, "0123456789") != "" {
		return s
	}
	sign := len(s) - len(digits)
	for i := len(s) - 3; i > sign; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// number keeps every whole digit, and at least two significant ones.
func number(v float64) string {
	switch size := math.Abs(v); {
	case size == 0:
		return "0"
	case math.IsNaN(v) || math.IsInf(v, 0):
		return "unknown"
	case size >= 10 && size < 1e15:
		return strconv.FormatFloat(v, 'f', 0, 64)
	default:
		return strconv.FormatFloat(v, 'g', 2, 64)
	}
}

// Duration gives a duration in its largest unit, and the next one too while the
// first has a single digit: "850ms", "33m", "5h10m", "61d".
func Duration(d time.Duration) string {
	if d < 0 {
		return "-" + Duration(-max(d, -math.MaxInt64))
	}
	if d == 0 {
		return "0s"
	}
	if d < time.Microsecond {
		return d.String()
	}
	for _, u := range [...]struct {
		size, below time.Duration
		name        string
	}{{time.Microsecond, time.Millisecond, "µs"}, {time.Millisecond, time.Second, "ms"}, {time.Second, time.Minute, "s"}} {
		if n := float64(d) / float64(u.size); math.Round(n) < float64(u.below/u.size) {
			return number(n) + u.name
		}
	}
	const day = 24 * time.Hour
	switch {
	case d.Round(time.Second) < 10*time.Minute:
		return twoUnits(d, time.Minute, "m", time.Second, "s")
	case d.Round(time.Minute) < 10*time.Hour:
		return twoUnits(d, time.Hour, "h", time.Minute, "m")
	case d.Round(time.Hour) < 10*day:
		return twoUnits(d, day, "d", time.Hour, "h")
	default:
		return number(float64(d)/float64(day)) + "d"
	}
}

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) (s string) {
	d = d.Round(small)
	if n := d / large; n > 0 {
		s = strconv.Itoa(int(n)) + largeName
	}
	if n := d % large / small; n > 0 {
		s += strconv.Itoa(int(n)) + smallName
	}
	return s
}

// Seconds is [Duration] for a number of seconds, which may be beyond a Duration's range.
func Seconds(s float64) string {
	if math.IsNaN(s) {
		return number(s)
	}
	const most = float64(math.MaxInt64 / time.Second)
	return Duration(time.Duration(min(max(s, -most), most) * float64(time.Second)))
}

// Text writes control characters, direction overrides, line separators and
// invalid bytes as Go escapes, so that s cannot forge a line or drive a terminal.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if hidden(r) || r == utf8.RuneError && n == 1 {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

func hidden(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
