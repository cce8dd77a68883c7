package blame

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/ledger"
)

const (
	// A line is named on fewSightings, and is sure on enoughSightings if their
	// number rose meanwhile. With overwhelming ones no other group need agree.
	fewSightings, enoughSightings, manySightings, overwhelming = 2, 3, 8, 32
	// Where more evidence comes quickly it is waited for: nothing is sure before
	// shortestWatch, and only manySightings are before shortWatch.
	shortestWatch, shortWatch = 150 * time.Millisecond, time.Second
	// leastFit is how far a line's count may be from what the census expects.
	// Rates wander on a busy machine, and one call may leave several items.
	leastFit = 0.3
	// rivalFit is how close a second line must come to put the first in doubt.
	rivalFit = 0.6
	// A line is checked again when its group has grown staleGrowth times over,
	// or its rate no longer fits: what filled a pool at first may not be what
	// leaks later. Growth alone puts it in doubt only at twice that, unconfirmed.
	staleGrowth, staleFit = 4, 0.4
	maxFindings           = 2 * maxGrowers
)

// A question gets a trace's tally for a group, and perhaps a test for lines
// that other evidence speaks against.
type question func() (tally ancestry.Tally, contradicted func(ancestry.Candidate) bool)

// A place is a line with its share of a group's growth.
type place struct {
	ancestry.Candidate
	share float64
}

// An answer is what traces say of one group.
type answer struct {
	places []place
	firm   bool
	// open is set while it is not firm, or is to be checked again, and doubtful
	// unless that check is only routine.
	open, doubtful bool
}

// A finding is an answer that is remembered.
type finding struct {
	answer
	then ledger.Growth // the group, when the answer became firm
	// stale is set once it is to be checked again, and shaken once there is cause to doubt it.
	stale, shaken bool
	// lead is the best line so far, and sightings its count when it took the lead.
	lead      Frame
	sightings float64
	asked     int // the reading at which it was last worked out
}

// attribute answers for a group whose rate says how many items to expect.
func (t *tracer) attribute(g ledger.Growth, ask question) answer {
	return t.remember(g, func() ([]place, bool) {
		tally, contradicted := ask()
		places, sure := matchRate(tally.Candidates, g.Rate*tally.Watched.Seconds(), contradicted)
		return places, sure && tally.Watched >= shortestWatch && (tally.Watched >= shortWatch || places[0].Count >= manySightings)
	})
}

// remember works an answer out once for each reading of the trace. It is firm
// only when the same line has gone on leaving things behind, which one that
// merely has work in flight does not.
func (t *tracer) remember(g ledger.Growth, work func() (places []place, sure bool)) answer {
	f := t.findings[g.Key]
	if f == nil {
		if len(t.findings) >= maxFindings {
			t.forgetUnused()
		}
		f = &finding{asked: -1}
		t.findings[g.Key] = f
	}
	t.used[g.Key] = true
	moved := g.Rising && math.Abs(g.Now-f.then.Now) >= manySightings && fit(g.Rate, f.then.Rate) < staleFit
	if grown := g.Amount / max(f.then.Amount, manySightings); f.firm {
		f.shaken = f.shaken || moved || grown > 2*staleGrowth
		f.stale = f.stale || f.shaken || grown > staleGrowth
	}
	if (!f.firm || f.stale) && f.asked != t.readings && t.evidence != nil {
		f.asked = t.readings
		places, sure := work()
		switch {
		case len(places) > 0 && places[0].Stack.Site() != f.lead:
			f.lead, f.sightings = places[0].Stack.Site(), places[0].Count
		case sure && places[0].Count > f.sightings:
			*f = finding{answer: answer{places: places, firm: true}, then: g, asked: f.asked}
		}
		if !f.firm {
			f.places = places
		}
	}
	f.open, f.doubtful = !f.firm || f.stale, !f.firm || f.shaken
	return f.answer
}

// matchRate picks the lines whose counts explain the expected number. The
// busiest line is often innocent: its items are only slow to go.
func matchRate(all []ancestry.Candidate, expected float64, contradicted func(ancestry.Candidate) bool) (places []place, sure bool) {
	fitOf := func(c ancestry.Candidate) float64 {
		if contradicted != nil && c.Count < overwhelming && contradicted(c) {
			return 0
		}
		return fit(c.Count, expected)
	}
	all = slices.DeleteFunc(byLine(all), func(c ancestry.Candidate) bool { return c.Count < fewSightings || fitOf(c) == 0 })
	// A line in a library is often a descent from the user's code that began
	// before the trace did.
	if slices.ContainsFunc(all, isUsers) {
		all = slices.DeleteFunc(all, func(c ancestry.Candidate) bool { return !isUsers(c) && c.Count < manySightings })
	}
	if len(all) == 0 {
		return nil, false
	}
	slices.SortStableFunc(all, func(a, b ancestry.Candidate) int { return cmp.Compare(fitOf(b), fitOf(a)) })
	best := all[0]

	// Several lines may leak alike, and explain the growth only together.
	together, n := best.Count, 1
	for ; n < min(len(all), maxSuspects); n++ {
		const minor = 0.2
		next := all[n].Count
		if next < max(enoughSightings, minor*best.Count) || fit(together+next, expected) <= fit(together, expected) {
			break
		}
		together += next
	}
	if fit(together, expected) < leastFit {
		return nil, false
	}
	for _, c := range all[:n] {
		places = append(places, place{c, c.Count / together})
	}
	rival := n < len(all) && fitOf(all[n]) > rivalFit*fit(together, expected)
	return places, best.Count >= enoughSightings && !rival && (n == 1 && isUsers(best) || best.Count >= manySightings)
}

func isUsers(c ancestry.Candidate) bool { return c.Stack.Owner == code.User }

// byLine joins the callers of one line, under the stack of the busiest.
func byLine(sorted []ancestry.Candidate) []ancestry.Candidate {
	var lines []ancestry.Candidate
	for _, c := range sorted {
		if i := slices.IndexFunc(lines, func(l ancestry.Candidate) bool { return l.Stack.Site() == c.Stack.Site() }); i >= 0 {
			lines[i].Count += c.Count
		} else {
			lines = append(lines, c)
		}
	}
	return lines
}

// matchAlone is for growth in bytes, where no count can be expected: a line is
// named only if it has no rival.
func matchAlone(all []ancestry.Candidate) (places []place, sure bool) {
	all = byLine(all)
	if len(all) == 0 || all[0].Count < enoughSightings {
		return nil, false
	}
	// Mappings are netted, so a small rival is work in flight.
	const dwarfed = 4
	if len(all) > 1 && all[1].Count*dwarfed > all[0].Count {
		return nil, false
	}
	return []place{{all[0], 1}}, all[0].Count >= 2*enoughSightings
}

// locate gives a story the line that acquires a kind and does not release it.
func (v *Investigator) locate(s *story, g ledger.Growth, kind ancestry.Kind, counted bool) {
	if kind == 0 {
		return
	}
	t := &v.tracer
	g.Key ^= code.Hash("call") + uint64(kind) // the keys of censuses may coincide
	var found answer
	if counted {
		found = t.attribute(g, func() (ancestry.Tally, func(ancestry.Candidate) bool) {
			return t.evidence.Unreleased(kind), nil
		})
	} else {
		found = t.remember(g, func() ([]place, bool) { return matchAlone(t.evidence.Unreleased(kind).Candidates) })
	}
	s.open = found.open
	if len(found.places) > 0 {
		s.place(found.places[0].Stack)
		s.doubtful = found.doubtful
	}
}
