package source

import (
	"cmp"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// matchRate picks the lines whose counts explain the expected number. The
// busiest line is often innocent: its items are only slow to go.
func matchRate(all []ancestry.Candidate, expected float64, contradicted func(ancestry.Candidate) bool) (lines []lineShare, sure bool) {
	match := func(c ancestry.Candidate) float64 {
		if contradicted != nil && c.Count < overwhelming && contradicted(c) {
			return 0
		}
		return similarity(c.Count, expected)
	}
	all = slices.DeleteFunc(byLine(all), func(c ancestry.Candidate) bool { return c.Count < fewSightings || match(c) == 0 })
	// A line in a library is often one that the user's code called before the trace began.
	if slices.ContainsFunc(all, isUsers) {
		all = slices.DeleteFunc(all, func(c ancestry.Candidate) bool { return !isUsers(c) && c.Count < manySightings })
	}
	if len(all) == 0 {
		return nil, false
	}
	slices.SortStableFunc(all, func(a, b ancestry.Candidate) int { return cmp.Compare(match(b), match(a)) })
	best := all[0]

	// Several lines may leak alike, and explain the growth only together.
	together, n := best.Count, 1
	for ; n < min(len(all), maxSuspects); n++ {
		const leastOfBest = 0.2
		next := all[n].Count
		if next < max(enoughSightings, leastOfBest*best.Count) || similarity(together+next, expected) <= similarity(together, expected) {
			break
		}
		together += next
	}
	if similarity(together, expected) < leastSimilarity {
		return nil, false
	}
	for _, c := range all[:n] {
		lines = append(lines, lineShare{c, c.Count / together})
	}
	rival := n < len(all) && match(all[n]) > rivalSimilarity*similarity(together, expected)
	return lines, best.Count >= enoughSightings && !rival && ((n == 1 && isUsers(best)) || best.Count >= manySightings)
}

func isUsers(c ancestry.Candidate) bool { return c.Stack.Owner == code.User }

// byLine joins the callers of one line, under the stack of the busiest.
func byLine(sorted []ancestry.Candidate) []ancestry.Candidate {
	var lines []ancestry.Candidate
	for _, c := range sorted {
		if i := slices.IndexFunc(lines, func(l ancestry.Candidate) bool { return l.Stack.Site() == c.Stack.Site() }); i >= 0 {
			if c.Count > rivalCaller*lines[i].Count {
				shared := *lines[i].Stack
				shared.Callers = code.CommonChain(shared.Callers, c.Stack.Callers)
				lines[i].Stack = &shared
			}
			lines[i].Count += c.Count
		} else {
			lines = append(lines, c)
		}
	}
	return lines
}

// Releases are subtracted, so a rival with so many times fewer is work in flight.
const dwarfed = 4

// matchAlone is for growth in bytes, where no count can be expected: a line is
// named only if it has no rival.
func matchAlone(all []ancestry.Candidate) (lines []lineShare, sure bool) {
	all = byLine(all)
	if len(all) == 0 || all[0].Count < enoughSightings {
		return nil, false
	}
	if len(all) > 1 && all[1].Count*dwarfed > all[0].Count {
		return nil, false
	}
	return []lineShare{{all[0], 1}}, all[0].Count >= 2*enoughSightings
}

// matchInC takes calls that are in order of likelihood. The first is sure if it is known to allocate, and has no rival in another function of the user's.
func matchInC(all []ancestry.Candidate) (lines []lineShare, sure bool) {
	all = slices.DeleteFunc(all, func(c ancestry.Candidate) bool { return c.Count < enoughSightings })
	if len(all) == 0 {
		return nil, false
	}
	first, same := all[0], all[:0:0]
	for _, c := range all {
		if c.Allocates == first.Allocates && c.Stack.Site() == first.Stack.Site() {
			same = append(same, c)
		}
	}
	rival := slices.ContainsFunc(all, func(c ancestry.Candidate) bool {
		return c.Allocates && c.Count*dwarfed > first.Count && c.Stack.Site() != first.Stack.Site() &&
			!slices.ContainsFunc(first.Stack.Chain(), func(f code.Frame) bool { return code.Enclosing(f.Function) == code.Enclosing(c.Stack.Site().Function) })
	})
	return []lineShare{{byLine(same)[0], 1}}, first.Allocates && !rival && first.Count >= manySightings
}
