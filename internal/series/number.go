package series

import (
	"math"
	"strconv"
	"strings"
)

// A number is a cell that holds one, perhaps with a unit.
type number struct {
	value float64
	unit  unit
	// mark is the decimal mark that the cell's spelling implies, or 0.
	mark byte
	// doubtful is set for 1,234 and 1.234. The value takes the mark as decimal,
	// and is a thousand times as much if it is not.
	doubtful bool
}

// isMissing reports whether a tidy cell is one of the ways to write "no value".
func isMissing(s string) bool {
	if s == "" || s[0] == '#' && (strings.HasSuffix(s, "!") || strings.HasSuffix(s, "?")) { // #DIV/0!
		return true
	}
	return len(s) < 10 && among(strings.ToLower(s),
		"- -- – — ? null nil none undefined nan na n/a #n/a <na> <nil> <none> <unknown> inf +inf -inf infinity -infinity ∞") ||
		strings.EqualFold(s, "no data")
}

// parseNumber reads a tidy cell, with either decimal mark and any grouping.
func parseNumber(s string) (n number, ok bool) {
	if v, ok := smallInteger(s); ok {
		return number{value: v}, true
	}
	if used, _, ok := strings.Cut(s, "B / "); ok { // docker stats: 195MiB / 1GiB
		s = s[:len(used)+1]
	}
	end := len(s)
	for end > 0 && !isDigit(s[end-1]) {
		end--
	}
	if end == 0 {
		return n, false
	}
	if n.unit, ok = unitOf(strings.TrimSpace(strings.TrimPrefix(s[end:], "."))); !ok {
		return n, false
	}
	s = s[:end]
	digits, exponent := strings.TrimLeft(s, "+-"), ""
	sign := s[:len(s)-len(digits)]
	points, commas, spaces, last := 0, 0, 0, -1
	for i := 0; i < len(digits); i++ {
		switch c := digits[i]; c {
		case '.':
			points, last = points+1, i
		case ',':
			commas, last = commas+1, i
		case ' ', '\'':
			spaces++
		case 'e', 'E':
			digits, exponent = digits[:i], digits[i:]
		default:
			if !isDigit(c) {
				return n, false
			}
		}
	}

	whole, fraction := digits, ""
	switch {
	case last < 0:
	case points > 1 && commas == 0:
		n.mark = ','
	case commas > 1 && points == 0:
		n.mark = '.'
	default:
		whole, fraction, n.mark = digits[:last], digits[last+1:], digits[last]
		n.doubtful = points+commas+spaces == 1 && exponent == "" &&
			len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
	}
	if commas+spaces > 0 || points > 1 {
		if whole, ok = ungroup(whole, n.mark); !ok {
			return n, false
		}
		s = sign + whole + "." + fraction + exponent
	}
	var err error
	n.value, err = strconv.ParseFloat(s, 64)
	return n, err == nil && math.Abs(n.value) <= maxValue && !strings.Contains(exponent, "_")
}

// smallInteger is the fast path, for the digits that most cells hold.
func smallInteger(s string) (float64, bool) {
	var v int64
	for i := range len(s) {
		if !isDigit(s[i]) {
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

// decimals works out which mark a table uses for decimals.
type decimals struct {
	given        byte // by --decimal
	point, comma bool // cells have shown each to be decimal
	pointIsUsual bool // nothing about the table suggests decimal commas
}

func (d *decimals) learn(n number) {
	if !n.doubtful {
		d.point, d.comma = d.point || n.mark == '.', d.comma || n.mark == ','
	}
}

// value returns what a number means, given a sure one from the same column, or 0.
func (d *decimals) value(n number, neighbour float64) (v float64, ok bool) {
	if !n.doubtful {
		return n.value, true
	}
	near := func(v float64) bool { return v/neighbour > 0.1 && v/neighbour < 10 }
	grouped := math.Round(n.value * 1000)
	var decimal bool
	switch {
	case d.given != 0:
		decimal = n.mark == d.given
	case d.point != d.comma:
		decimal = (n.mark == '.') == d.point
	case n.unit.power == 0 && near(n.value) != near(grouped):
		decimal = near(n.value)
	case n.mark == '.' && d.pointIsUsual:
		decimal = true
	default:
		return 0, false
	}
	if decimal {
		return n.value, true
	}
	return grouped, true
}
