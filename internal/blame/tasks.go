package blame

import (
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// A childGroup is the children of one name that are alive, or zombies, or stopped.
type childGroup struct{ name, state string }

func (v *Investigator) takeChildren(at moment) error {
	children, err := v.config.Process.Children()
	if err != nil {
		return err
	}
	groups := newTally[childGroup]()
	for _, c := range children {
		g := childGroup{c.Name, c.State}
		if g.state != "zombie" && g.state != "stopped" {
			g.state = "live" // running and sleeping take turns
		}
		if key := code.Hash(g.state + " " + g.name); groups.add(key, 1) {
			groups.samples[key] = g
		}
	}
	v.children.ledger.Grain, v.children.total = countGrain, len(children)
	v.children.update(at, groups.amounts, groups.sample)
	return nil
}

func (v *Investigator) childStories(leaked []story) []story {
	var all []story
	for _, g := range v.children.grown {
		s := newStory(g.Growth, g.group.state+" child processes named "+g.group.name)
		s.Advice = adviseLiveChildren
		v.locate(&s, g.Growth, ancestry.Child, true)
		if s.zombie = g.group.state == "zombie"; s.zombie {
			s.Advice = adviseZombies
		} else if awaited(&s, leaked) {
			s.Advice = adviseHungChild
		}
		all = append(all, s)
	}
	return all
}

func (v *Investigator) takeThreads(at moment, n int) {
	if v.config.Process != nil {
		if all, err := v.config.Process.Threads(); err == nil {
			n = all
		}
	}
	v.threads.ledger.Grain = countGrain
	v.threads.update(at, map[uint64]float64{0: float64(n)}, func(uint64) struct{} { return struct{}{} })
}

// threadStories blames threads on the goroutines that grow in step with them.
// No profile says which goroutines hold one.
func (v *Investigator) threadStories(leaked []story) []story {
	if len(v.threads.grown) == 0 {
		return nil
	}
	g := v.threads.grown[0]
	s := newStory(g.Growth, "OS threads")
	s.Advice = adviseOtherThreads
	likelihood := func(c *story) float64 {
		f := c.fitTo(g.Rate)
		switch {
		case f < inStepFit:
			return 0
		case c.runs(inSystemCall):
			return 2 * f
		case c.runs(usesNetwork):
			return f / 2 // the poller needs no thread
		}
		return f
	}
	var best *story
	for i := range leaked {
		if c := &leaked[i]; likelihood(c) > 0 && (best == nil || likelihood(c) > likelihood(best)) {
			best = c
		}
	}
	if best == nil {
		return []story{s}
	}
	s.follow(best)
	s.What = "OS threads held by " + best.What
	s.Advice = adviseLockedThreads
	if best.runs(inSystemCall) {
		s.Advice = adviseBlockedThreads
	}
	const rival = 0.85
	s.doubtful = s.doubtful || slices.ContainsFunc(leaked, func(c story) bool {
		return c.site() != best.site() && likelihood(&c) > rival*likelihood(best)
	})
	return []story{s}
}
