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
	// minorShare is the part of the first suspect's growth below which another
	// is not worth a reader's time. One whose growth is not steady needs more.
	minorShare, minorWeakShare = 0.05, 0.5
	// FairShare of a resource's rate explains it. Memory may grow several times as fast as the live heap behind it.
	FairShare = 0.15
)

// Offers are what the sources have found, by resource.
type Offers struct {
	// Round is the latest.
	Round
	// Notes say what limits a source.
	Notes []string
	// A census from before the time StaleBefore is out of date.
	StaleBefore float64
	// Code, if set, tells which helpers are shared.
	Code *code.Map

	ranked  map[model.Resource][]Candidate
	placers []func(model.Resource, []Candidate) []Candidate
}

// Add offers candidates whose growth is in the resource's own unit.
func (o *Offers) Add(r model.Resource, candidates ...Candidate) {
	if o.ranked == nil {
		o.ranked = make(map[model.Resource][]Candidate)
	}
	o.ranked[r] = rank(append(o.ranked[r], candidates...))
}

// Place is for candidates that cannot be ranked by size. It has place insert them into each shortlist.
func (o *Offers) Place(place func(r model.Resource, shortlist []Candidate) []Candidate) {
	o.placers = append(o.placers, place)
}

// Of returns what has been added for a resource, the largest first. It must not be changed.
func (o *Offers) Of(r model.Resource) []Candidate { return o.ranked[r] }

// Shortlist returns the candidates that are worth reporting for a resource.
func (o *Offers) Shortlist(r model.Resource) []Candidate {
	ranked := o.ranked[r]
	if o.lastingExplains(r, ranked) {
		ranked = slices.DeleteFunc(slices.Clone(ranked), func(c Candidate) bool { return c.Refilling })
	}
	list := shortlist(ranked)
	for _, place := range o.placers {
		list = place(r, list)
	}
	// A fresh answer comes before an old one of another cause.
	if i := slices.IndexFunc(list, func(c Candidate) bool { return c.Steady && !c.Weak && !o.isStale(c) }); i > 0 {
		if fresh := list[i]; o.isStale(list[0]) && fresh.kind != minorUserGroup && fresh.Site() != list[0].Site() {
			list = slices.Insert(slices.Delete(list, i, i+1), 0, fresh)
		}
	}
	list = list[:min(len(list), maxSuspects)]
	for i := range list {
		o.nameCallers(&list[i])
	}
	return list
}

func (o *Offers) isStale(c Candidate) bool { return c.Seen < o.StaleBefore }

// lastingExplains reports whether the candidates that were never seen to empty explain a resource's growth.
func (o *Offers) lastingExplains(r model.Resource, candidates []Candidate) bool {
	var rate float64
	for _, c := range candidates {
		if c.Steady && !c.Refilling && !c.FromUser() {
			rate += c.Rate
		}
	}
	return rate > 0 && rate >= FairShare*o.Targets[r].Rate
}

// nameCallers says for whom the growth is, if a candidate's line is in a helper that others use too.
func (o *Offers) nameCallers(c *Candidate) {
	if o.Code == nil {
		return
	}
	callers := o.Code.CallersOfShared(c.chain)
	for i := range callers {
		callers[i] = code.Short(callers[i])
	}
	if len(callers) > 0 {
		c.What += ", for calls from " + strings.Join(callers, ", from ")
	}
}

func rank(candidates []Candidate) []Candidate {
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Weight(), a.Weight()) })
	return candidates
}

// mergeByLine joins the candidates that lead to one line, under the words of the largest, and ranks them.
func mergeByLine(candidates []Candidate) (merged []Candidate) {
	for _, group := range model.GroupByCause(rank(candidates), func(c Candidate) model.Suspect { return c.Suspect }) {
		for i := range group[1:] {
			group[0].merge(&group[1+i])
		}
		merged = append(merged, group[0])
	}
	return rank(merged)
}

// shortlist copies the ranked candidates that are not minor, and gives them their shares.
func shortlist(ranked []Candidate) (kept []Candidate) {
	var total float64
	for _, c := range ranked {
		total += c.Weight()
	}
	for _, c := range ranked {
		least := minorShare
		if !c.Steady {
			least = minorWeakShare
		}
		chance := c.Unit == model.Count && !c.Steady && c.Growth < countGrain
		if c.Score <= 0 || c.Weight() < least*ranked[0].Weight() || chance {
			continue
		}
		c.Share, c.Weak = c.Weight()/total, c.Weak || !c.Steady
		kept = append(kept, c)
	}
	return kept
}
