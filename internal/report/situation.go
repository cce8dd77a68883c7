package report

import (
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A situation is the facts of a page, whichever of its three sources it has.
type situation struct {
	Page
	now     time.Time
	entries []describe.Entry
	// stopped is set for a guard that has stopped while its process goes on, and off for one that never ran.
	stopped, off bool
	// end is how a guard's last life ended, if not well. With ownEnd it is the end of the life that the page shows.
	end    *describe.LifeEnd
	ownEnd bool
}

func newSituation(p Page) situation {
	s := situation{Page: p, now: p.Status.Time}
	if p.Recording != nil {
		s.entries = p.Recording.Entries
		return s
	}
	s.entries, s.end = describe.Entries(s.Status), describe.LastEnd(s.Status.Lives)
	if p.Live != nil && p.Live.Stopped {
		s.now, s.stopped, s.off = p.Live.Now, true, len(s.entries) == 0
	}
	if life, ok := endedLife(p.Bundle); ok {
		s.end, s.ownEnd = describe.LastEnd(append(slices.Clone(s.Status.Lives), life)), true
	}
	for i := range s.entries {
		if s.stopped || s.ownEnd {
			s.entries[i].MarkEnded()
		}
	}
	return s
}

// endedLife returns the life of a bundle that the next life made. A flight record on its own may be of one that still runs.
func endedLife(b *evidence.Contents) (model.Life, bool) {
	if b == nil || b.Record == nil || b.Record.Ending == model.EndingStopped || (b.Record.Ending == "" && b.Manifest.Reason == "") {
		return model.Life{}, false
	}
	return b.Record.Life(false), true
}

// first is the most urgent entry. With no entries, it is one that cannot be read.
func (s *situation) first() describe.Entry {
	if len(s.entries) == 0 {
		return describe.Entry{Finding: model.Finding{Verdict: model.Unavailable}}
	}
	return s.entries[0]
}

// showsEnd reports whether the end of a guard's life belongs on the first screen.
func (s *situation) showsEnd() bool { return s.ownEnd || (!s.stopped && s.end.Recent(s.now)) }

// endLeads reports whether that end matters more than anything that has been found since.
func (s *situation) endLeads() bool {
	return s.ownEnd || (s.showsEnd() && s.first().Rank() > describe.RankDied)
}

// ranked returns the entries of one rank.
func (s *situation) ranked(rank describe.Rank) []describe.Entry {
	return slices.DeleteFunc(slices.Clone(s.entries), func(e describe.Entry) bool { return e.Rank() != rank })
}
