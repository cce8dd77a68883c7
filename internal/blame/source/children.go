package source

import (
	"context"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A childGroup is the children of one name that are alive, or zombies, or stopped.
type childGroup struct{ name, state string }

// childSource counts child processes by name and state.
type childSource struct {
	env Env
	groups[childGroup]
}

func (*childSource) Explains(r model.Resource) bool { return isBuiltin(r) }
func (c *childSource) Refocus(r model.Resource)     { c.refocus(r == model.PIDs) }

func (c *childSource) Plan(round Round) *Census {
	if c.env.Process == nil {
		return nil
	}
	return &Census{Name: "children", Price: free, Take: func(context.Context) error { return c.take(round) }}
}

func (c *childSource) take(round Round) error {
	children, err := c.env.Process.Children()
	if err != nil {
		return err
	}
	counted := newCounter[childGroup]()
	for _, child := range children {
		g := childGroup{child.Name, child.State}
		if g.state != "zombie" && g.state != "stopped" {
			g.state = "live" // running and sleeping take turns
		}
		if key := code.Hash(g.state + " " + g.name); counted.add(key, 1) {
			counted.samples[key] = g
		}
	}
	c.history.Grain, c.total = countGrain, len(children)
	c.update(round, counted.amounts, counted.sample)
	return nil
}

func (c *childSource) Offer(o *Offers) bool {
	for _, g := range c.grown {
		s := newCandidate(g.Growth, g.group.state+" child processes named "+g.group.name, model.Count)
		c.env.Traces.locate(&s, g.Growth, ancestry.Child)
		switch {
		case g.group.state == "zombie":
			s.Advice = adviseZombies
		case awaited(&s, o.Of(model.Goroutines)):
			s.Advice, s.kind = adviseHungChild, liveChildren
		default:
			s.Advice, s.kind = adviseLiveChildren, liveChildren
		}
		o.Add(model.PIDs, s)
	}
	return false
}
