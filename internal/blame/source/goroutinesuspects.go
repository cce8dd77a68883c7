package source

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A goroutineGroup is a group that grew, and what a trace has shown of it.
type goroutineGroup struct {
	grownGroup[*code.Stack]
	// traced is set if its line comes from a trace, and dialled if it came with an outbound connection.
	traced, dialled bool
}

// siblings reports whether two groups look like parts of one leak: goroutines
// of one package that grow at one pace, though one may also have had a pool to fill.
func siblings(a, b grownGroup[*code.Stack]) bool {
	return a.Key != b.Key && code.Package(a.group.Entry) == code.Package(b.group.Entry) &&
		max(similarity(a.Score, b.Score), similarity(a.Rate, b.Rate)) >= sameRate
}

// related is looser than siblings: a library's object, such as a gRPC
// connection, runs one or a few goroutines in each of its packages.
func related(a, b grownGroup[*code.Stack]) bool {
	const few = 0.2
	project := code.Project(a.group.Entry)
	return siblings(a, b) || (a.group.Owner == code.Library && b.group.Owner == code.Library &&
		project != "" && project == code.Project(b.group.Entry) && a.Steady == b.Steady && similarity(a.Amount, b.Amount) >= few)
}

func (c *goroutineSource) Offer(o *Offers) bool {
	var all, unconfirmed []Candidate
	for _, g := range c.grown {
		if candidates, confirmed := c.locate(g); confirmed {
			all = append(all, candidates...)
		} else {
			unconfirmed = append(unconfirmed, candidates...)
		}
	}
	// A group with no confirmed line of its own joins a related one.
	for _, s := range unconfirmed {
		i := slices.IndexFunc(all, func(other Candidate) bool {
			g := other.goroutines[0].grownGroup
			return other.serverSide == s.serverSide && g.group.Owner != code.User && related(g, s.goroutines[0].grownGroup)
		})
		if i < 0 {
			all = append(all, s)
		} else {
			all[i].merge(&s)
		}
	}
	for i := range all {
		s := &all[i]
		s.serverSide = s.serverSide && c.descriptors.callsItself()
		s.What = c.what(s.goroutines)
		if s.traced() {
			s.Score *= 1.05 // in a tie, the call that starts a leak says more than where its helpers wait
		}
	}
	all = c.blocked.joinWaiters(mergeByLine(all))
	for i := range all {
		s := &all[i]
		s.Growth = math.Round(s.Growth)
		own := *s
		own.goroutines = s.goroutines[:len(s.goroutines)-s.waiters]
		s.What, s.Advice = c.what(own.goroutines), goroutineAdvice(&own, all)
		c.blocked.blameLockOwner(s)
	}
	if total := o.totals.goroutines; o.Missed && total.Steady && !slices.ContainsFunc(all, func(s Candidate) bool { return s.Steady }) {
		s := newCandidate(total, "goroutines that could not be counted by stack", model.Count)
		s.Weak, s.symptom = true, true
		all = append(all, s)
	}
	o.Add(model.Goroutines, all...)
	return false
}

// locate returns a candidate for each line that is behind a group. The line is in
// the group's own stack if that has the user's code, and else comes from a trace.
func (c *goroutineSource) locate(g grownGroup[*code.Stack]) (candidates []Candidate, confirmed bool) {
	s := newCandidate(g.Growth, "", model.Count)
	s.goroutines, s.serverSide = []goroutineGroup{{grownGroup: g}}, serves(g.group)
	s.setSite(g.group)
	if g.group.Owner == code.User {
		if creators := c.env.Traces.survivors(g.group).Candidates; len(creators) > 0 && creators[0].Served {
			s.serverSide = true
		}
		return []Candidate{s}, true
	}
	found := c.env.Traces.attribute(g.Growth, c.question(g))
	s.NeedsTrace = found.needsTrace
	if len(found.lines) == 0 {
		return []Candidate{s}, false
	}
	for _, line := range found.lines {
		part := s.times(line.share)
		part.goroutines = []goroutineGroup{{g, true, line.Dialled}}
		part.serverSide, part.Weak = s.serverSide || line.Served, found.weak
		if line.Stack.Owner >= g.group.Owner {
			part.setSite(line.Stack)
		}
		candidates = append(candidates, part)
	}
	return candidates, found.confirmed
}

// question asks the trace about a group, and about its siblings too:
// a connection that merely sits in a pool shares only some of a leaked one's stacks.
func (c *goroutineSource) question(g grownGroup[*code.Stack]) question {
	return func() (ancestry.Tally, func(ancestry.Candidate) bool) {
		var others []ancestry.Tally
		for _, other := range c.grown {
			if siblings(g, other) && other.group.Owner != code.User && serves(g.group) == serves(other.group) {
				others = append(others, c.env.Traces.survivors(other.group))
			}
		}
		own := c.env.Traces.survivors(g.group)
		return own, func(line ancestry.Candidate) bool {
			// A line is contradicted by a sibling that lacks it, unless the sibling is from another leak.
			return slices.ContainsFunc(others, func(t ancestry.Tally) bool {
				return !t.Has(line) && (len(t.Candidates) == 0 || slices.ContainsFunc(t.Candidates, own.Has))
			})
		}
	}
}

func (c *goroutineSource) what(parts []goroutineGroup) string {
	var entries []string
	for _, p := range parts {
		if name := code.Short(p.group.Entry); !slices.Contains(entries, name) {
			entries = append(entries, name)
		}
	}
	slices.Sort(entries)
	what := "goroutines running " + cmp.Or(entries[0], "unknown code")
	switch len(entries) {
	case 1:
	case 2:
		what += " and " + entries[1]
	default:
		what += fmt.Sprintf(" and %d other functions", len(entries)-1)
	}
	if labels := c.labelsOf(parts[0].grownGroup); len(labels) > 0 {
		what += " (labelled " + strings.Join(labels, ", ") + ")"
	}
	if wait := waitOf(parts[0].group); wait != nil && (len(entries) == 1 || waitsForLock(parts[0].group)) {
		what += ", " + wait.state
	}
	return what
}
