package describe

import (
	"fmt"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Markdown returns a summary to paste into a bug report.
func Markdown(s model.Status) string {
	var b strings.Builder
	b.WriteString("## leakguard\n\n")
	if !s.Time.IsZero() {
		b.WriteString("As of " + s.Time.UTC().Format(time.RFC3339))
		if !s.Started.IsZero() {
			b.WriteString(", after " + human.Duration(s.Time.Sub(s.Started)))
		}
		b.WriteString(".\n\n")
	}
	b.WriteString("| Resource | Verdict | Value | Rate | Limit in |\n| --- | --- | --- | --- | --- |\n")
	for _, f := range s.Findings {
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", title(f), escape(string(f.Verdict)), Usage(f), rate(f), timeLeft(f, s.Time))
	}
	for _, f := range s.Findings {
		if f.Verdict == model.Stable || f.Verdict == model.Learning {
			continue
		}
		fmt.Fprintf(&b, "\n### %s: %s\n\nReason: %s.\n", title(f), escape(string(f.Verdict)), escape(f.Reason))
		writeSuspects(&b, f.Suspects)
	}
	if r := s.Restart; r != nil {
		fmt.Fprintf(&b, "\n### Restart: %s\n\nReason: %s.\n", escape(string(r.State)), escape(r.Reason))
	}
	if len(s.Lives) > 0 {
		b.WriteString("\n### Earlier lives\n\n")
	}
	for _, life := range s.Lives {
		fmt.Fprintf(&b, "- The one begun at %s %s.\n", life.Started.UTC().Format(time.RFC3339), escape(life.Reason))
		for _, suspect := range life.Suspects {
			fmt.Fprintf(&b, "  - Suspect: %s\n", escape(Suspect(suspect)))
		}
	}
	if len(s.Notes) > 0 {
		b.WriteString("\n### Notes\n\n")
	}
	for _, note := range s.Notes {
		fmt.Fprintf(&b, "- Note: %s.\n", escape(note))
	}
	return b.String()
}

func title(f model.Finding) string {
	if f.Name != "" {
		return escape(f.Name)
	}
	return escape(string(f.Resource))
}

// writeSuspects lists the suspects, and gives the stack of the first.
func writeSuspects(b *strings.Builder, suspects []model.Suspect) {
	for i, s := range suspects {
		fmt.Fprintf(b, "\n%d. Up by %s: %s\n", i+1, amount(s.Growth, s.Unit), escape(Suspect(s)))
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
