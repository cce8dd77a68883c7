package source

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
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
	census  model.Census
	runtime target.Runtime
	groups[model.Tally]
	// countsSeries is set by promguard's census when it is taken.
	countsSeries atomic.Bool

	cost userCost
	// liveHeap is that of the last round.
	liveHeap uint64
}

func (s *userSource) Explains(r model.Resource) bool {
	if len(s.census.Resources) == 0 {
		return r == model.Heap || r == model.Memory
	}
	return slices.Contains(s.census.Resources, r)
}

func (s *userSource) Refocus(model.Resource) { s.refocus(false) }

func (s *userSource) Plan(round Round) *Census {
	// A census of unknown cost may wait for a cache that is being filled, and then copy all of it. A baseline can wait.
	before := s.liveHeap
	if s.liveHeap = round.Runtime.LiveHeap; round.Baseline() && s.census.Cost == nil && s.liveHeap > before+before/4 {
		return nil
	}
	take := s.cost.plan(round, s.census.Cost)
	var tallies []model.Tally
	return &Census{
		Name: s.census.Name, Price: take.price, Slow: true,
		Take: func(ctx context.Context) (err error) {
			tallies, err = take.measure(model.WatchForSeries(ctx, &s.countsSeries), s.census, s.runtime)
			return err
		},
		Record: func(err error) bool {
			s.cost.record(take)
			if err != nil {
				return false
			}
			s.record(round, tallies)
			return s.cost.isHigh() && len(s.grown) > 0 && isNotable(s.grown[0])
		},
	}
}

func (s *userSource) Offer(o *Offers) bool {
	var groups []Candidate
	notable := make(map[string]bool)
	for _, g := range s.grown {
		c := newCandidate(g.Growth, s.census.Name+": "+g.group.Group, model.Count)
		c.group, c.Advice, c.kind, c.explains = c.What, g.group.Advice, userGroup, c.Rate
		if g.group.Detail != "" {
			c.What += " (" + g.group.Detail + ")"
		}
		if notable[c.group] = isNotable(g); !c.Refilling || !slices.ContainsFunc(s.grown, isNotable) {
			groups = append(groups, c)
		}
	}
	// A gauge's unit is unknown, so the groups are its measure.
	for _, r := range s.census.Resources {
		if r.IsGauge() {
			o.Add(r, groups...)
		}
	}
	if groups = shortlist(groups, 0); len(groups) > 0 {
		o.counted = append(o.counted, userCount{s.Explains, groups, notable[groups[0].group], s.countsSeries.Load()})
	}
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
