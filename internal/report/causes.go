package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/leakguard"
)

// A causeCard is one cause: all the suspects, of any resource, that lead to the same line.
type causeCard struct {
	ID string
	// Heading is the function, or else what grew.
	Heading, Place string
	Rows           []suspectRow
	Advice         []string
	// Holder is set if what keeps the memory is known. Heading and Place then say where it was allocated.
	Holder *leakguard.Holder
	Stack  []frame
	// Weak is set if every row is.
	Weak bool
	// First marks the most likely cause, whose stack is shown unfolded.
	First bool

	suspect model.Suspect
	// firstUnder is the finding under whose verdict the cause was first given.
	firstUnder string
}

// A causeMention is a finding's first suspect, as its verdict mentions it.
type causeMention struct {
	ID, What, Heading, Place, Advice string
	Weak                             bool
	// SameAs names an earlier finding with the same cause, which is then not spelt out again.
	SameAs string
}

func (s *causeCard) mention(f leakguard.Finding) *causeMention {
	first := f.Suspects[0]
	c := &causeMention{ID: s.ID, Heading: s.Heading, Place: s.Place, Advice: sentence(first.Advice), Weak: first.Weak, SameAs: s.firstUnder}
	if first.What != s.Heading {
		c.What = first.What
	}
	s.firstUnder = cmp.Or(s.firstUnder, inSentence(f))
	return c
}

// A suspectRow is one suspect within a causeCard.
type suspectRow struct{ Growth, What, Share, Resource string }

type frame struct {
	Function, Place string
	Blamed          bool
}

type causeList struct {
	prefix string
	cards  []*causeCard
}

// addAll takes every finding's first suspect before any second one, so that the likeliest causes come first.
func (b *causeList) addAll(findings []findingView) {
	for rank, more := 0, true; more; rank++ {
		more = false
		for i, f := range findings {
			if rank >= len(f.Suspects) {
				continue
			}
			more = true
			if s := b.add(f.Suspects[rank], f.Title); rank == 0 {
				findings[i].Cause = s.mention(f.Finding)
			}
		}
	}
	if len(b.cards) > 0 {
		b.cards[0].First = true
	}
}

func (b *causeList) add(suspect leakguard.Suspect, resource string) *causeCard {
	same := convert.To[model.Suspect](suspect)
	at := same.Site()
	heading := suspect.What
	if at.Function != "" {
		heading = shortFunction(at.Function)
	}
	i := slices.IndexFunc(b.cards, func(s *causeCard) bool { return s.suspect.SameCause(same) })
	if i < 0 {
		i = len(b.cards)
		b.cards = append(b.cards, &causeCard{ID: fmt.Sprint(b.prefix, "-", i+1), Heading: heading, Place: place(at.File, at.Line), Weak: true, suspect: same})
	}
	s := b.cards[i]
	s.Weak, s.Holder = s.Weak && suspect.Weak, cmp.Or(s.Holder, suspect.Holder)

	c := suspectRow{signed(suspect.Growth, suspect.Unit), suspect.What, "", resource}
	if suspect.Share > 0 {
		c.Share = percent(suspect.Share)
	}
	// The heap's suspects are also memory's.
	if !slices.ContainsFunc(s.Rows, func(d suspectRow) bool { return d.What == c.What && d.Growth == c.Growth }) {
		s.Rows = append(s.Rows, c)
	}
	if advice := sentence(suspect.Advice); advice != "" && !slices.Contains(s.Advice, advice) {
		s.Advice = append(s.Advice, advice)
	}
	if s.Stack == nil {
		for _, f := range suspect.Stack {
			s.Stack = append(s.Stack, frame{f.Function, place(f.File, f.Line), f.Function == at.Function && f.Line == at.Line})
		}
	}
	return s
}
