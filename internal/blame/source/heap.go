package source

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
)

// wholeHeap is the key of the live heap's true size, which is not sampled.
const wholeHeap = 0

// A heapSite is a place where live memory was allocated.
type heapSite struct {
	stack *code.Stack
	// churns is set if much of what it made has been freed, so that its sampled
	// size wanders even when its true size stands still.
	churns bool
	// fleeting is set if nearly all has: some garbage is live at any collection.
	fleeting bool
	cut      bool // the stack may go on to the user's code
}

// heapSource sums the heap profile by allocation site.
type heapSource struct {
	env Env
	groups[heapSite]
	cycles  uint64 // collections at the last census
	judged  bool   // the last census was no baseline
	largest map[uint64]siteState
	// rate is the whole heap's growth per second, if it is rising.
	rate float64
	// deep is set once a growing site's stack was cut short of the user's code.
	// Whole stacks cost many times more to read.
	deep bool
}

func (*heapSource) Explains(r model.Resource) bool { return r == model.Heap || r == model.Memory }
func (c *heapSource) Refocus(r model.Resource)     { c.refocus(c.Explains(r)) }
func (c *heapSource) Reset()                       { *c = heapSource{env: c.env} }

func (c *heapSource) Plan(round Round) *Census {
	return &Census{Name: "the heap", Price: c.env.Heap.RecordsPrice(c.deep), Take: func(ctx context.Context) error { return c.take(ctx, round) }}
}

func (c *heapSource) take(ctx context.Context, round Round) error {
	m, now := c.env.Code, round.Runtime
	c.rate = round.Rises[model.Heap].Rate
	if round.Baseline() && c.deep {
		c.deep = false
		c.groups.Reset()
	}
	// The profile moves only with collections, which may be minutes apart.
	same := c.history.Len() > 0 && now.GCCycles == c.cycles
	if same && (round.Baseline() || c.judged) && !round.leavesOnSpike() {
		return nil
	}
	records, err := c.env.Heap.Records(ctx, c.deep)
	if err != nil {
		return err
	}
	c.cycles, c.judged = now.GCCycles, !round.Baseline()
	if same {
		c.history.Retract() // it is this census, taken as a baseline
	}
	c.history.Grain = 2 * c.env.Heap.SampleRate() // two samples

	before := c.grown
	sites := groupHeap(records, c.env.Heap.SampleRate(), m)
	c.followLargest(sites)
	sites.amounts[wholeHeap] = float64(now.LiveHeap)
	describe := func(key uint64) heapSite {
		r := sites.samples[key]
		s := m.Stack(r.stack.Frames(nil))
		return heapSite{
			stack: s, churns: r.churns(sites.amounts[key]), fleeting: isFleeting(sites.amounts[key], r.freed),
			cut: r.cut && s.Owner != code.User,
		}
	}
	c.update(round, sites.amounts, describe)
	if c.discount(sites); len(c.grown) == 0 && round.leavesOnSpike() {
		for _, g := range c.jumped(sites) {
			c.grown = append(c.grown, grownGroup[heapSite]{g, describe(g.Key)})
		}
	}
	// Whole stacks need this many censuses to show steady growth of their own.
	const fewest, most = 4, 8
	steady := len(c.grown) > 0 && c.grown[0].Steady
	tooFew := c.history.Len() < fewest || (!steady && c.history.Len() < most)
	switch {
	case c.deep && tooFew && len(before) > 0:
		c.grown = before
	case !c.deep && steady && c.grown[0].group.cut:
		c.deep = true
		c.history.Reset()
	}
	return nil
}

// leavesOnSpike reports whether this is the last look at memory that rose too fast to have a trend.
func (r Round) leavesOnSpike() bool {
	rise := r.Rises[model.Memory]
	return r.Last && rise.Leak && rise.Rate <= 0
}

// jumped returns the sites with a fair share of what the heap has gained, if that is much of the heap.
// A spike lasts too few collections for any site to be seen growing steadily.
func (c *heapSource) jumped(sites counter[heapRecord]) (grown []growth.Growth) {
	const much = 0.25
	whole := c.history.Jump(wholeHeap)
	if whole.Score <= 0 || whole.Amount < much*whole.Now {
		return nil
	}
	for _, key := range sites.largestFirst() {
		if g := c.history.Jump(key); key != wholeHeap && g.Amount >= FairShare*whole.Amount {
			grown = append(grown, g)
		}
	}
	return grown
}
