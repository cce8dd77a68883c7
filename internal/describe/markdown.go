package describe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Markdown returns a summary to paste into a bug report.
func Markdown(s model.Status) string { return summary(s, Entries(s)) }

// StoppedMarkdown is [Markdown] for a guard that has stopped, whose forecasts no longer hold.
func StoppedMarkdown(s model.Status, now time.Time) string {
	entries := Entries(s)
	for i := range entries {
		entries[i].Now = now
		entries[i].MarkEnded()
	}
	return fmt.Sprintf("> The guard has stopped. This is what it last saw, %s.\n\n%s", Ago(s.Time, now), summary(s, entries))
}

func summary(s model.Status, entries []Entry) string {
	var b strings.Builder
	b.WriteString("## leakguard\n\n")
	if !s.Time.IsZero() {
		b.WriteString("As of " + Stamp(s.Time, time.RFC3339))
		if !s.Started.IsZero() {
			b.WriteString(", after " + human.Duration(s.Time.Sub(s.Started)))
		}
		b.WriteString(".\n\n")
	}
	if end := LastEnd(s.Lives); end.Recent(s.Time) && end.Life.Series() == "" {
		writeEnd(&b, "The last life", end, s.Time)
	}
	for _, e := range entries {
		if e.End.Recent(e.Now) {
			writeEnd(&b, title(e), e.End, e.Now)
		}
	}
	b.WriteString("| Resource | Verdict | Value | Rate | Limit in |\n| --- | --- | --- | --- | --- |\n")
	for _, e := range entries {
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", title(e), escape(string(e.Verdict)), Usage(e.Finding), Rate(e.Finding), e.Outlook())
	}
	for _, c := range ByCause(entries) {
		if v := c.Entries[0].Verdict; v != model.Stable && v != model.Learning {
			writeCause(&b, c)
		}
	}
	if r := s.Restart; r != nil {
		fmt.Fprintf(&b, "\n### Restart: %s\n\nReason: %s.\n", escape(string(r.State)), escape(r.Reason))
	}
	writeLives(&b, s.Lives)
	if len(s.Notes) > 0 {
		b.WriteString("\n### Notes\n\n")
	}
	for _, note := range s.Notes {
		fmt.Fprintf(&b, "- Note: %s.\n", escape(note))
	}
	return b.String()
}

func title(e Entry) string { return escape(Key(e.Finding)) }

func writeEnd(b *strings.Builder, subject string, end *LifeEnd, now time.Time) {
	fmt.Fprintf(b, "**%s %s.**", subject, escape(end.Phrase(now)))
	if pattern := end.RepeatSentence(); pattern != "" {
		b.WriteString(" " + pattern)
	}
	if end.Kind == Abrupt {
		b.WriteString(" " + AbruptCauses)
	}
	if suspect, ok := end.Suspect(); ok {
		b.WriteString(" Suspect: " + escape(Suspect(suspect)))
	}
	b.WriteString("\n\n")
}

// writeCause gives the reason of the most urgent entry, and the suspects of all.
func writeCause(b *strings.Builder, c Cause) {
	first := c.Entries[0]
	fmt.Fprintf(b, "\n### %s: %s\n\nReason: %s.\n", title(first), escape(string(first.Verdict)), escape(first.Reason))
	if first.Ended && first.Name != "" {
		b.WriteString("\n" + escape(first.EndSentences()) + "\n")
	}
	var others []string
	suspects := slices.Clone(first.Suspects)
	for _, e := range c.Entries[1:] {
		others = append(others, title(e)+" ("+escape(string(e.Verdict))+")")
		for _, s := range e.Suspects {
			// The heap's suspects are also memory's.
			if !slices.ContainsFunc(suspects, func(known model.Suspect) bool { return known.What == s.What && known.SameCause(s) }) {
				suspects = append(suspects, s)
			}
		}
	}
	if len(others) > 0 {
		fmt.Fprintf(b, "\nRising with it: %s.\n", strings.Join(others, ", "))
	}
	writeSuspects(b, suspects)
	var gaps []string
	for _, e := range c.Entries {
		if gap := SearchStatus(e.Finding); gap != "" && !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
			fmt.Fprintf(b, "\nSearch for the cause of %s: %s.\n", title(e), escape(gap))
		}
	}
}

// writeSuspects lists the suspects, with the stack of the first. It gives each piece of advice once.
func writeSuspects(b *strings.Builder, suspects []model.Suspect) {
	advised := map[string]bool{}
	for i, s := range suspects {
		if advised[s.Advice] {
			s.Advice = ""
		}
		advised[s.Advice] = true
		fmt.Fprintf(b, "\n%d. Up by %s: %s\n", i+1, Amount(s.Growth, s.Unit), escape(Suspect(s)))
		if s.Holder != nil {
			fmt.Fprintf(b, "\n   Held through: %s\n", escape(strings.Join(s.Holder.Path, " → ")))
		}
		if i > 0 || len(s.Stack) == 0 {
			continue
		}
		b.WriteString("\n")
		for _, frame := range s.Stack {
			// An indented block, which no text can close.
			fmt.Fprintf(b, "       %s %s:%d\n", human.Text(frame.Function), human.Text(frame.File), frame.Line)
		}
	}
}

func writeLives(b *strings.Builder, lives []model.Life) {
	if len(lives) > 0 {
		b.WriteString("\n### Earlier lives\n\n")
	}
	for _, life := range LatestFirst(lives) {
		subject := "The one"
		if name := life.Series(); name != "" {
			subject += " of " + escape(name)
		}
		fmt.Fprintf(b, "- %s begun at %s %s.\n", subject, Stamp(life.Started, time.RFC3339), escape(life.Reason))
		for _, suspect := range life.Suspects {
			fmt.Fprintf(b, "  - Suspect: %s\n", escape(Suspect(suspect)))
		}
	}
}

// escape keeps text from being read as Markdown or HTML.
func escape(text string) string {
	var b strings.Builder
	for _, r := range human.Text(text) {
		if strings.ContainsRune("\\`*_[]<>|&~@$", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
