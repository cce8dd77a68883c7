package series

import (
	"math"
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

type (
	unit   = quantity.Unit
	number = quantity.Number
)

// scale is what a unit in a name or a flag multiplies by.
func (in *input) scale(u unit) float64 {
	in.looseKB = in.looseKB || u.Loose
	return u.Scale(in.opts.SI)
}

// isMissing reports whether a tidy cell is one of the ways to write "no value".
func isMissing(s string) bool {
	if s == "" || (s[0] == '#' && (strings.HasSuffix(s, "!") || strings.HasSuffix(s, "?"))) { // #DIV/0!
		return true
	}
	return strings.EqualFold(s, "no data") || (len(s) < 10 && among(strings.ToLower(s),
		"- -- – — ? null nil none undefined nan na n/a #n/a <na> <nil> <none> <unknown> inf +inf -inf infinity -infinity ∞"))
}

// decimals works out which mark a table uses for decimals.
type decimals struct {
	given        byte // by --decimal
	point, comma bool // cells have shown each to be decimal
	pointIsUsual bool // nothing about the table suggests decimal commas
}

func (d *decimals) learn(n number) {
	if !n.Doubtful {
		d.point, d.comma = d.point || n.Mark == '.', d.comma || n.Mark == ','
	}
}

// value returns what a number means, given a sure one from the same column, or 0.
// If that stays open, it takes the mark for decimal.
func (d *decimals) value(n number, neighbour float64) (v float64, sure bool) {
	near := func(v float64) bool { return v/neighbour > 0.1 && v/neighbour < 10 }
	grouped, decimal := math.Round(n.Value*1000), true
	switch {
	case !n.Doubtful:
	case d.given != 0:
		decimal = n.Mark == d.given
	case d.point != d.comma:
		decimal = (n.Mark == '.') == d.point
	case n.Unit.Power == 0 && near(n.Value) != near(grouped):
		decimal = near(n.Value)
	default:
		return n.Value, n.Mark == '.' && d.pointIsUsual
	}
	if decimal {
		return n.Value, true
	}
	return grouped, true
}
