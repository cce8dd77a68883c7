package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// maxGrown is how many growing groups of a census are described. An
	// informer, the widest leak we know, has about ten stacks.
	maxGrown = 20
	// maxCounted bounds the groups of one census while it is being taken.
	maxCounted = 2048
	// countGrain is the least growth of a count that is more than chance.
	countGrain = 2
)

// groups are the groups of one kind of census over time. D describes a group.
type groups[D any] struct {
	history growth.History
	grown   []grownGroup[D]
	// total is the number of items at the last census.
	total int
}

// A grownGroup is a group that grew.
type grownGroup[D any] struct {
	growth.Growth
	group D
}

// update records a census, and describes only the groups that grew.
func (s *groups[D]) update(round Round, amounts map[uint64]float64, describe func(key uint64) D) {
	s.grown = nil
	if round.Baseline() {
		s.history.Baseline(round.Time, amounts)
		return
	}
	s.history.Record(round.Time, amounts)
	for _, g := range s.history.Grown() {
		if len(s.grown) == maxGrown {
			break
		}
		s.grown = append(s.grown, grownGroup[D]{g, describe(g.Key)})
	}
}

// Reset implements [Source].
func (s *groups[D]) Reset() {
	s.history.Reset()
	s.grown, s.total = nil, 0
}

// refocus starts the comparison afresh, unless some group is growing steadily
// and these groups are not of the resource in question.
func (s *groups[D]) refocus(inQuestion bool) {
	if inQuestion || !slices.ContainsFunc(s.grown, func(g grownGroup[D]) bool { return g.Steady }) {
		s.history.Refocus()
	}
}

// worthTaking reports whether a costly census of n items could tell anything.
func (s *groups[D]) worthTaking(round Round, n int) bool {
	if s.history.Len() == 0 {
		return true
	}
	if round.Baseline() {
		// A stable process is spared: its last baseline is still true.
		const drift = 8
		return max(n-s.total, s.total-n) > drift+s.total/16
	}
	return n > s.total || len(s.grown) > 0
}

// A counter collects one census. It keeps a sample of each group to describe it by.
type counter[S any] struct {
	amounts map[uint64]float64
	samples map[uint64]S
}

func newCounter[S any]() counter[S] {
	return counter[S]{make(map[uint64]float64), make(map[uint64]S)}
}

// add counts amount, and reports whether the group is new and wants a sample.
func (t counter[S]) add(key uint64, amount float64) (first bool) {
	_, known := t.amounts[key]
	if !known && len(t.amounts) >= maxCounted {
		return false
	}
	t.amounts[key] += amount
	return !known
}

func (t counter[S]) sample(key uint64) S { return t.samples[key] }

func (t counter[S]) largestFirst() []uint64 {
	return slices.SortedFunc(maps.Keys(t.amounts), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(t.amounts[b], t.amounts[a]), cmp.Compare(a, b))
	})
}

// A frameBuffer looks up one stack after another in the same space.
type frameBuffer []model.Frame

func (b *frameBuffer) of(s target.Stack) []model.Frame {
	*b = s.Frames(*b)
	return *b
}

// isBuiltin is Explains for the cheap censuses: one leak shows in many resources.
func isBuiltin(r model.Resource) bool { return !r.IsGauge() }
