// Package describe puts findings and suspects into words: sentences, attributes
// of log lines, and Markdown. It reads no clock.
package describe

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// MaxMessage leaves room within the 1 kB of a Kubernetes Event's note or a termination message.
const MaxMessage = 960

// Clip cuts s to at most n bytes of valid UTF-8.
func Clip(s string, n int) string {
	const ellipsis = "..."
	if len(s) > n {
		s = s[:n-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(s, "")
}

// Key is how users know a finding from logs and metrics: by its series' name, or else by its resource.
func Key(f model.Finding) string { return cmp.Or(f.Name, string(f.Resource)) }

// Amount is "25 MiB" or "412".
func Amount(v float64, unit model.Unit) string { return human.Amount(v, unit == model.Bytes) }

// Usage is "412 of 1024", "412" or "".
func Usage(f model.Finding) string {
	switch {
	case f.Value == nil:
		return ""
	case f.Limit == nil:
		return Amount(*f.Value, f.Unit)
	}
	return Amount(*f.Value, f.Unit) + " of " + Amount(*f.Limit, f.Unit)
}

// rate is "718/h" or "".
func rate(f model.Finding) string {
	if f.RatePerHour == nil {
		return ""
	}
	return Amount(*f.RatePerHour, f.Unit) + "/h"
}

// timeLeft is "61d" or "".
func timeLeft(f model.Finding, now time.Time) string {
	if f.LimitAt.IsZero() {
		return ""
	}
	return human.Duration(max(0, f.LimitAt.Sub(now)))
}

// Finding gives the verdict, the time left and the line, in that order. With a
// zero now it gives the time of the limit, and not the time left.
func Finding(f model.Finding, now time.Time) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s", f.Resource, f.Verdict)
	if usage := Usage(f); usage != "" {
		b.WriteString(" at " + usage)
	}
	switch {
	case f.LimitAt.IsZero():
	case now.IsZero():
		b.WriteString(", limit at " + f.LimitAt.UTC().Format(time.RFC3339))
	default:
		b.WriteString(", limit in " + timeLeft(f, now))
	}
	if f.Reason != "" {
		b.WriteString("; " + f.Reason)
	}
	if len(f.Suspects) > 0 {
		b.WriteString("; suspect: " + Suspect(f.Suspects[0]))
	}
	if gap := SearchStatus(f); gap != "" {
		b.WriteString("; " + gap)
	}
	return human.Text(b.String())
}

// SearchStatus says how much of a finding's growth its suspects leave unexplained, and what holds the search up. It may be "".
func SearchStatus(f model.Finding) string {
	switch {
	case f.Unexplained == 0:
		return f.SearchNote
	case len(f.Suspects) == 0:
		return "no suspect: " + f.SearchNote
	}
	return fmt.Sprintf("%.0f%% of the growth is unexplained: %s", 100*f.Unexplained, f.SearchNote)
}

// site is "main.checkWebhook main.go:88" or "".
func site(s model.Suspect) string {
	if s.File == "" {
		return s.Function
	}
	return fmt.Sprintf("%s %s:%d", s.Function, path.Base(s.File), s.Line)
}

// Suspect gives what grew, where, and the advice.
func Suspect(s model.Suspect) string {
	text := s.What
	if at := site(s); at != "" {
		if s.Holder == nil || s.Holder.AtCause {
			text += ", at " + at
		} else if s.File != "" {
			text += ", allocated at " + at
		}
	}
	if s.Weak {
		text += " (weak evidence)"
	}
	if s.Advice != "" {
		text += ": " + s.Advice
	}
	return human.Text(text)
}
