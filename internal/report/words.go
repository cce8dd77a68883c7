package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/leakguard"
)

// A badge shows a verdict by word and by shape, so that its colour is never needed.
type badge struct {
	Word, Mark, Class string
	rank              int // the most urgent is lowest
	// one and many finish a headline, after its subject.
	one, many string
}

// The ranks from rankCalm on call for no attention.
const rankCalm = 5

func badgeOf(v leakguard.Verdict) badge {
	b := badge{Mark: "?", Class: "quiet", rank: rankCalm - 1, one: "needs a look", many: "need a look"} // from a later release
	switch v {
	case leakguard.Leak:
		b = badge{"", "▲", "alarm", 0, "is leaking", "are leaking"}
	case leakguard.Spike:
		b = badge{"", "!", "alarm", 1, "is racing toward its limit", "are racing toward their limits"}
	case leakguard.Tight:
		b = badge{"", "◆", "warn", 2, "has too low a limit", "have too low a limit"}
	case leakguard.Growing:
		b = badge{"", "↗", "warn", 3, "is growing, and may yet level off", "are growing, and may yet level off"}
	case leakguard.Stable:
		b = badge{Mark: "✓", Class: "good", rank: rankCalm}
	case leakguard.Learning:
		b = badge{Mark: "…", Class: "quiet", rank: rankCalm + 1}
	case leakguard.Unavailable:
		b = badge{Mark: "–", Class: "quiet", rank: rankCalm + 2}
	}
	b.Word = string(v)
	return b
}

// noun returns what to call a built-in resource, and whether that is a plural.
func noun(r leakguard.Resource) (name string, plural bool) {
	switch r {
	case leakguard.Memory, leakguard.Heap:
		return string(r), false
	case leakguard.Offheap:
		return "off-heap memory", false
	case leakguard.FDs:
		return "file descriptors", true
	case leakguard.Goroutines, leakguard.Threads:
		return string(r), true
	case leakguard.PIDs:
		return "PIDs", true
	}
	return "", false
}

// key is how a finding's history is found, and how users know it from logs and metrics.
func key(f leakguard.Finding) string { return cmp.Or(f.Name, string(f.Resource)) }

// inSentence is what to call a finding. The user's own names stay exactly as they are.
func inSentence(f leakguard.Finding) string {
	if name, _ := noun(f.Resource); name != "" && f.Name == "" {
		return name
	}
	return key(f)
}

func title(f leakguard.Finding) string {
	if name, _ := noun(f.Resource); name != "" && f.Name == "" {
		return capital(name)
	}
	return key(f)
}

// headline says the worst that was found. The findings are the most urgent first.
func headline(findings []findingView) string {
	if len(findings) == 0 {
		return "Nothing has been measured"
	}
	worst := findings[0]
	switch worst.Verdict {
	case leakguard.Stable:
		return "No leak found"
	case leakguard.Learning:
		return "Too early to say"
	case leakguard.Unavailable:
		return "Nothing can be read here"
	}
	var names []string
	for _, f := range findings {
		if f.Verdict == worst.Verdict {
			names = append(names, inSentence(f.Finding))
		}
	}
	names[0] = worst.Title
	// Longer than this, names are a paragraph and no headline.
	const longest = 64
	subject := list(names)
	if len(subject) > longest {
		kind := "resources"
		if worst.Name != "" {
			kind = "series"
		}
		subject = fmt.Sprintf("%d of %d %s", len(names), len(findings), kind)
	}
	if _, plural := noun(worst.Resource); len(names) > 1 || plural && subject == worst.Title && worst.Name == "" {
		return subject + " " + worst.Badge.many
	}
	return subject + " " + worst.Badge.one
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

// amount is [human.Amount], with the thousands of a long count set apart.
func amount(v float64, unit leakguard.Unit) string {
	s := human.Amount(v, unit == leakguard.Bytes)
	if len(s) < 5 || strings.Trim(s, "0123456789") != "" {
		return s
	}
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func signed(v float64, unit leakguard.Unit) string {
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

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// number returns the value that p points to, if there is one that can be drawn.
func number(p *float64) (float64, bool) {
	if p == nil || !finite(*p) {
		return 0, false
	}
	return *p, true
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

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
