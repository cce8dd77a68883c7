package blame

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

// maxSearchNote leaves the rest of a message to the finding and its suspect.
const maxSearchNote = describe.MaxMessage / 3

// rankings has the answer for each rise.
type rankings map[model.Resource]source.Ranking

// offered is what the sources offer at one step.
type offered struct {
	*source.Offers
	// inconclusive are the sources whose next censuses may change their offers.
	inconclusive []*scheduledSource
	// notes has what each source said of its limits.
	notes map[*scheduledSource][]string
}

func (v *Investigator) gatherOffers() offered {
	v.round.Early = v.pace.rounds < 2*quickRounds
	v.tracer.attribution.BeginOffers()
	// Censuses are at most that old while none is refused.
	staleBefore := v.clock() - 2*v.oldAge()
	o := offered{Offers: &source.Offers{Round: v.round, Code: v.code, StaleBefore: staleBefore.Seconds()}, notes: map[*scheduledSource][]string{}}
	for _, s := range v.sources {
		o.Missed, o.Notes = s.note != "", nil
		if s.Offer(o.Offers) && s.note == "" {
			o.inconclusive = append(o.inconclusive, s)
		}
		o.notes[s] = o.Notes
	}
	return o
}

// rank ranks each rise's candidates. A leak keeps the cause that was found until better evidence contradicts it.
func (v *Investigator) rank(offers *source.Offers) rankings {
	all, leads := rankings{}, map[model.Resource]*source.Candidate{}
	for resource, rise := range v.round.Rises {
		if all[resource] = offers.Rank(resource, v.leads[resource]); rise.Leak {
			leads[resource] = cmp.Or(all[resource].Lead, v.leads[resource])
		}
	}
	v.leads = leads
	return all
}

func (v *Investigator) report(rankings rankings, offers offered) Report {
	r := Report{Found: model.Explanations{}, Settled: true}
	due, waiting := v.untilNextRound()
	note := func(texts ...string) {
		for _, text := range texts {
			if text != "" && !slices.Contains(r.Notes, text) {
				r.Notes = append(r.Notes, text)
			}
		}
	}
	for _, s := range v.sources {
		note(s.note)
		note(offers.notes[s]...)
		if s.pending != nil {
			due = min(due, v.pace.scaled(time.Second))
		}
	}
	needed, _ := v.needsTrace(rankings)
	if needed {
		note(v.traceNote())
	}
	for _, resource := range slices.Sorted(maps.Keys(rankings)) {
		ranking := rankings[resource]
		found := model.Explanation{Unexplained: ranking.Unexplained}
		for _, c := range ranking.Candidates {
			if c.Seen < offers.StaleBefore {
				seen := v.began.Add(time.Duration(c.Seen * float64(time.Second)))
				c.What += " (an old count, of " + seen.UTC().Format("2006-01-02 15:04 MST") + ")"
			}
			found.Suspects = append(found.Suspects, c.Suspect)
		}
		limits, delays := v.obstacles(resource, ranking, offers, waiting)
		note(delays...)
		found.SearchNote = describe.Clip(strings.Join(slices.Concat(limits, delays), "; "), maxSearchNote)
		if found.SearchNote == "" && found.Unexplained > 0 {
			found.SearchNote = v.plainReason(resource)
		}
		r.Found[resource] = found
		// A leak's warning does not wait for what is only growing.
		if v.round.Rises[resource].Leak == v.leak && !v.settled(resource, ranking.Candidates, offers.inconclusive) {
			r.Settled = false
		}
	}

	if v.tracer.running() {
		due = min(due, v.tracer.pause)
	} else if wait := v.pace.traceDue - v.clock(); needed && v.canTrace() && wait > 0 {
		due = min(due, wait)
	}
	r.Next = max(due, time.Millisecond)
	return r
}

// obstacles says what keeps a resource's answer from being whole: the work that was not done, and the work that is still to come.
func (v *Investigator) obstacles(resource model.Resource, ranking source.Ranking, offers offered, waiting string) (limits, delays []string) {
	if list := ranking.Candidates; len(list) > 0 && list[0].NeedsTrace && (list[0].Weak || list[0].Function == "") {
		if limits = append(limits, v.traceNote()); limits[0] == "" {
			limits[0] = "no execution trace has shown the line yet"
		}
	}
	if ranking.Unexplained > 0 {
		delays = append(delays, waiting)
		for _, s := range v.sources {
			if s.Explains(resource) && s.note != "" {
				limits = append(limits, s.note)
			} else if s.Explains(resource) {
				limits, delays = append(limits, offers.notes[s]...), append(delays, s.progress)
			}
		}
	}
	isEmpty := func(text string) bool { return text == "" }
	return slices.DeleteFunc(limits, isEmpty), slices.DeleteFunc(delays, isEmpty)
}

// plainReason says why growth is unexplained, when nothing has held the search up.
func (v *Investigator) plainReason(resource model.Resource) string {
	switch {
	case !slices.ContainsFunc(v.sources, func(s *scheduledSource) bool { return s.Explains(resource) }):
		return "no census in Options.Censuses is for this resource"
	case v.round.Early:
		return "the search is under way"
	case resource == model.Heap || resource == model.Memory:
		return "no allocation site, holder or group has grown steadily by that much; the heap profile needs a few MiB at one site"
	}
	return "no group has grown steadily by that much"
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
	builtinAnswered := resource.IsGauge() || slices.ContainsFunc(list, func(c source.Candidate) bool { return c.Steady && c.IsMeasured() })
	if v.round.Early && (!list[0].Steady || !builtinAnswered) {
		return false
	}
	traceComing := v.canTrace() && v.pace.fruitless == 0
	return !list[0].NeedsTrace || (!v.tracer.running() && !traceComing)
}
