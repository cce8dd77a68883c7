package leakguard

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

// maxMessage leaves room within the 1 kB of a Kubernetes Event's note or a termination message.
const maxMessage = 960

// clip cuts s to at most n bytes of valid UTF-8.
func clip(s string, n int) string {
	const ellipsis = "..."
	if len(s) > n {
		s = s[:n-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(s, "")
}

func (u Unit) format(v float64) string { return human.Amount(v, u == Bytes) }

// share is the part of the limit that is used, or 0 if that is unknown.
func (f Finding) share() float64 {
	if f.Value == nil || f.Limit == nil || *f.Limit <= 0 {
		return 0
	}
	return *f.Value / *f.Limit
}

// usage is "412 of 1024", "412" or "".
func (f Finding) usage() string {
	switch {
	case f.Value == nil:
		return ""
	case f.Limit == nil:
		return f.Unit.format(*f.Value)
	}
	return f.Unit.format(*f.Value) + " of " + f.Unit.format(*f.Limit)
}

// rate is "718/h" or "".
func (f Finding) rate() string {
	if f.RatePerHour == nil {
		return ""
	}
	return f.Unit.format(*f.RatePerHour) + "/h"
}

// timeLeft is "61d" or "".
func (f Finding) timeLeft(now time.Time) string {
	if f.LimitAt.IsZero() {
		return ""
	}
	return human.Duration(max(0, f.LimitAt.Sub(now)))
}

// sentence gives the verdict, the time left and the place, the most needed first.
func (f Finding) sentence() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s", f.Resource, f.Verdict)
	if usage := f.usage(); usage != "" {
		b.WriteString(" at " + usage)
	}
	if left := f.timeLeft(time.Now()); left != "" {
		b.WriteString(", limit in " + left)
	}
	if f.Reason != "" {
		b.WriteString("; " + f.Reason)
	}
	if len(f.Suspects) > 0 {
		b.WriteString("; suspect: " + f.Suspects[0].sentence())
	}
	return human.Text(b.String())
}

// at is "main.checkWebhook main.go:88" or "".
func (s Suspect) at() string {
	if s.File == "" {
		return s.Function
	}
	return fmt.Sprintf("%s %s:%d", s.Function, path.Base(s.File), s.Line)
}

func (s Suspect) sentence() string {
	text := s.What
	if at := s.at(); at != "" {
		text += ", at " + at
	}
	if s.Weak {
		text += " (weak evidence)"
	}
	if s.Advice != "" {
		text += ": " + s.Advice
	}
	return text
}
