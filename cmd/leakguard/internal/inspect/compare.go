package inspect

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// leastGrowth, in goroutines, descriptors or samples of the heap, is more than one that comes and goes.
	leastGrowth = 2
	// Growth within firmSigmas deviations of what chance would give is weak evidence, and so is that of a handful.
	firmSigmas, leastFirm = 2, 10
	maxGrew               = 20
	// Only the first maxStacks of a list have their stacks.
	maxStacks = 50
)

// A look is a program at one moment, as far as it was read.
type look struct {
	time time.Time
	// heap is scaled, and was sampled once in sampleRate bytes.
	heap        []target.HeapRecord
	sampleRate  float64
	goroutines  []target.GoroutineGroup
	descriptors []model.Tally
}

// A pile is one group, in the earlier look and the later.
type pile struct {
	model.Suspect
	creator     model.Frame
	before, now float64
	// callers has the same for each way to its line.
	callers map[uint64]*caller
}

type caller struct {
	stack       target.Stack
	before, now float64
}

// A pileKey is what a group is known by in both looks.
type pileKey struct {
	what string
	site model.Frame
}

type piles map[pileKey]*pile

// A counter sorts what has stacks into piles.
type counter struct {
	piles
	owners   *code.Map
	describe func(*code.Stack) model.Suspect
	frames   []model.Frame
}

// suspect describes a stack. If that has none of the program's own code, its creator may.
func (c *counter) suspect(stack target.Stack, creator model.Frame) model.Suspect {
	c.frames = stack.Frames(c.frames)
	judged := c.owners.Stack(c.frames)
	s := c.describe(judged)
	site := s.Site()
	if judged.Owner != code.User && creator.Function != "" && c.owners.Owner(creator) == code.User {
		site = creator
	}
	site = cmp.Or(site, judged.Rest)
	s.Function, s.File, s.Line = site.Function, site.File, site.Line
	return s
}

func (c *counter) add(stack, createdBy target.Stack, before, now float64) {
	var creator model.Frame
	if frames := createdBy.Frames(nil); !code.IsRuntimes(frames) {
		creator = frames[0]
	}
	s := c.suspect(stack, creator)
	key := pileKey{s.What, s.Site()}
	if s.Unit == model.Bytes && s.Function != "" {
		key.what = "" // it names what the line calls, which varies
	}
	p := c.piles[key]
	if s.Stack = nil; p == nil {
		p = &pile{Suspect: s, creator: creator, callers: map[uint64]*caller{}}
		c.piles[key] = p
	}
	way, _ := c.owners.Key(c.frames)
	if p.callers[way] == nil {
		p.callers[way] = &caller{stack: stack}
	}
	p.callers[way].before, p.callers[way].now = p.callers[way].before+before, p.callers[way].now+now
	p.before, p.now = p.before+before, p.now+now
}

// described returns a pile's suspect, with the stack of the caller that weighs most.
func (c *counter) described(p *pile, weight func(*caller) float64) model.Suspect {
	if len(p.callers) == 0 {
		return p.Suspect
	}
	way := slices.MaxFunc(slices.Sorted(maps.Keys(p.callers)), func(a, b uint64) int { return cmp.Compare(weight(p.callers[a]), weight(p.callers[b])) })
	return c.suspect(p.callers[way].stack, p.creator)
}

// sorted returns the piles of the later look, largest first. Between two builds a line may have moved, so a
// pile that is new is compared with one of the same function that is gone.
func (all piles) sorted() []*pile {
	list := slices.SortedFunc(maps.Values(all), func(a, b *pile) int {
		return cmp.Or(cmp.Compare(b.now, a.now), cmp.Compare(b.before, a.before), cmp.Compare(a.What, b.What), cmp.Compare(a.Line, b.Line))
	})
	gone := map[[2]string][]*pile{}
	for _, p := range list {
		if name := [2]string{p.What, p.Function}; p.now == 0 {
			gone[name] = append(gone[name], p)
		}
	}
	list = slices.DeleteFunc(list, func(p *pile) bool { return p.now == 0 })
	for _, p := range list {
		if name := [2]string{p.What, p.Function}; p.before == 0 && len(gone[name]) > 0 {
			p.before, gone[name] = gone[name][0].before, gone[name][1:]
		}
	}
	return list
}

