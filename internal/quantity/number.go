package quantity

import (
	"math"
	"strconv"
	"strings"
)

// MaxValue is beyond any measurement, and safe to square.
const MaxValue = 1e30

// A Number is a parsed number, perhaps with a unit.
type Number struct {
	Value float64
	Unit  Unit
	// Mark is the decimal mark that the cell's spelling implies, or 0.
	Mark byte
	// Doubtful is set for 1,234 and 1.234. The value takes the mark as decimal,
	// and is a thousand times as much if it is not.
	Doubtful bool
}

// ParseNumber reads a tidy cell, with either decimal mark and any grouping.
func ParseNumber(s string) (n Number, ok bool) {
	if v, ok := parseDigits(s); ok {
		return Number{Value: v}, true
	}
	if used, _, ok := strings.Cut(s, "B / "); ok { // docker stats: 195MiB / 1GiB
		s = s[:len(used)+1]
	}
	end := len(strings.TrimRightFunc(s, notDigit))
	if n.Unit, ok = ParseUnit(strings.TrimSpace(strings.TrimPrefix(s[end:], "."))); !ok || end == 0 {
		return Number{}, false
	}
	s = s[:end]
	digits := strings.TrimLeft(s, "+-")
	sign, exponent := s[:len(s)-len(digits)], strings.TrimLeft(digits, "0123456789.,' ")
	if digits = digits[:len(digits)-len(exponent)]; exponent != "" && exponent[0] != 'e' && exponent[0] != 'E' {
		return n, false
	}
	points, commas, spaces := strings.Count(digits, "."), strings.Count(digits, ","), strings.Count(digits, " ")+strings.Count(digits, "'")
	last := strings.LastIndexAny(digits, ".,")

	whole, fraction := digits, ""
	switch {
	case last < 0:
	case points > 1 && commas == 0:
		n.Mark = ','
	case commas > 1 && points == 0:
		n.Mark = '.'
	default:
		whole, fraction, n.Mark = digits[:last], digits[last+1:], digits[last]
		n.Doubtful = points+commas+spaces == 1 && exponent == "" &&
			len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
	}
	if commas+spaces > 0 || points > 1 {
		if whole, ok = ungroup(whole, n.Mark); !ok {
			return n, false
		}
		s = sign + whole + "." + fraction + exponent
	}
	var err error
	n.Value, err = strconv.ParseFloat(s, 64)
	return n, err == nil && math.Abs(n.Value) <= MaxValue && !strings.Contains(exponent, "_")
}

// parseDigits reads a number that is only digits, as most cells are, faster than strconv does.
func parseDigits(s string) (float64, bool) {
	var v int64
	for i := range len(s) {
		if notDigit(rune(s[i])) {
			return 0, false
		}
		v = v*10 + int64(s[i]-'0')
	}
	return float64(v), len(s) > 0 && len(s) <= 18
}

// ungroup removes the separators from 1,234,567 or 12,34,567.
func ungroup(s string, mark byte) (string, bool) {
	i := strings.IndexAny(s, ".,' ")
	if i < 0 {
		return s, true
	}
	groups := strings.Split(s, s[i:i+1])
	ok := s[i] != mark && i >= 1 && i <= 3 && len(groups[len(groups)-1]) == 3
	for _, g := range groups[1:] {
		ok = ok && (len(g) == 3 || len(g) == 2 && s[i] == ',')
	}
	return strings.Join(groups, ""), ok
}

func notDigit(r rune) bool { return r < '0' || r > '9' }
