package source

import (
	"cmp"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// serverSideWeight marks down the serving ends of connections that the process
	// made to itself. They grow because the calling ends leak.
	serverSideWeight = 0.02
	// sameRate is the similarity from which two rates count as the same.
	sameRate = 0.6
	// rivalCaller is the part of one caller's growth from which another's shows that a helper leaks for any caller.
	rivalCaller = 0.5
)

// A Candidate is a suspect, with what is needed to rank it and to join it to others.
// Until it is shortlisted, Weak says only that its line or its size is in doubt.
type Candidate struct {
	model.Suspect
	// Score is its reliable growth per second, and Rate its recent growth.
	Score, Rate float64
	// Steady, Rising, Refilling and Seen are as in [growth.Growth].
	Steady, Rising, Refilling bool
	Seen                      float64
	// NeedsTrace is set while a trace might find or confirm its line.
	NeedsTrace bool

	kind       kind
	serverSide bool
	// old is set if the last census of its kind was missed, or is out of date.
	old bool
	// fleeting is set for an allocation site of which nearly all has been freed.
	fleeting bool
	// symptom is set if it says where the growth is and not what causes it, so that the growth is still unexplained.
	symptom bool
	// gathered is set if its memory is an exporter's copy of metric series.
	gathered bool
	// repeated is set if its share of the growth is another's too.
	repeated bool
	// explains is the part of the resource's rate that the ranking allots to it.
	explains float64
	// group names a group of one of the user's censuses.
	group string
	// entry is the function that the goroutine behind an allocation site runs.
	entry string
	// chain is the user's innermost frames, as far as most of its growth shares them.
	chain []model.Frame
	// sites are the lines that made what a holder retains, or what was allocated for goroutines.
	sites []model.Frame
	// goroutines are the groups that a candidate of goroutines is made of.
	goroutines []goroutineGroup
	// waiters is how many of those groups, the last ones, only wait behind the others.
	waiters int
}

// A kind says what a candidate is, where another source needs to know.
type kind uint8

const (
	otherKind kind = iota
	// An allocation site that no goroutines explain is in the user's code, in a library, or makes metric series.
	userAllocation
	libraryAllocation
	seriesAllocation
	// A holder is a container on the heap, or the frames of one function. Those count only for the heap that they keep.
	heapHolder
	framesHolder
	// recursion is a stack that deepens.
	recursion
	// liveChildren hold memory, unlike zombies.
	liveChildren
	// userGroup is a group of one of the user's censuses.
	userGroup
)

func (k kind) isAllocation() bool {
	return k == userAllocation || k == libraryAllocation || k == seriesAllocation
}

func newCandidate(g growth.Growth, what string, unit model.Unit) Candidate {
	return Candidate{
		Suspect: model.Suspect{What: what, Growth: g.Amount, Unit: unit},
		Score:   g.Score, Rate: g.Rate, Steady: g.Steady, Rising: g.Rising, Refilling: g.Refilling, Seen: g.Seen,
	}
}

// IsMeasured reports whether a ranked candidate's growth is known in the resource's own unit.
func (c *Candidate) IsMeasured() bool { return c.explains > 0 }

// Weight ranks candidates of one unit.
func (c *Candidate) Weight() float64 {
	if c.serverSide {
		return c.Score * serverSideWeight
	}
	return c.Score
}

// LeakRate is how many times a second it leaks. One leak may leave a goroutine in each of several groups.
func (c *Candidate) LeakRate() float64 { return c.Rate / float64(max(len(c.goroutines), 1)) }

// setSite puts the candidate at the site of a stack.
func (c *Candidate) setSite(stack *code.Stack) {
	site := stack.Site()
	c.Function, c.File, c.Line, c.Stack = site.Function, site.File, site.Line, stack.Frames
	c.chain = stack.Chain()
	// How the runtime allocates or parks is the same in every stack.
	for len(c.Stack) > 1 && code.Package(c.Stack[0].Function) == "runtime" {
		c.Stack = c.Stack[1:]
	}
}

// setAllocation puts a holder at one of the sites that made its contents.
func (c *Candidate) setAllocation(at *Candidate) {
	c.Function, c.File, c.Line, c.Stack, c.chain, c.gathered = at.Function, at.File, at.Line, at.Stack, at.chain, at.gathered
}

// setCause makes the candidate a consequence of another, whose line and advice it takes.
func (c *Candidate) setCause(cause *Candidate) {
	if cause.Function != "" {
		c.Function, c.File, c.Line, c.Stack = cause.Function, cause.File, cause.Line, cause.Stack
		c.chain = cause.chain
	}
	c.Advice, c.Holder = cmp.Or(cause.Advice, c.Advice), cause.Holder
	c.NeedsTrace, c.Weak, c.serverSide, c.symptom = cause.NeedsTrace, cause.Weak, cause.serverSide, cause.symptom
}

// times returns the candidate with its amounts multiplied.
func (c Candidate) times(k float64) Candidate {
	c.Growth, c.Score, c.Rate = c.Growth*k, c.Score*k, c.Rate*k
	return c
}

// merge adds another candidate of the same cause.
func (c *Candidate) merge(other *Candidate) {
	if other.Site() == c.Site() && other.Score > rivalCaller*c.Score {
		c.chain = code.CommonChain(c.chain, other.chain)
	}
	if other.Score > c.Score {
		c.Refilling = other.Refilling
	}
	c.Growth += other.Growth
	c.Score += other.Score
	c.Rate += other.Rate
	c.fleeting = c.fleeting && other.fleeting
	c.Steady, c.Rising = c.Steady || other.Steady, c.Rising || other.Rising
	c.NeedsTrace, c.Weak = c.NeedsTrace && other.NeedsTrace, c.Weak && other.Weak
	c.Advice, c.Holder = cmp.Or(c.Advice, other.Advice), cmp.Or(c.Holder, other.Holder)
	c.goroutines = append(slices.Clip(c.goroutines), other.goroutines...)
	c.sites = append(slices.Clip(c.sites), other.sites...)
	if c.kind.isAllocation() && other.kind == seriesAllocation {
		c.kind = seriesAllocation
	}
}

// canKeep reports whether leaked goroutines are enough to keep some bytes, at most each. One or two that were caught at work are not.
func (c *Candidate) canKeep(bytes, each float64) bool {
	return c.Steady && c.Growth >= manySightings && bytes <= c.Growth*each
}

// runs reports whether some of the candidate's goroutines pass a test.
func (c *Candidate) runs(test func(*code.Stack) bool) bool {
	return slices.ContainsFunc(c.goroutines, func(g goroutineGroup) bool { return test(g.group) })
}

// traced reports whether its line comes from a trace.
func (c *Candidate) traced() bool { return len(c.goroutines) > 0 && c.goroutines[0].traced }

// similarityTo compares a rate with the candidate's, or with that of one of its groups of
// goroutines: a leak that leaves one in each group leaves one socket or thread too.
func (c *Candidate) similarityTo(rate float64) float64 {
	best := similarity(c.Rate, rate)
	for _, g := range c.goroutines {
		best = max(best, similarity(g.Rate, rate))
	}
	return best
}

// similarity is 1 for equal amounts, and falls toward 0 as they differ.
func similarity(a, b float64) float64 {
	if a <= 0 || b <= 0 {
		return 0
	}
	return min(a/b, b/a)
}
