package quantity

import (
	"math"
	"slices"
	"strings"
)

// A Unit is what follows a number or a column's name. The zero unit is none.
type Unit struct {
	Power   int // of 1000 or 1024
	Binary  bool
	Loose   bool // KB, MB, GB: which of the two is up to the writer
	Bytes   bool
	Other   bool // neither bytes nor a count: %, cores, seconds
	Percent bool
}

// ParseUnit reads a unit, such as MiB.
func ParseUnit(s string) (u Unit, ok bool) {
	const prefixes = "kmgtp"
	switch s {
	case "":
		return Unit{}, true
	case "k", "K", "M", "G", "T", "P": // as in a Kubernetes quantity
		return Unit{Power: 1 + strings.Index(prefixes, strings.ToLower(s))}, true
	case "Mil": // Grafana's "short"
		return Unit{Power: 2}, true
	case "Bil":
		return Unit{Power: 3}, true
	}
	s = strings.ToLower(s)
	if i := strings.IndexByte(prefixes, s[0]); i >= 0 {
		switch strings.TrimSuffix(s[1:], "s") {
		case "i", "ib", "io", "ibyte", "ibibyte", "ebibyte":
			return Unit{Power: i + 1, Binary: true, Bytes: true}, true
		case "b", "o", "byte", "ilobyte", "egabyte", "igabyte", "erabyte":
			return Unit{Power: i + 1, Loose: true, Bytes: true}, true
		}
	}
	switch {
	case slices.Contains([]string{"b", "byte", "bytes", "octets"}, s):
		return Unit{Bytes: true}, true
	case s == "count":
		return Unit{}, true
	case slices.Contains(strings.Fields("% m cores ops s ms us μs ns sec seconds min"), s) || strings.HasSuffix(s, "/s"):
		return Unit{Other: true, Percent: s == "%"}, true
	}
	return Unit{}, false
}

// Scale is what the unit multiplies by. With si, a loose unit is a power of 1000.
func (u Unit) Scale(si bool) float64 {
	if u.Binary || u.Loose && !si {
		return float64(int64(1) << (10 * u.Power))
	}
	return math.Pow10(3 * u.Power)
}
