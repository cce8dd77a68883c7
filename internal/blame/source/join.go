package source

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// notableShare of a rate is more than a side effect of the same cause.
	notableShare = 0.2
	// leastKept is more heap than frames keep by chance.
	leastKept = 64 << 10
)

// joined returns a resource's candidates, one for each cause. Memory is charged to the goroutines or the container that keeps it.
func (o *Offers) joined(r model.Resource, whole bounds) []Candidate {
	if r != model.Heap && r != model.Memory {
		return slices.Clone(o.Of(r))
	}
	all := joinGathered(o.joinHolders(slices.Clone(o.Of(model.Heap)), whole))
	for i := range all {
		o.chargeToAllocator(&all[i])
	}
	if r == model.Memory {
		all = slices.Concat(all, o.offheap(), o.stacks())
	}
	// Holders stay apart from what only shares their line.
	var held, rest []Candidate
	for _, c := range all {
		if c.Holder != nil && c.kind != recursion && c.kind != otherKind {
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

// offheap returns the growth outside the runtime, by cause. That makes no garbage, so it has to match memory's growth itself.
func (o *Offers) offheap() []Candidate {
	all := slices.Clone(o.Of(model.Offheap))
	var rate float64
	for _, c := range all {
		rate += c.Rate
	}
	for i := range all {
		all[i].Weak = all[i].Weak || rate < errorShare*o.Rises[model.Memory].Rate
	}
	return all
}

// stacks returns the growth of goroutines' stacks, by cause.
func (o *Offers) stacks() []Candidate {
	all := slices.Clone(o.Of(stacks))
	for _, h := range o.holders {
		if len(all) > 0 && all[0].Holder == nil && h.isFramesOf(all[0].Stack) {
			all[0].Holder = new(*h.Holder)
			all[0].Holder.AtCause = true
		}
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
func (o *Offers) joinHolders(sites []Candidate, whole bounds) []Candidate {
	found := o.holders
	if !slices.ContainsFunc(found, func(h Candidate) bool { return h.kind != framesHolder }) && len(sites) > 0 {
		// One that has paused still explains its site, which the profile is slower to give up.
		paused := slices.DeleteFunc(slices.Clone(o.pausedHolders), func(h Candidate) bool { return h.kind == framesHolder || !h.retains(sites[0]) })
		found = append(paused, found...)
	}
	var holders []Candidate
	var held float64
	for _, h := range found {
		if !o.chargeHolder(&h, sites) {
			continue
		}
		h.moveToGrowth(sites)
		for _, site := range sites {
			// The profile is never refused, and has been watched for longer than the walks.
			if h.retains(site) && similarity(site.Rate, h.Rate) >= sameRate/2 {
				if h.Refilling = h.Refilling || site.Refilling; site.Steady {
					h.old, h.Seen = false, max(h.Seen, site.Seen)
				}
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

// joinGathered charges an exporter's copies to the series that grow. A copy can be the larger, and is no cause of its own.
func joinGathered(all []Candidate) []Candidate {
	const largestCopy = 8 // times the series
	i := slices.IndexFunc(all, func(c Candidate) bool { return c.kind == seriesAllocation && !c.gathered })
	if i < 0 {
		return all
	}
	series := all[i]
	isCopy := func(c Candidate) bool {
		return c.gathered && (c.kind == heapHolder || c.kind.isAllocation()) && c.Rate <= largestCopy*series.Rate
	}
	for _, c := range all {
		if isCopy(c) {
			all[i].Growth, all[i].Score, all[i].Rate = all[i].Growth+c.Growth, all[i].Score+c.Score, all[i].Rate+c.Rate
		}
	}
	return slices.DeleteFunc(all, isCopy)
}

// chargeHolder turns frames into heap that leaked goroutines or a recursion
// keep. It reports whether the holder says anything that no other candidate does.
func (o *Offers) chargeHolder(h *Candidate, sites []Candidate) bool {
	if h.kind == framesHolder {
		for _, cause := range slices.Concat(o.Of(stacks), o.Of(model.Goroutines)) {
			if cause.Steady && h.Growth >= leastKept && (h.isFramesOf(cause.Stack) || cause.runs(func(g *code.Stack) bool { return h.isFramesOf(g.Frames) })) {
				h.What, h.kind = "heap kept by "+cause.What, otherKind
				h.setCause(&cause)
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

// moveToGrowth puts a holder at the line that adds to it. A walk sees only which line made most of what it has.
func (c *Candidate) moveToGrowth(sites []Candidate) {
	if c.kind == otherKind || c.Holder.AtCause || slices.ContainsFunc(sites, func(site Candidate) bool { return site.Site() == c.Site() && site.Rate > notableShare*c.Rate }) {
		return
	}
	adds := func(site Candidate) bool {
		return c.retains(site) && site.Steady && similarity(site.Rate, c.Rate) >= firmShare
	}
	if i := slices.IndexFunc(sites, adds); i >= 0 {
		c.setAllocation(&sites[i])
	}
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

// isFramesOf reports whether a holder is the frames of a function in a stack.
func (c *Candidate) isFramesOf(stack []model.Frame) bool {
	return c.kind == framesHolder && slices.ContainsFunc(stack, func(f model.Frame) bool { return code.Short(f.Function) == c.Holder.Name })
}
