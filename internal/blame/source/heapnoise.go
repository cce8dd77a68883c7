package source

import (
	"cmp"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/growth"
)

// discount marks down the sites whose growth is not the heap's: what only
// replaces another site's objects, and what sampling alone could have shown.
func (c *heapSource) discount(sites counter[heapRecord]) {
	var whole float64 // the heap's true growth per second
	if i := slices.IndexFunc(c.grown, func(g grownGroup[heapSite]) bool { return g.Key == wholeHeap }); i >= 0 {
		whole = min(c.grown[i].Score, c.grown[i].Rate)
		c.grown = slices.Delete(c.grown, i, i+1)
	}
	if c.rate > 0 {
		whole = min(whole, c.rate)
	}
	if len(c.grown) == 0 {
		return
	}
	replaced, compared := c.replaced(sites)
	sample := c.env.Heap.SampleRate()
	insignificant := make(map[uint64]bool)
	var explained float64
	for i := range c.grown {
		g := &c.grown[i]
		// The recent rate rests on a few samples, and a low one would make a true cause seem to explain little.
		g.Rate = max(g.Rate, g.MeanRate)
		change := c.history.Change(g.Key)
		net := change * (1 - replaced[g.Key])
		noise := 2 * sample
		if g.group.churns || replaced[g.Key] > 0 {
			// A churning cache of 100 MiB is 200 samples, and wanders by 10 MiB.
			const deviations = 3
			variance := (2*g.Now - net) * sample
			if part := compared[g.Key]; part > 0 && part < change {
				variance *= change / part // the part that was replaced is known only from those samples
			}
			noise = max(noise, deviations*math.Sqrt(variance))
		}
		// Growth before the window counts too, unless it was only replacement.
		if replaced[g.Key] > 0 {
			g.Amount = net
		}
		// Nor does the step in which a churning cache was filled make it significant.
		shown := g.Amount
		if g.group.churns {
			shown = min(shown, 1.5*max(0, shown-g.Jump))
		}
		signal := math.Pow(shown/noise, 4)
		g.Score *= net / change * signal / (1 + signal)
		g.Rate *= net / change
		insignificant[g.Key] = shown <= noise
		// A site cannot outgrow the heap: its samples are taking the place of others.
		const tooFast = 4
		if c.rate > 0 && g.Rate > tooFast*c.rate && net > 2*c.history.Change(wholeHeap) {
			g.Score *= c.rate * c.rate / (g.Rate * g.Rate)
			insignificant[g.Key] = true
		}
		if g.Steady = (g.Steady || g.Unbroken) && !insignificant[g.Key]; g.Steady {
			explained += g.Rate
		}
	}
	// An insignificant site stays only if it does not churn, and the clear ones leave most of the growth unexplained.
	const enough = 0.2
	clearEnough := explained > 0 && explained >= enough*whole
	// What a site gains while the heap does not, another has lost.
	heapGain := c.history.Change(wholeHeap)
	outgrows := func(g grownGroup[heapSite]) bool { return c.history.Change(g.Key)*(1-replaced[g.Key]) > 2*heapGain }
	anotherFits := slices.ContainsFunc(c.grown, func(g grownGroup[heapSite]) bool {
		return g.Steady && similarity(c.history.Change(g.Key), heapGain) >= sameRate
	})
	c.grown = slices.DeleteFunc(c.grown, func(g grownGroup[heapSite]) bool {
		garbage := g.group.fleeting && !g.Steady
		noise := insignificant[g.Key] && (clearEnough || g.group.churns || replaced[g.Key] > 0)
		moved := (g.group.churns || anotherFits) && outgrows(g)
		return !(g.Score > 0) || garbage || noise || moved
	})
	slices.SortStableFunc(c.grown, func(a, b grownGroup[heapSite]) int { return cmp.Compare(b.Score, a.Score) })
}

// A siteState is a large site's totals at the last census.
type siteState struct {
	live, made float64
	size       float64 // of its objects
	// draining is set while it loses objects and makes hardly any. A cache that
	// churns at one line also shrinks at times, but only by chance.
	draining bool
}

// followLargest notes which of the largest sites are draining.
func (c *heapSource) followLargest(sites counter[heapRecord]) {
	const followed = 32
	keys := sites.largestFirst()
	next := make(map[uint64]siteState, followed)
	for _, key := range keys[:min(len(keys), followed)] {
		before, live := c.largest[key], sites.amounts[key]
		now := siteState{live, live + sites.samples[key].freed, sites.samples[key].size, before.draining}
		// A record with nothing live leaves the profile, and takes its total along. Garbage does so all the time.
		unknown := now.made < before.made && isFleeting(before.live, before.made-before.live)
		if !unknown && (now.live != before.live || now.made != before.made) {
			now.draining = now.live < before.live && now.made-before.made < (before.live-now.live)/2
		}
		next[key] = now
	}
	// One that has drained away is no longer among them, or in the profile at all, but its fall still explains a rise.
	for _, key := range c.draining() {
		if _, large := next[key]; !large && len(next) < 2*followed && c.history.Change(key) < 0 {
			next[key] = c.largest[key]
		}
	}
	c.largest = next
}

// draining returns the sites that are, largest first.
func (c *heapSource) draining() (keys []uint64) {
	for key, site := range c.largest {
		if site.draining {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b uint64) int {
		return cmp.Or(cmp.Compare(c.largest[b].live, c.largest[a].live), cmp.Compare(a, b))
	})
	return keys
}

// replaced returns the part of each site's growth that took the place of another's, and how much of its growth that was found from.
// A cache is often filled at one line and updated at another, as an informer's
// is by a list and a watch: the second grows just as fast as the first drains.
func (c *heapSource) replaced(sites counter[heapRecord]) (replaced, compared map[uint64]float64) {
	const outgrown = 1.5
	replaced, compared = make(map[uint64]float64), make(map[uint64]float64)
	largest := sites.largestFirst()
	largest = largest[:min(len(largest), growth.MaxGroups)]
	for _, from := range c.draining() {
		lost, gained := c.history.Drain(from)
		if lost < c.history.Grain {
			continue
		}
		var successor uint64
		best := sameRate
		for _, key := range largest {
			site := sites.samples[key]
			likeness := similarity(gained(key)*(1-replaced[key]), lost)
			switch same, churns := site.size == c.largest[from].size, site.churns(sites.amounts[key]); {
			case key == from, key == wholeHeap:
				likeness = 0
			case same && churns && sites.amounts[key] >= lost:
				likeness = 4 + likeness // even if its gain is lost in the sampling noise
			case same:
				likeness *= 4
			case !churns && gained(key) < outgrown*gained(wholeHeap):
				likeness = 0 // another kind of object, none ever replaced, and the heap's growth accounts for it
			}
			if likeness > best {
				successor, best = key, likeness
			}
		}
		if successor != wholeHeap {
			replaced[successor] = min(1, replaced[successor]+lost/max(gained(successor), lost))
			compared[successor] = max(compared[successor], gained(successor))
		}
	}
	return replaced, compared
}