// list returns a counter's groups, and adds those that grew to the report. grain is the amount that one observation stands for.
func (r *Report) list(c *counter, grain float64) []Group {
	groups := []Group{}
	var grew []*pile
	var net float64
	for _, p := range c.piles {
		net += p.now - p.before
	}
	for i, p := range c.sorted() {
		s := p.Suspect
		if i < maxStacks {
			s = c.described(p, func(c *caller) float64 { return c.now })
		}
		g := Group{What: s.What, Count: p.now, Function: s.Function, File: s.File, Line: s.Line, Stack: s.Stack, CreatedBy: p.creator}
		if s.Unit == model.Bytes {
			g.Bytes, g.Count = p.now, 0
		}
		if r.compared {
			g.Growth = new(p.now - p.before)
			if *g.Growth >= leastGrowth*grain {
				grew = append(grew, p)
			}
		}
		groups = append(groups, g)
	}
	slices.SortStableFunc(grew, func(a, b *pile) int { return cmp.Compare(b.now-b.before, a.now-a.before) })
	for _, p := range grew[:min(len(grew), maxGrew)] {
		s := c.described(p, func(c *caller) float64 { return c.now - c.before })
		s.Growth = p.now - p.before
		s.Weak = s.Growth < max(leastFirm, firmSigmas*math.Sqrt(grain*(p.now+p.before)))
		// Goroutines move from line to line, and descriptors from state to state.
		s.Weak = s.Weak || (s.Unit == model.Count && net < s.Growth/2)
		r.Grew = append(r.Grew, s)
	}
	return groups
}

// newReport lists what the later look saw, and what it has gained on the earlier, which may be nil.
func newReport(title string, owners *code.Map, earlier, later *look) *Report {
	r := &Report{Title: title, Grew: []model.Suspect{}, Holders: []Holder{}, compared: earlier != nil}
	if earlier == nil {
		earlier = new(look)
	} else if !earlier.time.IsZero() && !later.time.IsZero() {
		r.Seconds = later.time.Sub(earlier.time).Seconds()
	}
	goroutines := &counter{piles: piles{}, owners: owners, describe: source.GoroutineSuspect}
	sites := &counter{piles: piles{}, owners: owners, describe: source.AllocationSuspect}
	descriptors := &counter{piles: piles{}}
	// Each look's amounts count toward one of a pile's two figures.
	count := func(l *look, before, now float64) {
		for _, g := range l.goroutines {
			goroutines.add(g.Stack, g.Creator, before*float64(g.Count), now*float64(g.Count))
		}
		for _, record := range l.heap {
			sites.add(record.Stack, target.Stack{}, before*float64(record.LiveBytes), now*float64(record.LiveBytes))
			r.HeapProfileBytes += now * float64(record.LiveBytes)
		}
		for _, t := range l.descriptors {
			key := pileKey{what: t.Group}
			if descriptors.piles[key] == nil {
				descriptors.piles[key] = &pile{Suspect: descriptorSuspect(t)}
			}
			descriptors.piles[key].before += before * t.Amount
			descriptors.piles[key].now += now * t.Amount
		}
	}
	count(later, 0, 1)
	count(earlier, 1, 0)
	r.Goroutines, r.Descriptors, r.Sites = r.list(goroutines, 1), r.list(descriptors, 1), r.list(sites, max(1, later.sampleRate))
	r.rankGrowth()
	return r
}

func descriptorSuspect(t model.Tally) model.Suspect {
	if t.Detail != "" {
		t.Group += " (" + t.Detail + ")"
	}
	return model.Suspect{What: t.Group, Unit: model.Count}
}

// rankGrowth puts weak evidence last.
func (r *Report) rankGrowth() {
	weak := slices.DeleteFunc(slices.Clone(r.Grew), func(s model.Suspect) bool { return !s.Weak })
	r.Grew = append(slices.DeleteFunc(r.Grew, func(s model.Suspect) bool { return s.Weak }), weak...)
	r.Grew = r.Grew[:min(len(r.Grew), maxGrew)]
}
