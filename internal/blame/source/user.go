package source

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// A group of the user's has grown notably once it has gained this many
	// items, and this part of its size.
	notableItems, notablePart = 10, 0.05
	// maxText bounds what is kept of a user's names and advice.
	maxText = 512
)

// userSource takes one of the user's censuses.
type userSource struct {
	census model.Census
	groups[model.Tally]
	// countsSeries is set by promguard's census when it is taken.
	countsSeries atomic.Bool

	cost userCost
	// judged counts the censuses that were taken since the last baseline.
	judged int
}

func (s *userSource) Explains(r model.Resource) bool {
	if len(s.census.Resources) == 0 {
		return r == model.Heap || r == model.Memory
	}
	return slices.Contains(s.census.Resources, r)
}

func (s *userSource) Refocus(model.Resource) { s.refocus(false) }

func (s *userSource) Plan(round Round) *Census {
	take := s.cost.plan(round, s.census.Cost)
	var tallies []model.Tally
	return &Census{
		Name: s.census.Name, Price: take.price, Slow: true, Opening: !round.Baseline() && s.judged < growth.SteadyPoints-2,
		Take: func(ctx context.Context) (err error) {
			tallies, err = take.measure(model.WatchForSeries(ctx, &s.countsSeries), s.census)
			return err
		},
		Record: func(err error) bool {
			s.cost.record(take)
			s.judged++
			if round.Baseline() {
				s.judged = 0
			}
			if err != nil {
				return false
			}
			s.record(round, tallies)
			return s.cost.isHigh() && len(s.grown) > 0 && isNotable(s.grown[0])
		},
	}
}

func (s *userSource) Offer(o *Offers) bool {
	o.Place(func(r model.Resource, list []Candidate) []Candidate {
		if !s.Explains(r) {
			return list
		}
		return s.place(r, o.Targets[r].Rate, list)
	})
	const enoughCensuses = 3
	return o.Early && (s.history.Len() < enoughCensuses || (len(s.grown) > 0 && !s.grown[0].Steady))
}

func (s *userSource) record(round Round, tallies []model.Tally) {
	// The list is in memory already, so all of it is counted: the group that
	// matters may come last.
	amounts := make(map[uint64]float64, len(tallies))
	for _, t := range tallies {
		if t.Amount > 0 && t.Amount < math.MaxFloat32/2 {
			amounts[code.Hash(t.Group)] += t.Amount
		}
	}
	s.update(round, amounts, func(key uint64) model.Tally {
		t := tallies[slices.IndexFunc(tallies, func(t model.Tally) bool { return code.Hash(t.Group) == key })]
		return model.Tally{Group: clip(t.Group), Detail: clip(t.Detail), Advice: clip(t.Advice)}
	})
}

func isNotable(g grownGroup[model.Tally]) bool {
	return g.Steady && !g.Refilling && g.Amount >= notableItems && g.Amount >= notablePart*g.Now
}

// clip copies text, so that it keeps nothing larger alive.
func clip(text string) string { return strings.Clone(describe.Clip(text, maxText)) }
