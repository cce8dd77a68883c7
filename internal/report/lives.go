package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

type lifeView struct {
	model.Life
	// Title is set for the life of a recorded series.
	Title, How, Lasted, Sentence string
	Urgent                       []findingView
	Causes                       []*causeCard
	// Download names its bundle, on a page that can serve one.
	Download string
}

// lifeViews returns the latest lives, the latest first.
func (s *situation) lifeViews() (views []lifeView) {
	lives := describe.LatestFirst(s.Status.Lives)
	for i, l := range lives[:min(len(lives), maxLives)] {
		v := lifeView{Life: l, How: howItEnded(l), Sentence: sentence(l.Reason)}
		if l.Series() != "" {
			v.Title = title(l.Findings[0])
		}
		if !l.Started.IsZero() && l.LastSeen.After(l.Started) {
			v.Lasted = human.Duration(l.LastSeen.Sub(l.Started))
		}
		for _, e := range describe.Entries(model.Status{Findings: l.Findings}) {
			if l.Series() == "" && e.Rank() < describe.RankStable {
				v.Urgent = append(v.Urgent, findingView{Title: title(e.Finding), Badge: badgeOf(e.Verdict)})
			}
		}
		causes := causeList{prefix: fmt.Sprint("life-", i+1, "-suspect")}
		for _, suspect := range l.Suspects {
			causes.add(suspect, "")
		}
		if v.Causes = causes.cards; s.Live.Serves(l.Bundle) {
			v.Download = filepath.Base(l.Bundle)
		} else if s.Live != nil {
			v.Bundle = ""
		}
		views = append(views, v)
	}
	return views
}

func howItEnded(l model.Life) string {
	switch _, atLimit := describe.FindingAtLimit(l); {
	case l.Ending == model.EndingStopped:
		return "Stopped cleanly"
	case l.Ending == model.EndingRestart:
		return "Restarted by the guard"
	case l.Ending == model.EndingAbrupt:
		return "Ended abruptly"
	case l.Ending == "" && atLimit:
		return "Died at its limit"
	}
	return cmp.Or(string(l.Ending), "Ended")
}

// An endView is the card for a guard's life that has just ended badly.
type endView struct {
	Title, Sentence string
	// Last is the resource at fault. It is nil if that is unknown.
	Last *findingView
}

func (s *situation) endView(b brief) *endView {
	life := s.end.Life
	v, history := &endView{Title: "The last life", Sentence: "It " + life.Reason + "."}, s.History
	if s.end.Kind == describe.Abrupt && (!s.endLeads() || b.overtakes) { // else the brief has said so
		v.Sentence += " " + describe.AbruptCauses
	}
	if s.ownEnd {
		v.Title = "How it ended"
	} else {
		history = s.historyOf(life)
	}
	e := describe.Entry{Finding: s.end.Finding, Seen: life.LastSeen}
	if e.Resource == "" {
		e.Finding = model.Status{Findings: life.Findings}.Finding(model.Memory)
	}
	if e.MarkEnded(); e.Value != nil {
		v.Last = &findingView{Title: title(e.Finding), Figures: figures(e), Chart: newChart(e, history[describe.Key(e.Finding)], Mark{life.LastSeen, "last record"})}
		v.Last.LimitNote = limitNote(e.Finding, life.Findings)
	}
	return v
}

// historyOf takes an earlier life's history from its flight record or, on a live page, from its bundle.
// Without it the card says that there is nothing to draw.
func (s *situation) historyOf(life model.Life) map[string][]model.Point {
	if r := s.recordOf(life); r != nil {
		return byResource(r.History)
	}
	if !s.Live.Serves(life.Bundle) {
		return nil
	}
	history, err := evidence.ReadHistory(life.Bundle)
	if err != nil {
		return nil
	}
	return byResource(history)
}

// A download is the link to the latest bundle, which says whose that is.
type download struct{ Name, Label string }

func (s *situation) download() *download {
	if dir := s.Status.Bundle; s.Live.Serves(dir) {
		return &download{filepath.Base(dir), "Download this life's bundle"}
	}
	for i, life := range slices.Backward(s.Status.Lives) {
		switch {
		case !s.Live.Serves(life.Bundle):
		case i == len(s.Status.Lives)-1:
			return &download{filepath.Base(life.Bundle), "Download the last life's bundle"}
		default:
			return &download{filepath.Base(life.Bundle), fmt.Sprintf("Download the bundle of %d lives ago", len(s.Status.Lives)-i)}
		}
	}
	return nil
}
