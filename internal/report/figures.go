package report

import (
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A figure is a labelled number above a chart, or a row of a table.
type figure struct{ Label, Value, Detail string }

func figures(e describe.Entry) (out []figure) {
	f, latest := e.Finding, "Now"
	if e.Ended {
		latest = "Last"
	}
	value, hasValue := number(f.Value)
	if hasValue {
		out = append(out, figure{Label: latest, Value: amount(value, f.Unit)})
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
	if _, ok := number(f.RatePerHour); ok {
		out = append(out, figure{Label: "Growth", Value: describe.Rate(f)})
	}
	if !f.LimitAt.IsZero() && !e.Seen.IsZero() {
		likely, between := timeLeft(f, e.Seen)
		out = append(out, figure{"Time left", likely, between})
	}
	return out
}

// timeLeft gives the time until a finding's limit, and its range or "".
func timeLeft(f model.Finding, now time.Time) (likely, between string) {
	left := func(t time.Time) string { return human.Seconds(math.Round(max(seconds(t, now), 0))) }
	switch earliest, latest := f.LimitAtEarliest, f.LimitAtLatest; {
	case earliest.IsZero():
	case latest.IsZero() && !earliest.After(now):
	case latest.IsZero():
		between = "at least " + left(earliest)
	case !earliest.After(now) && latest.After(now):
		between = "at most " + left(latest)
	case left(earliest) != left(latest):
		between = left(earliest) + " to " + left(latest)
	}
	return left(f.LimitAt), between
}

// suggestion says what a suggested limit is for. The heap has none that can be set.
func suggestion(f model.Finding) string {
	if f.Resource == model.Heap && f.Name == "" {
		return "memory limit"
	}
	return "limit"
}

// limitSource names what a derived limit comes from, among the findings of the same life. It is "" for any other limit.
func limitSource(f model.Finding, all []model.Finding) string {
	source := describe.LimitSource(f)
	if f.LimitKind != model.LimitFromMemory {
		return source
	}
	if memory, ok := number(model.Status{Findings: all}.Finding(model.Memory).Limit); ok {
		source += " of " + human.Bytes(memory)
	}
	return source
}

// limitNote explains a derived limit, and is "" for any other.
func limitNote(f model.Finding, all []model.Finding) string {
	if source := limitSource(f, all); source != "" {
		return "The heap's limit is the live data that fits in " + source + ", beside garbage and other memory."
	}
	return ""
}

// limitSentence is what a verdict's reason leaves out: when the limit comes. Mere growth gets one only if that is soon.
func limitSentence(e describe.Entry) string {
	left := timeToLimit(e)
	switch {
	case left == model.Forever, e.Verdict != model.Leak && (e.Verdict != model.Growing || left >= minTimeToWait):
		return ""
	case left == 0:
		return "The limit has been reached."
	}
	likely, _ := timeLeft(e.Finding, e.Seen)
	return "The limit is about " + likely + " away."
}
