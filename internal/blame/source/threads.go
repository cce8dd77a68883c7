package source

import (
	"context"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/model"
)

// threadSource counts the process's threads, as one group.
type threadSource struct {
	env Env
	groups[struct{}]
}

func (*threadSource) Explains(r model.Resource) bool { return isBuiltin(r) }
func (c *threadSource) Refocus(r model.Resource)     { c.refocus(r == model.Threads) }

func (c *threadSource) Plan(round Round) *Census {
	return &Census{Name: "threads", Price: free, Take: func(context.Context) error {
		n := round.Runtime.Threads
		if c.env.Process != nil {
			if all, err := c.env.Process.Threads(); err == nil {
				n = all // with those that C code started
			}
		}
		c.history.Grain = countGrain
		c.update(round, map[uint64]float64{0: float64(n)}, func(uint64) struct{} { return struct{}{} })
		return nil
	}}
}

func (c *threadSource) Offer(o *Offers) bool {
	for _, g := range c.grown {
		s := threadCandidate(g.Growth, o.Of(model.Goroutines))
		o.Add(model.Threads, s)
		o.Add(model.PIDs, s)
	}
	return false
}

// threadCandidate blames threads on the goroutines that grow at the same rate.
// No profile says which goroutines hold one.
func threadCandidate(g growth.Growth, leaked []Candidate) Candidate {
	s := newCandidate(g, "OS threads", model.Count)
	s.Advice = adviseOtherThreads
	likelihood := func(c *Candidate) float64 {
		f := c.similarityTo(g.Rate)
		switch {
		case f < sameRate:
			return 0
		case c.runs(inSystemCall):
			return 2 * f
		case c.runs(usesNetwork):
			return f / 2 // the poller needs no thread
		}
		return f
	}
	var best *Candidate
	for i := range leaked {
		if c := &leaked[i]; likelihood(c) > 0 && (best == nil || likelihood(c) > likelihood(best)) {
			best = c
		}
	}
	if best == nil {
		// The runtime adds and reuses a few threads of its own, so the rate of a few rules nothing out.
		const few = 16
		s.Weak = g.Amount < few
		return s
	}
	s.setCause(best)
	s.What = "OS threads held by " + best.What
	s.Advice = adviseLockedThreads
	if best.runs(inSystemCall) {
		s.Advice = adviseBlockedThreads
	}
	const rival = 0.85
	s.Weak = s.Weak || slices.ContainsFunc(leaked, func(c Candidate) bool {
		return c.Site() != best.Site() && likelihood(&c) > rival*likelihood(best)
	})
	return s
}
