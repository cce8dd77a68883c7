package series

import (
	"strings"

	"github.com/leakguard/go-leakguard/internal/quantity"
)

type (
	unit   = quantity.Unit
	number = quantity.Number
)

// unitInName finds the unit of "Memory (MiB)", "rss_kb" or "heapBytes".
func unitInName(name string, words []string) unit {
	if u, ok := quantity.ParseUnit(bracketed(name)); ok && u != (unit{}) {
		return u
	}
	if strings.Contains(name, "%") {
		return unit{Other: true}
	}
	for i := len(words) - 1; i >= 0; i-- {
		// Outside brackets a single letter is no unit, and "go" is not gigaoctets.
		if u, _ := quantity.ParseUnit(words[i]); u.Bytes && len(words[i]) > 1 && !strings.HasSuffix(words[i], "o") {
			if u.Power == 0 && strings.Contains(name, "/") {
				break // a query that divides bytes by something
			}
			return u
		}
	}
	return unit{}
}

func (in *input) scale(u unit) float64 {
	in.looseKB = in.looseKB || u.Loose
	return u.Scale(in.opts.SI)
}
