package blame

import "slices"

const (
	// largestItem is the most memory that one counted item can plausibly
	// explain. It is about the largest object that Kubernetes stores.
	largestItem = 2 << 20
	// largestSeries is the same for a series of metrics.
	largestSeries = 16 << 10
	// manyItems is the growth from which a group is named beside an allocation site.
	manyItems = 100
)

// withCustom adds the user's groups to a resource's shortlist. Their units are
// unknown, so they are placed by what they can explain, not by size.
func (v *Investigator) withCustom(resource string, builtin []story) []story {
	var first, second, last []story
	for _, c := range v.custom {
		if !c.explains(resource) {
			continue
		}
		var stories []story
		notable := make(map[string]bool)
		for _, g := range c.grown {
			if g.Amount < notableItems && !isGauge(resource) && (resource == heap || resource == memory || len(builtin) > 0) {
				continue // too few to explain it
			}
			s := newStory(g.Growth, c.Name+": "+g.group.Group)
			if g.group.Detail != "" {
				s.What += " (" + g.group.Detail + ")"
			}
			s.Advice, s.custom = g.group.Advice, true
			s.series = c.Name == SeriesCensus
			s.doubtful = !covers(&s, resource, v.rates[resource])
			notable[s.What] = isNotable(g)
			stories = append(stories, s)
		}
		for i, s := range shortlist(stories) {
			switch {
			case i > 0 || !notable[s.What]:
				if s.steady || len(builtin) == 0 {
					last = append(last, s)
				}
			case len(builtin) == 0, builtin[0].allocation && !builtin[0].steady && !builtin[0].series:
				first = append(first, s)
			case accountsFor(&s, &builtin[0]):
				if s.series {
					advice := s.Advice
					if s.follow(&builtin[0]); advice != "" {
						s.Advice = advice
					}
				}
				first = append(first, s)
			default:
				// Neither is known to explain the other, so the first says only what was seen.
				if best := &builtin[0]; len(second) == 0 && best.allocation && s.Growth >= manyItems && best.rate <= s.rate*largestItem {
					best.What += ", growing along with " + s.What
				}
				second = append(second, s)
			}
		}
	}
	lead := min(len(builtin), 1)
	return slices.Concat(first, builtin[:lead], second, builtin[lead:], last)
}

// covers reports whether a group of the user's grows fast enough to be a fair
// part of a resource's rate, if its items are large but not outlandish.
func covers(group *story, resource string, rate float64) bool {
	const fairPart, itemBytes, itemCount = 0.25, 256 << 10, 10
	var each float64
	switch {
	case isGauge(resource):
		return true // its unit is unknown too
	case resource != heap && resource != memory && resource != offheap:
		each = itemCount
	case group.series:
		each = largestSeries
	default:
		each = itemBytes
	}
	return group.rate*each >= fairPart*rate
}

// accountsFor reports whether a group of the user's says more than the best of
// the built-in suspects: it counts what that allocation site makes, or the
// site is a library's, which cannot say what holds the memory.
func accountsFor(group, best *story) bool {
	switch {
	case !best.allocation:
		return false
	case group.series:
		return best.series && best.rate <= group.rate*largestSeries
	}
	return !best.series && best.foreign && best.rate <= group.rate*largestItem
}
