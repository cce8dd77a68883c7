package series

import (
	"fmt"
	"math"
	"strings"
)

// A unit is what follows a number or a column's name. The zero unit is none.
type unit struct {
	power  int // of 1000 or 1024
	binary bool
	loose  bool // KB, MB, GB: which of the two is up to the writer
	bytes  bool
	other  bool // neither bytes nor a count: %, cores, seconds
}

func unitOf(s string) (u unit, ok bool) {
	const prefixes = "kmgtp"
	switch s {
	case "":
		return unit{}, true
	case "k", "K", "M", "G", "T", "P": // as in a Kubernetes quantity
		return unit{power: 1 + strings.Index(prefixes, strings.ToLower(s))}, true
	case "Mil": // Grafana's "short"
		return unit{power: 2}, true
	case "Bil":
		return unit{power: 3}, true
	}
	s = strings.ToLower(s)
	if i := strings.IndexByte(prefixes, s[0]); i >= 0 {
		switch strings.TrimSuffix(s[1:], "s") {
		case "i", "ib", "io", "ibyte", "ibibyte", "ebibyte":
			return unit{power: i + 1, binary: true, bytes: true}, true
		case "b", "o", "byte", "ilobyte", "egabyte", "igabyte", "erabyte":
			return unit{power: i + 1, loose: true, bytes: true}, true
		}
	}
	switch {
	case among(s, "b byte bytes octets"):
		return unit{bytes: true}, true
	case s == "count":
		return unit{}, true
	case among(s, "% m cores ops s ms us μs ns sec seconds min") || strings.HasSuffix(s, "/s"):
		return unit{other: true}, true
	}
	return unit{}, false
}

// unitInName finds the unit of "Memory (MiB)", "rss_kb" or "heapBytes".
func unitInName(name string, words []string) unit {
	if u, ok := unitOf(bracketed(name)); ok && u != (unit{}) {
		return u
	}
	if strings.Contains(name, "%") {
		return unit{other: true}
	}
	for i := len(words) - 1; i >= 0; i-- {
		// Outside brackets a single letter is no unit, and "go" is not gigaoctets.
		if u, _ := unitOf(words[i]); u.bytes && len(words[i]) > 1 && !strings.HasSuffix(words[i], "o") {
			if u.power == 0 && strings.Contains(name, "/") {
				break // a query that divides bytes by something
			}
			return u
		}
	}
	return unit{}
}

func (u unit) scale(si bool) float64 {
	if u.binary || u.loose && !si {
		return float64(int64(1) << (10 * u.power))
	}
	return math.Pow10(3 * u.power)
}

func (in *input) scale(u unit) float64 {
	in.looseKB = in.looseKB || u.loose
	return u.scale(in.opts.SI)
}

// ParseQuantity reads a positive number or a Kubernetes quantity, such as 1024,
// 1Gi or 500M, and reports whether its suffix says that it is bytes.
func ParseQuantity(s string, si bool) (v float64, bytes bool, err error) {
	n, ok := parseNumber(tidy(s))
	if !ok || n.unit.other || n.mark == ',' || n.value <= 0 {
		return 0, false, fmt.Errorf("%s is not a positive number or a quantity such as 512Mi or 1G", quote(s))
	}
	return n.value * n.unit.scale(si), n.unit.bytes || n.unit.power > 1, nil
}
