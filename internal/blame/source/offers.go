package source

import (
	"cmp"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Offers are what the sources have found. [Offers.Rank] makes an answer of them.
type Offers struct {
	// Round is the latest.
	Round
	// Notes say what limits the source that is making its offers.
	Notes []string
	// A census from before the time StaleBefore is out of date.
	StaleBefore float64
	// Missed is set while a source makes its offers, if its last census was refused or failed.
	Missed bool
	// Code, if set, tells which helpers are shared.
	Code *code.Map

	// anyMissed is set if Missed was, for a source that had something to offer.
	anyMissed bool
	measured  map[model.Resource][]Candidate
	totals    totals
	// holders are those of the last walk, and pausedHolders what an earlier one found if the last found none.
	holders, pausedHolders []Candidate
	// counted has the groups of the user's censuses.
	counted []userCount
}

// Add offers candidates whose growth is in the resource's own unit.
func (o *Offers) Add(r model.Resource, candidates ...Candidate) {
	if o.measured == nil {
		o.measured = make(map[model.Resource][]Candidate)
	}
	o.measured[r] = largestFirst(append(o.measured[r], o.dated(candidates)...))
}

// dated returns a copy of the candidates, in which those from an earlier census are marked.
func (o *Offers) dated(candidates []Candidate) []Candidate {
	candidates = slices.Clone(candidates)
	for i := range candidates {
		c := &candidates[i]
		c.old, o.anyMissed = o.Missed || c.Seen < o.StaleBefore, o.anyMissed || o.Missed
	}
	return candidates
}

// Of returns what has been added for a resource, the largest first. It must not be changed.
func (o *Offers) Of(r model.Resource) []Candidate { return o.measured[r] }

func largestFirst(candidates []Candidate) []Candidate {
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Weight(), a.Weight()) })
	return candidates
}

// mergeByLine joins the candidates that lead to one line, under the words of the largest.
func mergeByLine(candidates []Candidate) (merged []Candidate) {
	for _, group := range model.GroupByCause(largestFirst(candidates), func(c Candidate) model.Suspect { return c.Suspect }) {
		for i := range group[1:] {
			group[0].merge(&group[1+i])
		}
		merged = append(merged, group[0])
	}
	return largestFirst(merged)
}
