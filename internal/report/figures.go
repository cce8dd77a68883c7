package report

import (
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/leakguard"
)

// A figure is a labelled number above a chart, or a row of a table.
type figure struct{ Label, Value, Detail string }

func figures(f leakguard.Finding, now time.Time) []figure {
	var out []figure
	value, hasValue := number(f.Value)
	if hasValue {
		out = append(out, figure{Label: "Now", Value: amount(value, f.Unit)})
	}
	if limit, ok := number(f.Limit); ok {
		out = append(out, figure{Label: "Limit", Value: amount(limit, f.Unit)})
		if hasValue && limit > 0 {
			out[len(out)-1].Detail = percent(value/limit) + " used"
		}
	}
	if suggested, ok := number(f.SuggestedLimit); ok {
		out = append(out, figure{Label: "Suggested " + suggestion(f), Value: amount(suggested, f.Unit)})
	}
	if rate, ok := number(f.RatePerHour); ok {
		out = append(out, rateFigure(f, rate, now))
	}
	if !f.LimitAt.IsZero() && !now.IsZero() {
		left := func(t time.Time) string { return human.Seconds(max(seconds(t, now), 0)) }
		forecast := figure{Label: "Time left", Value: left(f.LimitAt)}
		switch earliest, latest := f.LimitAtEarliest, f.LimitAtLatest; {
		case earliest.IsZero():
		case latest.IsZero():
			forecast.Detail = "at least " + left(earliest)
		case left(earliest) != left(latest):
			forecast.Detail = left(earliest) + " to " + left(latest)
		}
		out = append(out, forecast)
	}
	return out
}

// rateFigure gives a rate by the hour, unless the growth is so young or so old that an hour would mislead.
func rateFigure(f leakguard.Finding, perHour float64, now time.Time) figure {
	rate := figure{Label: "Per hour", Value: signed(perHour, f.Unit)}
	if f.Onset.IsZero() || !now.After(f.Onset) {
		return rate
	}
	switch age := now.Sub(f.Onset); {
	case age < 2*time.Minute:
		rate = figure{Label: "Per second", Value: signed(perHour/time.Hour.Seconds(), f.Unit)}
	case age > 72*time.Hour:
		rate = figure{Label: "Per day", Value: signed(perHour*24, f.Unit)}
	}
	rate.Detail = "for " + human.Seconds(seconds(now, f.Onset))
	return rate
}

// suggestion says what a suggested limit is for. The heap has none that can be set.
func suggestion(f leakguard.Finding) string {
	if f.Resource == leakguard.Heap && f.Name == "" {
		return "memory limit"
	}
	return "limit"
}

func outlook(f leakguard.Finding, now time.Time) string {
	if suggested, ok := number(f.SuggestedLimit); ok && !strings.Contains(f.Reason, amount(suggested, f.Unit)) {
		return "A " + suggestion(f) + " of " + amount(suggested, f.Unit) + " would fit."
	}
	if f.Verdict != leakguard.Leak || f.LimitAt.IsZero() || now.IsZero() {
		return ""
	}
	if !f.LimitAt.After(now) {
		return "The limit has been reached."
	}
	return "The limit is about " + human.Seconds(seconds(f.LimitAt, now)) + " away."
}
