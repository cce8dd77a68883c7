package describe

import (
	"fmt"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

const day = 24 * time.Hour

// IsDated reports whether a time is a real one. Those of a recording without
// dates are counted from the start of 1970.
func IsDated(t time.Time) bool { return t.Year() > 1972 }

// Stamp gives a time in UTC by a layout or, if it has no date, as "4h from the start".
func Stamp(t time.Time, layout string) string {
	if IsDated(t) {
		return t.UTC().Format(layout)
	}
	if since := t.Sub(time.Unix(0, 0)); since > 0 {
		return human.Duration(since) + " from the start"
	}
	return "the start"
}

// Ago is "15m ago" or "30h ago".
func Ago(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d < time.Second:
		return "a moment ago"
	case d >= day && d < 2*day:
		return fmt.Sprintf("%.0fh ago", d.Hours())
	default:
		return human.Duration(d.Round(time.Second)) + " ago"
	}
}
