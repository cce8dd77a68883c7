package source

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// notableShare of a rate is more than a side effect of the same cause.
const notableShare = 0.2

// joined returns a resource's candidates, one for each cause. Memory is charged to the goroutines or the container that keeps it.
func (o *Offers) joined(r model.Resource, whole bounds) []Candidate {
	if r != model.Heap && r != model.Memory {
		return slices.Clone(o.Of(r))
	}
	all := o.joinHolders(r, slices.Clone(o.Of(model.Heap)), whole)
	for i := range all {
		o.chargeToAllocator(&all[i])
	}
	if r == model.Memory {
		all = slices.Concat(all, o.Of(model.Offheap), o.stacks())
	}
	// Holders stay apart from what only shares their line.
	var held, rest []Candidate
	for _, c := range all {
		if c.Holder != nil {
			held = append(held, c)
		} else {
			rest = append(rest, c)
		}
	}
	all = largestFirst(append(held, mergeByLine(rest)...))
	for _, count := range o.counted {
		count.joinSeries(r, all)
	}
	return all
}

// stacks returns the growth of goroutines' stacks, by cause.
func (o *Offers) stacks() []Candidate {
	all := slices.Clone(o.Of(stacks))
	if i := slices.IndexFunc(o.holders, func(h Candidate) bool { return h.kind == stackHolder }); i >= 0 && len(all) > 0 {
		all[0].Holder = o.holders[i].Holder
	}
	each := float64(o.Runtime.Stacks) / float64(max(o.Runtime.Goroutines, 1))
	if t := &o.totals; len(all) == 0 && t.stacks.Steady && t.goroutines.Steady {
		each = min(t.stacks.Rate/t.goroutines.Rate, max(each, ordinaryStack)) // the new ones need not be like the rest
	}
	for _, c := range o.Of(model.Goroutines) {
		c = c.times(math.Round(each))
		c.What, c.Unit = "stacks of "+c.What, model.Bytes
		all = append(all, c)
	}
	return all
}

// joinHolders puts the holders in the place of the allocation sites that they explain.
func (o *Offers) joinHolders(r model.Resource, sites []Candidate, whole bounds) []Candidate {
	found := o.holders
	if len(found) == 0 && len(sites) > 0 {
		// One that has paused still explains its site, which the profile is slower to give up.
		found = slices.DeleteFunc(slices.Clone(o.pausedHolders), func(h Candidate) bool { return !h.retains(sites[0]) })
	}
	var holders []Candidate
	var held float64
	for _, h := range found {
		if !o.chargeHolder(r, &h, sites) {
			continue
		}
		for _, site := range sites {
			// The profile is never refused, and has been watched for longer than the walks.
			if h.retains(site) && similarity(site.Rate, h.Rate) >= sameRate/2 {
				h.Refilling, h.old = h.Refilling || site.Refilling, h.old && !site.Steady
			}
		}
		if holders = append(holders, h); !h.old && !h.Refilling {
			held += h.Rate
		}
	}
	if len(sites) > 0 && whole.low == 0 {
		whole.low = sites[0].Rate
	}
	mostlyHeld := held > 0 && held >= firmShare*whole.low
	for _, site := range sites {
		var kept float64
		for _, h := range holders {
			if h.retains(site) {
				kept += h.Rate
			}
		}
		switch {
		case kept == 0 && mostlyHeld && site.kind.isAllocation() && (site.kind == libraryAllocation || !site.Steady):
			continue // beside the holders' exact counts, it is sampling noise
		case kept > 0 && (mostlyHeld || !site.Steady || kept >= firmShare*site.Rate):
			continue
		case kept > 0:
			site = site.times(1 - kept/site.Rate)
			site.What, site.Growth = site.What+", most of it kept by nothing that the walks have found", math.Round(site.Growth)
			site.Weak, site.symptom = true, true
		}
		holders = append(holders, site)
	}
	return holders
}

// chargeHolder turns the frames of leaked goroutines into heap that those goroutines
// keep. It reports whether the holder says anything that no other candidate does.
func (o *Offers) chargeHolder(r model.Resource, h *Candidate, sites []Candidate) bool {
	switch h.kind {
	case stackHolder:
		return r == model.Memory && len(o.Of(stacks)) == 0 || r == model.Heap && len(o.Of(stacks)) > 0
	case framesHolder:
		for _, leaked := range o.Of(model.Goroutines) {
			if leaked.Steady && leaked.runs(func(g *code.Stack) bool { return g.Calls(h.Holder.Name) }) {
				h.What, h.kind, h.Function = "heap kept by "+leaked.What, otherKind, ""
				h.setCause(&leaked)
				return true
			}
		}
		return false
	}
	// Leaked goroutines say more than a container of what was allocated for them.
	return !slices.ContainsFunc(sites, func(site Candidate) bool {
		return !site.kind.isAllocation() && site.Steady && site.Rate > notableShare*h.Rate &&
			(site.Site() == h.Site() || slices.Contains(site.sites, h.Site()))
	})
}

// chargeToAllocator charges what leaked goroutines allocate in the user's code, and no container holds, to them.
func (o *Offers) chargeToAllocator(site *Candidate) {
	if site.kind != userAllocation || site.symptom {
		return
	}
	for _, leaked := range o.Of(model.Goroutines) {
		if leaked.canKeep(site.Growth, sameEntryBytes) && leaked.runs(func(g *code.Stack) bool { return g.Entry == site.entry }) {
			site.What, site.kind = "heap allocated by "+leaked.What, otherKind
			site.setCause(&leaked)
			return
		}
	}
}

// retains reports whether a holder has some of what an allocation site makes.
func (c *Candidate) retains(site Candidate) bool {
	return site.kind.isAllocation() && slices.Contains(c.sites, site.Site())
}
