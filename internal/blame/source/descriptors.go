package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// A descriptorGroup is a set of descriptors at one level of detail.
type descriptorGroup struct {
	name string
	// within lists the wider groups that hold this one.
	within          []uint64
	sample          procstat.Descriptor
	deleted, hungUp int
}

func countDescriptors(ctx context.Context, p target.Process) (counter[*descriptorGroup], int, error) {
	counted, total := newCounter[*descriptorGroup](), 0
	for d, err := range p.Descriptors() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return counted, 0, err
		}
		total++
		var within []uint64
		for _, name := range descriptorNames(d) {
			key := code.Hash(name)
			// Narrow groups may each have one member, and must leave room for wide ones.
			if counted.samples[key] == nil && len(counted.samples) >= maxCounted>>len(within) {
				break
			}
			if counted.add(key, 1) {
				counted.samples[key] = &descriptorGroup{name: name, within: slices.Clip(within), sample: d}
			}
			if g := counted.samples[key]; g != nil && d.Deleted {
				g.deleted++
			} else if g != nil && d.Socket.PeerClosed {
				g.hungUp++
			}
			within = append(within, key)
		}
	}
	return counted, total, nil
}

// descriptorSource counts descriptors by kind, peer and path.
type descriptorSource struct {
	env Env
	groups[*descriptorGroup]
}

func (*descriptorSource) Explains(r model.Resource) bool { return isBuiltin(r) }
func (c *descriptorSource) Refocus(r model.Resource)     { c.refocus(r == model.FDs) }

func (c *descriptorSource) Plan(round Round) *Census {
	if c.env.Process == nil {
		return nil
	}
	n, err := c.env.Process.CountDescriptors()
	if err == nil && !c.worthTaking(round, n) {
		return nil
	}
	return &Census{Name: "descriptors", Price: allowance.DescriptorCensus(n), Take: func(ctx context.Context) error { return c.take(ctx, round) }}
}

func (c *descriptorSource) take(ctx context.Context, round Round) error {
	counted, total, err := countDescriptors(ctx, c.env.Process)
	if err != nil {
		return err
	}
	c.history.Grain, c.total = countGrain, total
	c.update(round, counted.amounts, counted.sample)
	c.grown = slices.DeleteFunc(c.grown, func(g grownGroup[*descriptorGroup]) bool { return g.group == nil })
	c.grown = narrowest(c.grown)
	return nil
}

// narrowest reports each growth once, by the narrowest groups that explain most
// of it: one peer if the sockets have one, and their port if each has its own.
func narrowest(grown []grownGroup[*descriptorGroup]) []grownGroup[*descriptorGroup] {
	const most, part = 0.6, 0.15
	slices.SortStableFunc(grown, func(a, b grownGroup[*descriptorGroup]) int {
		return cmp.Compare(len(b.group.within), len(a.group.within))
	})
	var kept []grownGroup[*descriptorGroup]
	for _, wide := range grown {
		inside := func(g grownGroup[*descriptorGroup]) bool { return slices.Contains(g.group.within, wide.Key) }
		var explained float64
		steady := false
		for _, g := range kept {
			if inside(g) && g.Score >= part*wide.Score {
				explained += g.Score
				steady = steady || g.Steady
			}
		}
		if explained < most*wide.Score && (wide.Steady || !steady) {
			kept = append(slices.DeleteFunc(kept, inside), wide)
		}
	}
	return kept
}

func (g *descriptorGroup) detail() string {
	switch {
	case g.deleted > 0:
		return fmt.Sprintf("%d deleted", g.deleted)
	case g.hungUp > 0:
		return fmt.Sprintf("%d closed by the peer", g.hungUp)
	}
	return ""
}

// isOwnPeer reports whether in is the accepting end of a group of sockets that this process dialled.
func (c *descriptorSource) isOwnPeer(in procstat.Socket) bool {
	return in.Direction == procstat.Inbound && slices.ContainsFunc(c.grown, func(g grownGroup[*descriptorGroup]) bool {
		out := g.group.sample.Socket
		return out.Direction == procstat.Outbound && in.Protocol == out.Protocol && in.Path == out.Path &&
			in.Local.Port() == out.Peer.Port() && in.Local.Addr().Unmap() == out.Peer.Addr().Unmap()
	})
}

