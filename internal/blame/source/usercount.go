package source

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// largestItem is the most memory that one counted item can plausibly
	// explain. It is about the largest object that Kubernetes stores.
	largestItem = 2 << 20
	// largestSeries is the same for a series of metrics. One of a summary with objectives takes 16 KiB.
	largestSeries = 64 << 10
	// manyItems is the growth from which a group is named beside an allocation site.
	manyItems = 100
)

// A userCount is the groups that grew in one of the user's censuses. The size of
// their items is unknown, so they are placed by what they can explain.
type userCount struct {
	explains func(model.Resource) bool
	// groups are ordered, and have their shares of the census.
	groups []Candidate
	// notable says that the first has grown enough to be a cause.
	notable bool
	series  bool
}

// joinSeries names the metric whose series an allocation site or a holder is seen to grow by.
func (u *userCount) joinSeries(r model.Resource, all []Candidate) {
	if !u.series || !u.notable || !u.explains(r) {
		return
	}
	g := u.groups[0]
	i := slices.IndexFunc(all, func(c Candidate) bool { return c.kind == seriesAllocation && c.Rate <= g.Rate*largestSeries })
	if i < 0 {
		return
	}
	site := &all[i]
	site.What, site.Growth, site.Unit, site.Steady = g.What, g.Growth, g.Unit, true
	site.kind, site.group = userGroup, g.group
	if g.Advice != "" {
		site.Advice = g.Advice + deleteSeriesAdvice(site.Stack)
	}
}

// addTo adds the groups that no measured candidate stands for to a resource's shortlist.
func (u *userCount) addTo(list []Candidate, r model.Resource, whole float64) []Candidate {
	if !u.explains(r) || r.IsGauge() {
		return list
	}
	// best is the position of the first candidate that was measured, or -1.
	best := slices.IndexFunc(list, func(c Candidate) bool { return c.IsMeasured() })
	for i, g := range u.groups {
		// A few items may explain a count. They cannot explain memory.
		few := g.Growth < notableItems && (r.Unit() == model.Bytes || best >= 0)
		if few || slices.ContainsFunc(list, func(c Candidate) bool { return c.group == g.group }) {
			continue
		}
		at, share := len(list), 0.0
		switch main := i == 0 && u.notable; {
		case best < 0 || (main && list[best].isUnsure()):
			if share = g.Share * u.mostShare(g.Rate, r, whole); best >= 0 {
				at = best
			}
			g.repeated = i == 0 && at > 0
			for j := range list[at:] {
				list[at+j].repeated = true
			}
		case main && !u.series && list[best].kind == libraryAllocation && u.mostShare(g.Rate, r, list[best].Rate) >= firmShare:
			// A library's allocation site cannot say what holds the memory.
			at, share, g.repeated = best, list[best].Share, true
		case main:
			// Neither is known to explain the other, so the site only says what grows beside it.
			if site := &list[best]; site.kind.isAllocation() && site.Holder == nil && g.Growth >= manyItems && site.Rate <= g.Rate*largestItem {
				site.What += ", growing along with " + g.What
			}
			at = best + 1
		case !g.Steady:
			continue
		}
		g.Share, g.Weak, g.explains = share, !g.Steady || share < firmShare, 0
		if list = slices.Insert(list, at, g); at <= best {
			best++
		}
	}
	return list
}

// isUnsure reports whether a candidate's growth may well be chance, or may not last.
func (c *Candidate) isUnsure() bool {
	return !c.Steady || (c.Refilling && c.kind.isAllocation())
}

// mostShare is the part of a resource's growth that a group explains if its items are large, but not outlandish.
func (u *userCount) mostShare(groupRate float64, r model.Resource, whole float64) float64 {
	const itemBytes, itemCount = 128 << 10, 20
	each := float64(itemBytes)
	switch {
	case whole == 0:
		return 1
	case r.Unit() == model.Count:
		each = itemCount
	case u.series:
		each = largestSeries
	}
	return min(1, groupRate*each/whole)
}
