package evidence

import (
	"fmt"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// filesSummary ends a bundle's summary: how to open its profiles, and what was left out.
func filesSummary(m Manifest) string {
	var commands []string
	for _, p := range []struct{ late, early string }{
		{heapFile, heapEarlyFile}, {heapPeakFile, heapEarlyFile}, {goroutineFile, goroutineEarlyFile},
	} {
		switch {
		case m.Files[p.late] == 0:
		case m.Files[p.early] == 0:
			commands = append(commands, "go tool pprof -top "+p.late)
		default:
			commands = append(commands, "go tool pprof -top -diff_base "+p.early+" "+p.late)
		}
	}
	return section("Profiles", "Run these in the bundle's directory. They do not need the binary.", commands) +
		section("Left out of the bundle", "", m.Skipped)
}

// lifeSummary is the summary of a life that could not write its own bundle.
func lifeSummary(r Record) string {
	ending := "ended abruptly. " + strings.TrimSuffix(describe.AbruptCauses, ".")
	if r.Ending == model.EndingRestart {
		ending = "was restarted by the guard"
	}
	if end := describe.LastEnd([]model.Life{r.Life(false)}); end != nil && end.Kind == describe.AtLimit {
		ending = "ended abruptly. It " + human.Text(end.Phrase(time.Time{}))
	}
	var sites []string
	placed, elsewhere := r.PlacedSites()
	for _, s := range placed {
		sites = append(sites, fmt.Sprintf("%9s  %s  %s:%d", human.Bytes(s.Bytes), s.Function, s.File, s.Line))
	}
	return fmt.Sprintf("> This process %s. This is what it had saved by %s.\n\n%s\n%s",
		ending, r.Updated.UTC().Format(time.RFC3339), strings.TrimRight(r.Summary, "\n"),
		section("Largest allocation sites", elsewhere, sites))
}

// PlacedSites returns the heap sites that have a line, and a sentence about the rest, if there are any.
// An old record has none for a stack that lay wholly in the standard library.
func (r *Record) PlacedSites() (placed []Site, elsewhere string) {
	unplaced := 0.0
	for _, s := range r.HeapSites {
		if s.Function == "" {
			unplaced += s.Bytes
		} else {
			placed = append(placed, s)
		}
	}
	if unplaced > 0 {
		elsewhere = "Besides these, the standard library allocated " + human.Bytes(unplaced) + " at lines that were not recorded."
	}
	return placed, elsewhere
}

// section sets its lines as an indented code block, in which no text is markup.
func section(title, intro string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("\n### " + title + "\n\n")
	if intro != "" {
		b.WriteString(intro + "\n\n")
	}
	for _, line := range lines {
		b.WriteString("    " + human.Text(line) + "\n")
	}
	return b.String()
}