// callsItself reports whether the connections that pile up may have both ends
// in this process, as in a test.
func (c *descriptorSource) callsItself() bool {
	return c.env.Process == nil || slices.ContainsFunc(c.grown, func(in grownGroup[*descriptorGroup]) bool {
		return c.isOwnPeer(in.group.sample.Socket)
	})
}

func (c *descriptorSource) Offer(o *Offers) bool {
	leaked := o.Of(model.Goroutines)
	for _, g := range c.grown {
		d := g.group.sample
		s := newCandidate(g.Growth, g.group.name, model.Count)
		if detail := g.group.detail(); detail != "" {
			s.What += " (" + detail + ")"
		}
		s.Advice = descriptorAdvice(d)
		// A library's goroutines know their owner better than the system call
		// does: a pooled connection is dialled by one caller and kept by another.
		owner := ownerOf(d, g.Rate, leaked)
		if owner != nil && owner.runs(func(g *code.Stack) bool { return g.Owner != code.User }) {
			s.setCause(owner)
		} else if c.env.Traces.locate(&s, g.Growth, acquiredBy(d)); s.Function == "" && owner != nil {
			needsTrace := s.NeedsTrace
			s.setCause(owner)
			s.NeedsTrace, s.Advice = needsTrace, descriptorAdvice(d)
		}
		switch sameLine := slices.IndexFunc(leaked, func(l Candidate) bool { return l.traced() && l.Site() == s.Site() }); {
		case acquiredBy(d)&ancestry.Child != 0 && awaited(&s, leaked):
			s.Advice = adviseHungChild
		case d.Kind != procstat.KindSocket:
			s.Advice = descriptorAdvice(d) // it says more than how the goroutines wait
		case sameLine >= 0 && s.Function != "":
			s.Advice = cmp.Or(leaked[sameLine].Advice, s.Advice)
		}
		s.serverSide = c.isOwnPeer(d.Socket)
		o.Add(model.FDs, s)
	}
	return false
}

// ownerOf returns the leaked goroutines that hold descriptors like d, if any do.
func ownerOf(d procstat.Descriptor, rate float64, leaked []Candidate) *Candidate {
	var best *Candidate
	// Two leaks may share a peer, so a owner need not explain every socket.
	bestSimilarity := sameRate / 2
	for i := range leaked {
		s := &leaked[i]
		var holds bool
		switch {
		case d.Kind != procstat.KindSocket:
			holds = s.runs(func(g *code.Stack) bool {
				return g.Calls("os.(*File).Read") || (d.Kind == procstat.KindInotify && g.Calls("notify"))
			})
		case d.Socket.Direction == procstat.Inbound:
			holds = s.serverSide || s.runs(serves)
		case d.Socket.Direction == procstat.Listening:
			holds = s.runs(func(g *code.Stack) bool { return g.Calls("net.(*netFD).accept") })
		default:
			holds = d.Socket.Protocol != "tcp" || d.Socket.Direction == procstat.Outbound
			holds = holds && !s.serverSide && !s.runs(serves) &&
				(slices.ContainsFunc(s.goroutines, func(g goroutineGroup) bool { return g.dialled }) || s.runs(usesNetwork) || s.runs(keepsPooledConnection))
		}
		if f := s.similarityTo(rate); holds && f > bestSimilarity {
			best, bestSimilarity = s, f
		}
	}
	return best
}

// acquiredBy returns the system calls that make descriptors like d; 0 if a
// trace shows none of them.
func acquiredBy(d procstat.Descriptor) ancestry.Kind {
	switch d.Kind {
	case procstat.KindFile:
		return ancestry.File
	case procstat.KindPipe:
		return ancestry.Pipe | ancestry.Child
	case procstat.KindInotify:
		return ancestry.Inotify
	case procstat.KindEventfd:
		return ancestry.Eventfd
	case procstat.KindPidfd:
		return ancestry.Child
	case procstat.KindSocket:
		switch d.Socket.Direction {
		case procstat.Outbound:
			return ancestry.Dialled
		case procstat.Inbound:
			return ancestry.Accepted
		case procstat.Listening:
			return ancestry.Bound
		default:
			return ancestry.Bound | ancestry.Dialled // or refused
		}
	default:
		return 0
	}
}
