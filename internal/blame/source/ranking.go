package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// maxSuspects is how many suspects a resource gets.
	maxSuspects = 5
	// minorShare is the part of the growth, and of the first suspect's, below which another
	// is not worth a reader's time. One whose growth is not steady needs more of the first's.
	minorShare, minorWeakShare = 0.05, 0.5
	// FairShare of a resource's rate explains it. Memory may grow several times as fast as the live heap behind it.
	FairShare = 0.15
	// A cause that explains less than firmShare of the growth is weak.
	firmShare = 0.5
	// Up to errorShare of the growth may seem unexplained because rates are estimates.
	errorShare = 1.0 / 3
	// storeWeight marks down an informer's store. A growing cluster is no fault, so a leak of a fifth of the growth comes before it.
	storeWeight = 0.25
	// leadWeight keeps the first suspect first until another is clearly larger.
	leadWeight = 1.25
)

// A Ranking is the answer for one resource.
type Ranking struct {
	// Candidates are those worth reporting, the most likely first.
	Candidates []Candidate
	// Unexplained is the part of the growth that they leave, or 0 if that is within the error.
	Unexplained float64
	// Lead is the first of the measured candidates if it is firm, for the next ranking.
	Lead *Candidate
}

// Rank joins the candidates that are one cause, shares a resource's growth out among
// them, and orders them. lead, if not nil, is the cause that was found before.
func (o *Offers) Rank(r model.Resource, lead *Candidate) Ranking {
	whole := o.toExplain(r)
	all := o.keepLead(r, o.joined(r, whole), lead)
	all, whole = o.withoutPassing(r, all, whole)
	allot(all, whole.high)
	weight := func(c *Candidate) float64 {
		w := min(c.Weight(), c.explains)
		if c.Holder != nil && c.Holder.Informer {
			w *= storeWeight
		}
		if lead != nil && c.SameCause(lead.Suspect) {
			w *= leadWeight
		}
		return w
	}
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Compare(weight(&b), weight(&a)) })

	var ranking Ranking
	list := shortlist(all, whole.low)
	if len(list) > 0 && !list[0].Weak && !list[0].NeedsTrace {
		ranking.Lead = new(list[0])
	}
	for _, count := range o.counted {
		list = count.addTo(list, r, whole.low)
	}
	ranking.Candidates = list[:min(len(list), maxSuspects)]
	for i := range ranking.Candidates {
		o.nameCallers(&ranking.Candidates[i])
	}
	ranking.Unexplained = unexplained(list)
	return ranking
}

// keepLead offers the cause that was found before, as old evidence, if no census shows it growing steadily now.
// A leak may pause, and sampling may miss it for a while.
func (o *Offers) keepLead(r model.Resource, all []Candidate, lead *Candidate) []Candidate {
	if lead == nil {
		return all
	}
	same := func(c Candidate) bool { return c.SameCause(lead.Suspect) }
	if slices.ContainsFunc(all, func(c Candidate) bool { return same(c) && (c.Steady || c.Refilling) }) {
		return all
	}
	kept := *lead
	kept.old = true
	// It is in doubt if the resource goes on growing, and censuses that were all taken show nothing of it.
	goesOn := map[model.Resource]bool{model.Heap: o.totals.heap.Steady, model.Memory: o.totals.heap.Steady, model.Goroutines: o.totals.goroutines.Steady}
	stillCounted := slices.ContainsFunc(o.counted, func(u userCount) bool { return u.groups[0].Steady && u.groups[0].group == lead.group })
	kept.Weak = goesOn[r] && !o.anyMissed && !stillCounted && !slices.ContainsFunc(all, same)
	return append(slices.DeleteFunc(all, same), kept)
}

// withoutPassing leaves out the growth that is no leak of its own: that of groups which have been seen
// to empty, if the others explain the leak, and the serving ends of the process's own connections.
func (o *Offers) withoutPassing(r model.Resource, all []Candidate, whole bounds) ([]Candidate, bounds) {
	var lasting float64
	for _, c := range all {
		if c.Steady && !c.Refilling {
			lasting += c.Rate
		}
	}
	passes := func(c Candidate) bool { return c.Refilling && lasting > 0 && lasting >= FairShare*o.Rises[r].Rate }
	for _, c := range all {
		if passes(c) || c.serverSide {
			whole.low = max(0, whole.low-c.Rate)
		}
	}
	return slices.DeleteFunc(all, passes), whole
}

// How far a candidate's growth can be relied on.
const (
	unsteady = iota
	outdated
	sampled
	counted
)

func (c *Candidate) strength() int {
	switch {
	case !c.Steady:
		return unsteady
	case c.old:
		return outdated
	case c.kind.isAllocation() && c.Holder == nil:
		return sampled
	}
	return counted
}

// allot shares the growth out, to the strongest evidence first. So an old count
// gives way to what is seen now, and only as far as that explains the growth.
func allot(all []Candidate, whole float64) {
	left := whole
	for strength := counted; strength >= unsteady; strength-- {
		room := left
		for i := range all {
			c := &all[i]
			if c.strength() != strength {
				continue
			}
			if c.explains = c.Rate; c.serverSide {
				c.explains *= serverSideWeight
			}
			if room < whole {
				c.explains = min(c.explains, max(0, room))
			}
			left -= c.explains
		}
		if whole == 0 {
			left = 0 // nothing is known to run out
		}
	}
}

// shortlist copies the ordered candidates that are not minor, and gives them their shares of the whole.
func shortlist(all []Candidate, whole float64) (kept []Candidate) {
	var sum float64
	for _, c := range all {
		if c.Steady || !all[0].Steady {
			sum += c.explains
		}
	}
	whole = max(whole, sum)
	for _, c := range all {
		least := minorShare
		if !c.Steady {
			least = minorWeakShare
		}
		chance := c.Unit == model.Count && !c.Steady && c.Growth < countGrain
		if c.Score <= 0 || chance || c.explains < minorShare*whole || min(c.Weight(), c.explains) < least*min(all[0].Weight(), all[0].explains) {
			continue
		}
		// One cause may be several groups, such as the pipes and the pidfd of a child.
		var cause float64
		for _, other := range all {
			if other.SameCause(c.Suspect) && other.symptom == c.symptom {
				cause += other.explains
			}
		}
		c.Share, c.Weak = min(1, c.explains/whole), c.Weak || !c.Steady || cause < firmShare*whole
		kept = append(kept, c)
	}
	return kept
}

func unexplained(list []Candidate) float64 {
	left := 1.0
	for _, c := range list {
		if !c.symptom && !c.repeated {
			left -= c.Share
		}
	}
	if left < 2*minorShare || (left < errorShare && !list[0].Weak) {
		return 0
	}
	return left
}

// nameCallers says for whom the growth is, if a candidate's line is in a helper that others use too.
func (o *Offers) nameCallers(c *Candidate) {
	if o.Code == nil {
		return
	}
	callers := o.Code.CallersOfShared(c.chain)
	for i := range callers {
		callers[i] = code.Short(code.Enclosing(callers[i]))
	}
	if callers = slices.Compact(callers); len(callers) > 0 {
		c.What += ", for calls from " + strings.Join(callers, ", from ")
	}
}
