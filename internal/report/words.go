package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A badge shows a verdict by word and by shape, so that its colour is never needed.
type badge struct{ Word, Mark, Class string }

func badgeOf(v model.Verdict) badge {
	word := string(v)
	switch v {
	case model.Leak:
		return badge{word, "▲", "alarm"}
	case model.Spike:
		return badge{word, "!", "alarm"}
	case model.Tight:
		return badge{word, "◆", "warn"}
	case model.Growing:
		return badge{word, "↗", "warn"}
	case model.Stable:
		return badge{word, "✓", "good"}
	case model.Learning:
		return badge{word, "…", "quiet"}
	case model.Unavailable:
		return badge{word, "–", "quiet"}
	}
	return badge{word, "?", "quiet"} // from a later release
}

// entryBadge shows what has become of a series, where that matters more than its verdict.
func entryBadge(e describe.Entry) badge {
	switch e.Rank() {
	case describe.RankDied:
		return badge{e.End.Verb(), "✕", "alarm"}
	case describe.RankFell:
		return badge{"fell", "↓", "warn"}
	case describe.RankRestartedLeaking:
		return badge{"restarted", "↻", "warn"}
	case describe.RankEndedBadly, describe.RankEnded:
		return badge{"ended", "■", "quiet"}
	}
	return badgeOf(e.Verdict)
}

// unknownGauge is the resource of a recorded series that does not say what it measures.
const unknownGauge = model.GaugePrefix + "value"

// inSentence is what to call a finding. The user's own names stay exactly as they are.
func inSentence(f model.Finding) string {
	return cmp.Or(f.Name, describe.Noun(f.Resource)) + measured(f)
}

func title(f model.Finding) string {
	if builtin := model.Builtin(); f.Name == "" && slices.Contains(builtin[:], f.Resource) {
		return capital(inSentence(f))
	}
	return inSentence(f)
}

// measured is " (goroutines)" for a recorded series whose name does not say what it measures. Memory goes without saying.
func measured(f model.Finding) string {
	resource := strings.TrimPrefix(string(f.Resource), model.GaugePrefix)
	if f.Name == "" || f.Resource == model.Memory || f.Resource == unknownGauge || strings.Contains(strings.ToLower(f.Name), strings.ToLower(resource)) {
		return ""
	}
	return " (" + describe.Noun(model.Resource(resource)) + ")"
}

// isPlural reports whether what a finding is called takes a plural verb.
func isPlural(f model.Finding) bool {
	return f.Name == "" && slices.Contains([]model.Resource{model.FDs, model.Goroutines, model.Threads, model.PIDs}, f.Resource)
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

func list(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

func capital(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if !unicode.IsLower(first) {
		return s
	}
	return string(unicode.ToUpper(first)) + s[size:]
}

// sentence gives a reason or a piece of advice its capital and its full stop.
// It leaves the case of a first word that may be a name, such as http.Get.
func sentence(s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return ""
	}
	if first, _, _ := strings.Cut(s, " "); strings.Trim(first, "abcdefghijklmnopqrstuvwxyz,") == "" && first != "fds" && first != "pids" {
		s = capital(s)
	}
	if !strings.ContainsAny(s[len(s)-1:], ".!?") {
		s += "."
	}
	return s
}

func amount(v float64, unit model.Unit) string { return human.Separated(v, unit == model.Bytes) }

func signed(v float64, unit model.Unit) string {
	if v < 0 {
		return "−" + amount(-v, unit)
	}
	return "+" + amount(v, unit)
}

func percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", share*100)
}

func stamp(t time.Time) string { return describe.Stamp(t, "2006-01-02 15:04:05 UTC") }

// number returns the value that p points to, if there is one that can be drawn.
func number(p *float64) (float64, bool) {
	if p == nil || !model.Finite(*p) {
		return 0, false
	}
	return *p, true
}

// seconds is t - from, without a Duration's limit of 292 years.
func seconds(t, from time.Time) float64 {
	return float64(t.Unix()-from.Unix()) + float64(t.Nanosecond()-from.Nanosecond())/1e9
}

// place is "file:line", with the file cut to its last directory.
func place(file string, line int) string {
	if parts := strings.Split(file, "/"); len(parts) > 2 {
		file = strings.Join(parts[len(parts)-2:], "/")
	}
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// shortFunction drops the import path before a function's package.
func shortFunction(name string) string {
	path, _, _ := strings.Cut(name, "[")
	return name[strings.LastIndex(path, "/")+1:]
}
