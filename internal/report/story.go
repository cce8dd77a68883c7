package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/leakguard"
)

// A story is one cause: all the suspects, of any resource, that lead to the same line.
type story struct {
	ID string
	// Heading is the function, or else what grew.
	Heading, Place string
	Clues          []clue
	Advice         []string
	Stack          []frame
	// Weak is set if every clue is.
	Weak bool
	// First marks the most likely cause, whose stack is shown unfolded.
	First bool

	at leakguard.Frame
	// told is the finding under whose verdict the story was first given.
	told string
}

// A cause is a finding's first suspect, as its verdict mentions it.
type cause struct {
	ID, What, Heading, Place, Advice string
	Weak                             bool
	// Told names an earlier finding with the same cause, which is then not spelt out again.
	Told string
}

func (s *story) introduce(f leakguard.Finding) *cause {
	first := f.Suspects[0]
	c := &cause{ID: s.ID, Heading: s.Heading, Place: s.Place, Advice: sentence(first.Advice), Weak: first.Weak, Told: s.told}
	if first.What != s.Heading {
		c.What = first.What
	}
	s.told = cmp.Or(s.told, inSentence(f))
	return c
}

// A clue is one suspect within a story.
type clue struct{ Growth, What, Share, Resource string }

type frame struct {
	Function, Place string
	Blamed          bool
}

type storybook struct {
	prefix  string
	stories []*story
}

// tell takes every finding's first suspect before any second one, so that the likeliest causes come first.
func (b *storybook) tell(findings []findingView) {
	for rank, more := 0, true; more; rank++ {
		more = false
		for i, f := range findings {
			if rank >= len(f.Suspects) {
				continue
			}
			more = true
			if s := b.add(f.Suspects[rank], f.Title); rank == 0 {
				findings[i].Cause = s.introduce(f.Finding)
			}
		}
	}
	if len(b.stories) > 0 {
		b.stories[0].First = true
	}
}

func (b *storybook) add(suspect leakguard.Suspect, resource string) *story {
	at := leakguard.Frame{Function: suspect.Function, File: suspect.File, Line: suspect.Line}
	heading := suspect.What
	if at.Function != "" {
		heading = shortFunction(at.Function)
	}
	i := slices.IndexFunc(b.stories, func(s *story) bool { return s.at == at && s.Heading == heading })
	if i < 0 {
		i = len(b.stories)
		b.stories = append(b.stories, &story{ID: fmt.Sprint(b.prefix, "-", i+1), Heading: heading, Place: place(at.File, at.Line), Weak: true, at: at})
	}
	s := b.stories[i]
	s.Weak = s.Weak && suspect.Weak

	c := clue{signed(suspect.Growth, suspect.Unit), suspect.What, "", resource}
	if suspect.Share > 0 {
		c.Share = percent(suspect.Share)
	}
	// The heap's suspects are also memory's.
	if !slices.ContainsFunc(s.Clues, func(d clue) bool { return d.What == c.What && d.Growth == c.Growth }) {
		s.Clues = append(s.Clues, c)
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
