package blame

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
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

func countDescriptors(ctx context.Context, p *procstat.Process) (tally[*descriptorGroup], int, error) {
	groups, total := newTally[*descriptorGroup](), 0
	for d, err := range p.Descriptors() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return groups, 0, err
		}
		total++
		var within []uint64
		for _, name := range descriptorNames(d) {
			key := code.Hash(name)
			// Narrow groups may each have one member, and must leave room for wide ones.
			if groups.samples[key] == nil && len(groups.samples) >= maxCounted>>len(within) {
				break
			}
			if groups.add(key, 1) {
				groups.samples[key] = &descriptorGroup{name: name, within: slices.Clip(within), sample: d}
			}
			if g := groups.samples[key]; g != nil && d.Deleted {
				g.deleted++
			} else if g != nil && d.Socket.PeerClosed {
				g.hungUp++
			}
			within = append(within, key)
		}
	}
	return groups, total, nil
}

func (v *Investigator) takeDescriptors(ctx context.Context, at moment) error {
	groups, total, err := countDescriptors(ctx, v.config.Process)
	if err != nil {
		return err
	}
	c := &v.descriptors
	c.ledger.Grain, c.total = countGrain, total
	c.update(at, groups.amounts, groups.sample)
	c.grown = slices.DeleteFunc(c.grown, func(g grower[*descriptorGroup]) bool { return g.group == nil })
	c.grown = narrowest(c.grown)
	return nil
}

// narrowest tells each growth once, by the narrowest groups that explain most
// of it: one peer if the sockets have one, and their port if each has its own.
func narrowest(grown []grower[*descriptorGroup]) []grower[*descriptorGroup] {
	const most, part = 0.6, 0.15
	slices.SortStableFunc(grown, func(a, b grower[*descriptorGroup]) int {
		return cmp.Compare(len(b.group.within), len(a.group.within))
	})
	var kept []grower[*descriptorGroup]
	for _, wide := range grown {
		inside := func(g grower[*descriptorGroup]) bool { return slices.Contains(g.group.within, wide.Key) }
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

// mirrors reports whether in is the accepting end of what out dialled.
func mirrors(in, out procstat.Socket) bool {
	return in.Direction == procstat.Inbound && out.Direction == procstat.Outbound &&
		in.Protocol == out.Protocol && in.Path == out.Path &&
		in.Local.Port() == out.Peer.Port() && in.Local.Addr().Unmap() == out.Peer.Addr().Unmap()
}

func (v *Investigator) mirrored(in procstat.Socket) bool {
	return slices.ContainsFunc(v.descriptors.grown, func(out grower[*descriptorGroup]) bool {
		return mirrors(in, out.group.sample.Socket)
	})
}

// callsItself reports whether the connections that pile up may have both ends
// in this process, as in a test.
func (v *Investigator) callsItself() bool {
	return v.config.Process == nil || slices.ContainsFunc(v.descriptors.grown, func(in grower[*descriptorGroup]) bool {
		return v.mirrored(in.group.sample.Socket)
	})
}

func (v *Investigator) descriptorStories(leaked []story) []story {
	var all []story
	for _, g := range v.descriptors.grown {
		d := g.group.sample
		s := newStory(g.Growth, g.group.name)
		if detail := g.group.detail(); detail != "" {
			s.What += " (" + detail + ")"
		}
		s.Advice = descriptorAdvice(d)
		// A library's goroutines know their owner better than the system call
		// does: a pooled connection is dialled by one caller and kept by another.
		holder := holderOf(d, g.Rate, leaked)
		if holder != nil && holder.runs(func(g *code.Stack) bool { return g.Owner != code.User }) {
			s.follow(holder)
		} else if v.locate(&s, g.Growth, acquiredBy(d), true); s.Function == "" && holder != nil {
			open := s.open
			s.follow(holder)
			s.open, s.Advice = open, descriptorAdvice(d)
		}
		if i := slices.IndexFunc(leaked, func(l story) bool { return l.traced && l.site() == s.site() }); i >= 0 && s.Function != "" {
			s.Advice = cmp.Or(leaked[i].Advice, s.Advice)
		}
		if d.Kind != procstat.KindSocket {
			s.Advice = descriptorAdvice(d) // it says more than how the goroutines wait
		}
		if acquiredBy(d)&ancestry.Child != 0 && awaited(&s, leaked) {
			s.Advice = adviseHungChild
		}
		s.mirror = v.mirrored(d.Socket)
		all = append(all, s)
	}
	return rank(all)
}

// holderOf returns the leaked goroutines that hold descriptors like d, if any do.
func holderOf(d procstat.Descriptor, rate float64, leaked []story) *story {
	var best *story
	// Two leaks may share a peer, so a holder need not explain every socket.
	bestFit := inStepFit / 2
	for i := range leaked {
		s := &leaked[i]
		var holds bool
		switch {
		case d.Kind != procstat.KindSocket:
			holds = s.runs(func(g *code.Stack) bool {
				return g.Calls("os.(*File).Read") || d.Kind == procstat.KindInotify && g.Calls("notify")
			})
		case d.Socket.Direction == procstat.Inbound:
			holds = s.mirror || s.runs(serves)
		case d.Socket.Direction == procstat.Listening:
			holds = s.runs(func(g *code.Stack) bool { return g.Calls("net.(*netFD).accept") })
		default:
			holds = d.Socket.Protocol != "tcp" || d.Socket.Direction == procstat.Outbound
			holds = holds && !s.mirror && !s.runs(serves) && (s.dialled || s.runs(usesNetwork))
		}
		if f := s.fitTo(rate); holds && f > bestFit {
			best, bestFit = s, f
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

// DescriptorCensus counts the open descriptors by kind, peer and path pattern,
// largest group first. It may be called from any goroutine.
func DescriptorCensus(p *procstat.Process) ([]Tally, error) {
	if p == nil {
		return nil, errors.New("descriptors cannot be listed without /proc")
	}
	groups, _, err := countDescriptors(context.Background(), p)
	if err != nil {
		return nil, err
	}
	keys := groups.largestFirst()
	// Narrow groups are listed first, and what remains of a wide one after them.
	depth := func(key uint64) int { return len(groups.samples[key].within) }
	slices.SortStableFunc(keys, func(a, b uint64) int { return cmp.Compare(depth(b), depth(a)) })
	const maxNarrow = 200
	var list []Tally
	for _, key := range keys {
		g, n := groups.samples[key], groups.amounts[key]
		if n == 0 || len(g.within) > 0 && (len(list) >= maxNarrow || n == 1 && len(keys) > maxNarrow) {
			continue
		}
		for _, wide := range g.within {
			if holder := groups.samples[wide]; holder != nil {
				groups.amounts[wide] -= n
				holder.deleted -= g.deleted
				holder.hungUp -= g.hungUp
			}
		}
		list = append(list, Tally{Group: g.name, Amount: n, Detail: g.detail()})
	}
	slices.SortFunc(list, func(a, b Tally) int { return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Group, b.Group)) })
	return list, nil
}
