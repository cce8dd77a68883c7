package source

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// largestItem is the most memory that one counted item can plausibly
	// explain. It is about the largest object that Kubernetes stores.
	largestItem = 2 << 20
	// largestSeries is the same for a series of metrics.
	largestSeries = 16 << 10
	// manyItems is the growth from which a group is named beside an allocation site.
	manyItems = 100
)

// place adds the census's groups to a resource's shortlist. Their units are
// unknown, so they are placed by what they can explain, not by size.
func (s *userSource) place(r model.Resource, rate float64, list []Candidate) []Candidate {
	// best is the position of the first candidate of the built-in sources, or -1.
	best := slices.IndexFunc(list, func(c Candidate) bool { return !c.FromUser() })
	// A gauge's unit is unknown too, so a few items may explain it. They cannot explain memory.
	fewWillDo := r.IsGauge() || (r != model.Heap && r != model.Memory && best < 0)

	var groups []Candidate
	notable := make(map[string]bool)
	for _, g := range s.grown {
		if g.Amount < notableItems && !fewWillDo {
			continue
		}
		c := newCandidate(g.Growth, s.census.Name+": "+g.group.Group, model.Count)
		if g.group.Detail != "" {
			c.What += " (" + g.group.Detail + ")"
		}
		c.Advice, c.kind, c.Weak = g.group.Advice, userGroup, !s.couldExplain(c.Rate, r, rate)
		notable[c.What] = isNotable(g)
		groups = append(groups, c)
	}
	if slices.ContainsFunc(s.grown, isNotable) {
		groups = slices.DeleteFunc(groups, func(c Candidate) bool { return c.Refilling })
	}
	for i, c := range shortlist(groups) {
		switch {
		case i == 0 && notable[c.What]:
			list = s.placeMain(c, list, best)
		case c.Steady || best < 0:
			c.kind = minorUserGroup
			list = append(list, c)
		}
	}
	return list
}

// placeMain inserts the census's main group before or after the best built-in
// candidate, and after the main groups that earlier censuses put there.
func (s *userSource) placeMain(c Candidate, list []Candidate, best int) []Candidate {
	afterMainGroups := func(at int) int {
		for at < len(list) && list[at].kind == userGroup {
			at++
		}
		return at
	}
	if best < 0 {
		return slices.Insert(list, afterMainGroups(0), c)
	}
	site := &list[best]
	switch unsure := site.kind.isAllocation() && site.kind != seriesAllocation && (!site.Steady || site.Refilling); {
	case unsure:
	case s.saysMoreThan(site, c.Rate):
		if s.countsSeries.Load() {
			advice := c.Advice
			c.setCause(site)
			if advice != "" {
				c.Advice = advice + deleteSeriesAdvice(site.Stack)
			}
		}
	default:
		// Neither is known to explain the other, so the site only says what grows beside it.
		at := afterMainGroups(best + 1)
		if at == best+1 && site.kind.isAllocation() && c.Growth >= manyItems && site.Rate <= c.Rate*largestItem {
			site.What += ", growing along with " + c.What
		}
		return slices.Insert(list, at, c)
	}
	return slices.Insert(list, best, c)
}

// couldExplain reports whether a group grows fast enough to be a fair part of a
// resource's rate, if its items are large but not outlandish.
func (s *userSource) couldExplain(groupRate float64, r model.Resource, rate float64) bool {
	const fairPart, itemBytes, itemCount = 0.25, 256 << 10, 10
	each := float64(itemBytes)
	switch {
	case r.IsGauge():
		return true
	case r.Unit() == model.Count:
		each = itemCount
	case s.countsSeries.Load():
		each = largestSeries
	}
	return groupRate*each >= fairPart*rate
}

// saysMoreThan reports whether a group says more than an allocation site: it counts
// what that site makes, or the site is a library's, which cannot say what holds the memory.
func (s *userSource) saysMoreThan(site *Candidate, groupRate float64) bool {
	if s.countsSeries.Load() {
		return site.kind == seriesAllocation && site.Rate <= groupRate*largestSeries
	}
	return site.kind == libraryAllocation && site.Rate <= groupRate*largestItem
}
