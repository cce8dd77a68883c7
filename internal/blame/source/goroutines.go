package source

import (
	"context"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A label is the key of a pprof label of the goroutines in a group.
type label struct {
	group uint64
	key   string
}

// goroutineSource counts by entry function, blocking frame and the user's frames. Labels are counted apart.
type goroutineSource struct {
	env         Env
	descriptors *descriptorSource
	groups[*code.Stack]
	labels  groups[label]
	blocked blockedStacks
}

func (*goroutineSource) Explains(r model.Resource) bool { return isBuiltin(r) }

func (c *goroutineSource) Refocus(r model.Resource) {
	c.refocus(r == model.Goroutines)
	c.labels.refocus(r == model.Goroutines)
}

func (c *goroutineSource) Reset() {
	c.groups.Reset()
	c.labels.Reset()
	c.blocked = blockedStacks{}
}

func (c *goroutineSource) Plan(round Round) *Census {
	if !c.worthTaking(round, round.Runtime.Goroutines) {
		return nil
	}
	return &Census{Name: "goroutines", Price: c.env.Goroutines.Price(), Take: func(ctx context.Context) error { return c.take(ctx, round) }}
}

func (c *goroutineSource) take(ctx context.Context, round Round) error {
	census, err := c.env.Goroutines.Take(ctx)
	if err != nil {
		return err
	}
	counted, labels := newCounter[*code.Stack](), newCounter[label]()
	var frames frameBuffer
	c.blocked.begin()
	for _, g := range census.Groups {
		stack, count := c.env.Code.Stack(frames.of(g.Stack)), float64(g.Count)
		c.blocked.add(stack, count, round.Baseline())
		if stack.Owner == code.Guard {
			continue
		}
		key := code.Hash(stack.Entry, append([]model.Frame{stack.Rest, stack.Site()}, stack.Chain()...)...)
		if counted.add(key, count) {
			counted.samples[key] = stack
		}
		for _, name := range g.LabelKeys {
			if k := key ^ code.Hash(name); labels.add(k, count) {
				labels.samples[k] = label{key, clip(name)}
			}
		}
	}
	c.history.Grain, c.labels.history.Grain, c.total = countGrain, countGrain, census.Total
	c.update(round, counted.amounts, counted.sample)
	c.labels.update(round, labels.amounts, labels.sample)
	return nil
}

// labelsOf returns the keys of the labels that most of a group's growth carries.
func (c *goroutineSource) labelsOf(g grownGroup[*code.Stack]) []string {
	var found []string
	for _, l := range c.labels.grown {
		if l.group.group == g.Key && l.Score >= g.Score/2 {
			found = append(found, l.group.key)
		}
	}
	slices.Sort(found)
	return found[:min(len(found), 3)]
}
