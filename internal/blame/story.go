package blame

import (
	"cmp"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/ledger"
)

const (
	maxSuspects = 5
	// minorShare is the part of the first suspect's growth below which another
	// is not worth a reader's time. One whose growth is not steady needs more.
	minorShare, minorWeakShare = 0.05, 0.5
	// mirrorWeight marks down the serving ends of connections that the process
	// made to itself. They grow because the calling ends leak.
	mirrorWeight = 0.02
	// inStepFit is how close two rates must be to count as the same.
	inStepFit = 0.6
)

// A story is a suspect, with what is needed to rank it and to join it to others.
type story struct {
	Suspect
	// score is its reliable growth per second, and rate its recent growth.
	score, rate    float64
	steady, rising bool
	// open is set while a trace might yet find, or confirm, its line, and
	// doubtful while the line that it has is unconfirmed.
	open, doubtful bool
	mirror         bool
	custom         bool // from a census of the user's
	zombie         bool // children that have exited, and hold no memory
	// allocation marks a site of the heap that no goroutines explain, foreign
	// one outside the user's code, and series what makes or counts metrics.
	allocation, foreign, series bool
	cut                         bool // its stack may go on to the user's code

	// Only a story of goroutines has these.
	parts           []grower[*code.Stack]
	traced, dialled bool
}

func newStory(g ledger.Growth, what string) story {
	return story{
		Suspect: Suspect{What: what, Growth: g.Amount},
		score:   g.Score, rate: g.Rate, steady: g.Steady, rising: g.Rising,
	}
}

func (s *story) site() Frame { return Frame{Function: s.Function, File: s.File, Line: s.Line} }

// place puts the story at the site of a stack.
func (s *story) place(stack *code.Stack) {
	site := stack.Site()
	s.Function, s.File, s.Line, s.Stack = site.Function, site.File, site.Line, stack.Frames
	// How the runtime allocates or parks is the same in every stack.
	for len(s.Stack) > 1 && code.Package(s.Stack[0].Function) == "runtime" {
		s.Stack = s.Stack[1:]
	}
}

// follow makes the story a consequence of another.
func (s *story) follow(cause *story) {
	if cause.Function != "" {
		s.Function, s.File, s.Line = cause.Function, cause.File, cause.Line
		s.Stack = cause.Stack
	}
	s.Advice = cmp.Or(cause.Advice, s.Advice)
	s.open, s.doubtful, s.mirror = cause.open, cause.doubtful, cause.mirror
}

// times returns the story with its amounts multiplied.
func (s story) times(k float64) story {
	s.Growth, s.score, s.rate = s.Growth*k, s.score*k, s.rate*k
	return s
}

func (s *story) absorb(o *story) {
	s.Growth += o.Growth
	s.score += o.score
	s.rate += o.rate
	s.steady, s.rising = s.steady || o.steady, s.rising || o.rising
	s.series, s.dialled = s.series || o.series, s.dialled || o.dialled
	s.open, s.doubtful = s.open && o.open, s.doubtful && o.doubtful
	s.Advice = cmp.Or(s.Advice, o.Advice)
	s.parts = append(slices.Clip(s.parts), o.parts...)
}

// runs reports whether some of the story's goroutines pass a test.
func (s *story) runs(test func(*code.Stack) bool) bool {
	return slices.ContainsFunc(s.parts, func(p grower[*code.Stack]) bool { return test(p.group) })
}

// fitTo returns how well one of the story's kinds of goroutine keeps step with
// a rate: a leak that leaves one of each kind leaves one socket or thread too.
func (s *story) fitTo(rate float64) float64 {
	best := fit(s.rate, rate)
	for _, p := range s.parts {
		best = max(best, fit(p.Rate, rate))
	}
	return best
}

// fit is 1 for equal amounts, and falls toward 0 as they differ.
func fit(a, b float64) float64 {
	if a <= 0 || b <= 0 {
		return 0
	}
	return min(a/b, b/a)
}

func (s *story) weight() float64 {
	if s.mirror {
		return s.score * mirrorWeight
	}
	return s.score
}

func rank(stories []story) []story {
	slices.SortStableFunc(stories, func(a, b story) int { return cmp.Compare(b.weight(), a.weight()) })
	return stories
}

// mergeByLine joins the stories that lead to one line, under the words of the
// largest, and ranks them.
func mergeByLine(stories []story) []story {
	var merged []story
	for _, s := range rank(stories) {
		i := slices.IndexFunc(merged, func(m story) bool {
			return m.site() == s.site() && (s.Function != "" || m.What == s.What)
		})
		if i < 0 {
			merged = append(merged, s)
		} else {
			merged[i].absorb(&s)
		}
	}
	return rank(merged)
}

// shortlist returns a copy of the ranked stories that are worth telling, with
// their shares.
func shortlist(stories []story) []story {
	var total float64
	for _, s := range stories {
		total += s.weight()
	}
	var kept []story
	for _, s := range stories {
		least := minorShare
		if !s.steady {
			least = minorWeakShare
		}
		if s.score <= 0 || s.weight() < least*stories[0].weight() || !s.Bytes && !s.steady && s.Growth < countGrain {
			continue
		}
		s.Share = s.weight() / total
		s.Weak = !s.steady || s.doubtful
		kept = append(kept, s)
	}
	return kept
}
