package describe

import (
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Attrs builds a log line's attributes, leaving out those with nothing to say.
type Attrs []slog.Attr

// Add adds a text, unless it is empty.
func (a *Attrs) Add(key, value string) {
	if value != "" {
		*a = append(*a, slog.String(key, value))
	}
}

// AddFinding adds the amounts, the time left as of now, and the first suspect.
func (a *Attrs) AddFinding(f model.Finding, now time.Time) {
	a.Add("resource", string(f.Resource))
	if f.Resource == model.FDs && f.Value != nil {
		*a = append(*a, slog.Int64("open", int64(*f.Value)))
	} else {
		a.AddAmount("value", f.Value, f.Unit)
	}
	a.AddAmount("limit", f.Limit, f.Unit)
	a.AddAmount("suggested_limit", f.SuggestedLimit, f.Unit)
	a.Add("rate", rate(f))
	if !f.Onset.IsZero() {
		a.Add("since", human.Duration(now.Sub(f.Onset)))
	}
	a.Add("limit_in", timeLeft(f, now))
	if len(f.Suspects) > 0 {
		a.AddSuspect(f.Suspects[0])
	}
	a.Add("search", SearchStatus(f))
}

// AddAmount always gives text, since log stores reject a key whose type changes.
func (a *Attrs) AddAmount(key string, v *float64, unit model.Unit) {
	switch {
	case v == nil:
	case unit == model.Count && *v == math.Trunc(*v) && math.Abs(*v) < 1<<53:
		a.Add(key, strconv.FormatInt(int64(*v), 10))
	default:
		a.Add(key, Amount(*v, unit))
	}
}

// AddSuspect adds what grew, where, and the advice.
func (a *Attrs) AddSuspect(s model.Suspect) {
	a.Add("suspect", s.What)
	if s.Holder != nil {
		a.Add("holder", s.Holder.Name)
	}
	a.Add("at", site(s))
	if s.Weak {
		a.Add("evidence", "weak")
	}
	a.Add("advice", s.Advice)
}
