package report

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/describe"
)

// maxCalmShown is a guard's resources and a few gauges. With more calm
// findings than that, they are folded away behind those that matter.
const maxCalmShown = 12

// A view is a page worked out for the template, which then only lays it out.
type view struct {
	Page
	Policy         string
	CSS            template.CSS
	Headline, AsOf string
	Brief          brief
	Notices        []notice
	Download       *download
	// End is shown above the verdicts if EndLeads is set, and else below them.
	End      *endView
	EndLeads bool
	// VerdictsTitle is set where the verdicts could be taken for another life's, or for the present's.
	VerdictsTitle string
	Urgent, Calm  []rowView
	FoldCalm      bool
	Marked        bool
	Causes        []*causeCard
	Lives         []lifeView
	Tables        []table
}

// A rowView is one cause among the verdicts.
type rowView struct {
	// Findings are the most urgent first. The row gives the reason of the first alone.
	Findings []findingView
	// Outlook says when the limit comes. EndSentences says how a recorded series ended, and comes
	// before the reason. While the series runs on, that text is EarlierEnd, and comes after.
	Outlook, EndSentences, Sentence, EarlierEnd string
	Cause                                       *causeMention
}

type findingView struct {
	// ID is that of its card, if it has anything to show on one.
	ID, Title string
	Badge     badge
	Figures   []figure
	Chart     *chart
	// Caption is for the card: what the row does not say of it. LimitNote explains a limit that nobody has set.
	Caption, LimitNote string
}

func newView(p Page) view {
	s := newSituation(p)
	v := view{
		Page: p, Policy: Policy(), CSS: template.CSS(stylesheet()),
		AsOf: s.asOf(), Notices: s.notices(), Download: s.download(), Lives: s.lifeViews(),
	}
	causes := s.causes()
	v.Brief, v.Causes = s.brief(causes), causes.cards
	v.Headline = s.headline(v.Brief)
	if s.showsEnd() {
		v.End, v.EndLeads, v.VerdictsTitle = s.endView(v.Brief), s.endLeads(), "This life"
	}
	if s.stopped || s.ownEnd {
		v.VerdictsTitle = "As last seen"
	}

	cards := 0
	for i, c := range s.rowOrder(v.Brief) {
		row := s.row(c, &cards)
		// The brief has given the first cause, unless it is about the end of a life.
		if row.Cause = causes.mention(c.Suspect); i == 0 && !v.EndLeads && v.Brief.Cause != nil && row.Cause != nil && *row.Cause == *v.Brief.Cause {
			row.Cause = nil
		}
		if c.Entries[0].Rank() < describe.RankStable {
			v.Urgent = append(v.Urgent, row)
		} else {
			v.Calm = append(v.Calm, row)
		}
	}
	v.FoldCalm = len(v.Calm) > maxCalmShown
	v.Marked = p.Recording != nil && len(p.Recording.Restarts) > 0
	if p.Bundle != nil {
		v.Tables = bundleTables(p.Bundle, s.Status)
	}
	return v
}

// rowOrder puts first the cause that the brief is about.
func (s *situation) rowOrder(b brief) []describe.Cause {
	rows := describe.ByCause(s.entries)
	if !b.overtakes {
		return rows
	}
	i := slices.IndexFunc(rows, func(c describe.Cause) bool {
		return c.Entries[0].Rank() < describe.RankStable &&
			slices.ContainsFunc(c.Entries, func(e describe.Entry) bool { return describe.Key(e.Finding) == describe.Key(b.countdown.of) })
	})
	if i < 0 {
		return rows
	}
	return slices.Concat(rows[i:i+1], rows[:i], rows[i+1:])
}

// causes lists the suspects, with that of a life's end first if the end leads.
func (s *situation) causes() *causeList {
	causes := &causeList{prefix: "suspect"}
	if s.endLeads() {
		if suspect, ok := s.end.Suspect(); ok && !s.ownEnd {
			causes.add(suspect, "The last life")
		} else if ok {
			causes.add(suspect, "")
		}
	}
	causes.addAll(s.entries)
	return causes
}

// row describes a cause. cards counts the cards so far, for their IDs.
func (s *situation) row(c describe.Cause, cards *int) rowView {
	first := c.Entries[0]
	row := rowView{EndSentences: first.EndSentences(), Sentence: sentence(first.Reason), Outlook: limitSentence(first)}
	if rank := first.Rank(); !first.Ended && rank != describe.RankDied && rank != describe.RankFell && rank != describe.RankRestartedLeaking {
		row.EndSentences, row.EarlierEnd = "", row.EndSentences
	}
	if row.EndSentences != "" {
		prefix := "Now "
		if first.Ended {
			prefix = "It was "
		}
		row.Sentence = prefix + strings.Replace(string(first.Verdict), "leak", "leaking", 1) + ": " + first.Reason + "."
	}
	for i, e := range c.Entries {
		var marks []Mark
		if s.Recording != nil {
			marks = s.Recording.Restarts[describe.Key(e.Finding)]
		}
		f := findingView{Title: title(e.Finding), Badge: entryBadge(e), Figures: figures(e), Chart: newChart(e, s.History[describe.Key(e.Finding)], marks...)}
		f.LimitNote = limitNote(e.Finding, s.Status.Findings)
		if *cards++; f.Figures != nil || f.Chart != nil {
			f.ID = fmt.Sprint("finding-", *cards)
		}
		if i > 0 {
			f.Caption = sentence(e.Remark)
		} else if e.Ended && e.Name != "" {
			f.Caption = sentence(e.SeenAgo())
		}
		row.Findings = append(row.Findings, f)
	}
	return row
}
