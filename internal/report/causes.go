package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A causeCard is one cause: all the suspects, of any resource, that lead to the same line.
type causeCard struct {
	ID string
	// Heading is the function, or else what grew.
	Heading, Place string
	Rows           []suspectRow
	Advice         []string
	// Holder is set if what keeps the memory is known. It then heads the card, and Heading and Place say where the memory was allocated.
	Holder *model.Holder
	Stack  []frame
	// Weak is set if every row is.
	Weak bool
	// First marks the most likely cause, whose stack is shown unfolded.
	First bool

	suspect model.Suspect
}

// A causeMention is a suspect in one line, with the ID of its card.
type causeMention struct {
	ID, What, Advice string
	// Link joins What to Function or else to Place. Function is empty if What names it.
	Link, Function, Place string
	Weak                  bool
}

// mention returns nil for a zero suspect.
func (b *causeList) mention(s model.Suspect) *causeMention {
	if s.What == "" {
		return nil
	}
	m := &causeMention{What: s.What, Advice: sentence(s.Advice), Link: "at", Place: place(s.File, s.Line), Weak: s.Weak}
	if card := b.find(s); card != nil {
		m.ID = card.ID
	}
	if function := shortFunction(s.Function); !strings.Contains(s.What, function) {
		m.Link, m.Function = "from", function
		if s.Holder != nil && !s.Holder.AtCause {
			m.Link = "allocated in"
		}
	}
	return m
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
func (b *causeList) addAll(entries []describe.Entry) {
	for rank, more := 0, true; more; rank++ {
		more = false
		for _, e := range entries {
			if rank < len(e.Suspects) {
				more = true
				b.add(e.Suspects[rank], title(e.Finding))
			}
		}
	}
}

func (b *causeList) find(suspect model.Suspect) *causeCard {
	if i := slices.IndexFunc(b.cards, func(c *causeCard) bool { return c.suspect.SameCause(suspect) }); i >= 0 {
		return b.cards[i]
	}
	return nil
}

func (b *causeList) add(suspect model.Suspect, resource string) {
	at, s := suspect.Site(), b.find(suspect)
	if s == nil {
		s = &causeCard{
			ID: fmt.Sprint(b.prefix, "-", len(b.cards)+1), Heading: cmp.Or(shortFunction(at.Function), suspect.What),
			Place: place(at.File, at.Line), Weak: true, First: len(b.cards) == 0, suspect: suspect,
		}
		b.cards = append(b.cards, s)
	}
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
}
