package blame

import (
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
)

// shortlists are the candidates worth reporting for each target.
type shortlists map[model.Resource][]source.Candidate

// offered is what the sources offer at one step.
type offered struct {
	*source.Offers
	// inconclusive are the sources whose next censuses may change their offers.
	inconclusive []*scheduledSource
}

func (v *Investigator) gatherOffers() offered {
	v.round.Early = v.pace.rounds < 2*quickRounds
	v.tracer.attribution.BeginOffers()
	// Censuses are at most that old while none is refused.
	staleBefore := v.clock() - 2*v.oldAge()
	o := offered{Offers: &source.Offers{Round: v.round, Code: v.code, StaleBefore: staleBefore.Seconds()}}
	for _, s := range v.sources {
		if s.Offer(o.Offers) && s.note == "" {
			o.inconclusive = append(o.inconclusive, s)
		}
	}
	return o
}

func (v *Investigator) shortlists(offers *source.Offers) shortlists {
	lists, confirmed := shortlists{}, shortlists{}
	for resource, target := range v.round.Targets {
		list := offers.Shortlist(resource)
		// A leak that pauses, or that sampling misses for a while, keeps its suspects.
		if last := v.confirmed[resource]; last != nil && (len(list) == 0 || !list[0].Steady) {
			list = last
		}
		lists[resource] = list
		if target.Leak && len(list) > 0 && list[0].Steady && !list[0].NeedsTrace {
			confirmed[resource] = list
		}
	}
	v.confirmed = confirmed
	return lists
}

func (v *Investigator) report(lists shortlists, offers offered) Report {
	r := Report{Found: model.Explanations{}, Settled: true}
	for resource, list := range lists {
		var found model.Explanation
		for _, c := range list {
			if c.Seen < offers.StaleBefore {
				seen := v.began.Add(time.Duration(c.Seen * float64(time.Second)))
				c.What += " (an old count, of " + seen.UTC().Format("2006-01-02 15:04 MST") + ")"
			}
			found.Suspects = append(found.Suspects, c.Suspect)
		}
		r.Found[resource] = found
		// A leak's warning does not wait for what is only growing.
		if v.round.Targets[resource].Leak == v.leak && !v.settled(resource, list, offers.inconclusive) {
			r.Settled = false
		}
	}

	due := v.pace.censusDue - v.clock()
	for _, s := range v.sources {
		if s.note != "" {
			r.Notes = append(r.Notes, s.note)
		}
		if s.pending != nil {
			due = min(due, v.pace.scaled(time.Second))
		}
	}
	if offers.Offers != nil {
		r.Notes = append(r.Notes, offers.Notes...)
	}
	needed, _ := v.needsTrace(lists)
	if note := v.traceNote(); needed && note != "" {
		r.Notes = append(r.Notes, note)
	}
	if v.tracer.running() {
		due = min(due, v.tracer.pause)
	} else if wait := v.pace.traceDue - v.clock(); needed && v.canTrace() && wait > 0 {
		due = min(due, wait)
	}
	r.Next = max(due, time.Millisecond)
	return r
}

// settled reports whether waiting is unlikely to improve a resource's first suspect.
func (v *Investigator) settled(resource model.Resource, list []source.Candidate, inconclusive []*scheduledSource) bool {
	explains := func(s *scheduledSource) bool { return s.note == "" && s.Explains(resource) }
	if slices.ContainsFunc(inconclusive, explains) {
		return false
	}
	if len(list) == 0 {
		return !v.round.Early || !slices.ContainsFunc(v.sources, explains)
	}
	// A group of the user's may be first only because the built-in censuses have yet to find anything.
	builtinAnswered := resource.IsGauge() || slices.ContainsFunc(list, func(c source.Candidate) bool { return c.Steady && !c.FromUser() })
	if v.round.Early && (!list[0].Steady || !builtinAnswered) {
		return false
	}
	traceComing := v.canTrace() && v.pace.fruitless == 0 && v.pace.hasBudget(v.leak)
	return !list[0].NeedsTrace || (!v.tracer.running() && !traceComing)
}
