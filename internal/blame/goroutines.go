package blame

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

// A label is one pprof label of the goroutines in a group.
type label struct {
	group uint64
	text  string
}

// goroutineCensus counts by entry function, resting place and the user's frame.
// Labels are counted apart, so that one with a value for each request cannot
// break a leak into groups of one.
type goroutineCensus struct {
	series[*code.Stack]
	labels series[label]
	// records is how many the last profile had, and labelled how many of those
	// with labels it had for each goroutine.
	records, labelled float64
}

// price returns the memory that a census of n goroutines takes.
func (c *goroutineCensus) price(n int) allowance.Price {
	// Stacks repeat as goroutines multiply, but labels need not.
	return allowance.GoroutineCensus(max(c.records, c.labelled*float64(n)))
}

func (c *goroutineCensus) take(ctx context.Context, at moment, m *code.Map) error {
	groups, labels := newTally[*code.Stack](), newTally[label]()
	var (
		symbols code.Symbols
		pcs     []uintptr
		stack   *code.Stack
		key     uint64
		count   float64
		total   int

		records, labelled float64
	)
	err := scanProfile("goroutine", func(line []byte) error {
		if list, ok := strings.CutPrefix(string(line[:min(len(line), 512)]), "# labels: "); ok && stack.Owner != code.Guard {
			labelled++
			for _, text := range splitLabels(list) {
				if k := key ^ code.Hash(text); labels.add(k, count) {
					labels.samples[k] = label{key, text}
				}
			}
			return nil
		}
		figures, next, ok := splitRecord(line, pcs)
		if pcs = next; !ok {
			return nil
		}
		n, err := strconv.Atoi(figures)
		if err != nil {
			return fmt.Errorf("unknown goroutine profile format: %w", err)
		}
		stack, count, total = m.Stack(symbols.Frames(pcs)), float64(n), total+n
		records++
		key = code.Hash(stack.Entry, stack.Rest, stack.Site())
		if stack.Owner != code.Guard && groups.add(key, count) {
			groups.samples[key] = stack
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	c.ledger.Grain, c.labels.ledger.Grain, c.total = countGrain, countGrain, total
	c.records, c.labelled = records, labelled/float64(max(total, 1))
	c.update(at, groups.amounts, groups.sample)
	c.labels.update(at, labels.amounts, labels.sample)
	return nil
}

// splitLabels turns {"a":"b", "c":"d"} into a="b" and c="d".
func splitLabels(list string) []string {
	var pairs []string
	for rest := strings.TrimPrefix(list, "{"); ; {
		quotedKey, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return pairs
		}
		rest = strings.TrimPrefix(rest[len(quotedKey):], ":")
		value, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return pairs
		}
		pairs = append(pairs, quotedKey[1:len(quotedKey)-1]+"="+value)
		rest = strings.TrimPrefix(rest[len(value):], ", ")
	}
}

// labelsOf returns the labels that most of a group's growth carries.
func (c *goroutineCensus) labelsOf(g grower[*code.Stack]) []string {
	var found []string
	for _, l := range c.labels.grown {
		if l.group.group == g.Key && l.Score >= g.Score/2 {
			found = append(found, l.group.text)
		}
	}
	slices.Sort(found)
	return found[:min(len(found), 3)]
}

// siblings reports whether two groups look like parts of one leak: goroutines
// of one package that grow at one pace, though one may also have had a pool to fill.
func siblings(a, b grower[*code.Stack]) bool {
	return a.Key != b.Key && code.Package(a.group.Entry) == code.Package(b.group.Entry) &&
		max(fit(a.Score, b.Score), fit(a.Rate, b.Rate)) >= inStepFit
}

// related is looser than siblings: a library's object, such as a gRPC
// connection, runs one or a few goroutines in each of its packages.
func related(a, b grower[*code.Stack]) bool {
	const few = 0.2
	project := code.Project(a.group.Entry)
	return siblings(a, b) || a.group.Owner == code.Library && b.group.Owner == code.Library &&
		project != "" && project == code.Project(b.group.Entry) && a.Steady == b.Steady && fit(a.Amount, b.Amount) >= few
}

func (v *Investigator) goroutineStories() []story {
	var placed, adrift []story
	for _, g := range v.goroutines.grown {
		s := newStory(g.Growth, "")
		s.parts = []grower[*code.Stack]{g}
		s.place(g.group)
		s.mirror = serves(g.group)
		if g.group.Owner == code.User {
			if c := v.tracer.survivors(g.group).Candidates; len(c) > 0 && c[0].Served {
				s.mirror = true
			}
			placed = append(placed, s)
			continue
		}
		found := v.tracer.attribute(g.Growth, v.goroutineQuestion(g))
		s.open = found.open
		for _, p := range found.places {
			part := s.times(p.share)
			part.traced, part.dialled, part.mirror = true, p.Dialled, s.mirror || p.Served
			part.doubtful = found.doubtful
			if p.Stack.Owner >= g.group.Owner {
				part.place(p.Stack)
			}
			if found.firm {
				placed = append(placed, part)
			} else {
				adrift = append(adrift, part)
			}
		}
		if len(found.places) == 0 {
			adrift = append(adrift, s)
		}
	}
	// A group with no sure line of its own goes with its relatives.
	for _, s := range adrift {
		i := slices.IndexFunc(placed, func(p story) bool {
			return p.mirror == s.mirror && p.parts[0].group.Owner != code.User && related(p.parts[0], s.parts[0])
		})
		if i < 0 {
			placed = append(placed, s)
			continue
		}
		placed[i].absorb(&s)
	}
	for i := range placed {
		s := &placed[i]
		s.mirror = s.mirror && v.callsItself()
		s.What = v.goroutineWhat(s.parts)
		if s.traced {
			// The call that starts a leak says more than where its helpers wait.
			s.score *= 1.05
		}
	}
	stories := mergeByLine(placed)
	for i := range stories {
		s := &stories[i]
		s.Growth = math.Round(s.Growth)
		s.What, s.Advice = v.goroutineWhat(s.parts), goroutineAdvice(s, stories)
	}
	return stories
}

// goroutineQuestion asks the trace about a group, and about its siblings too:
// a connection that merely sits in a pool shares only some of a leaked one's stacks.
func (v *Investigator) goroutineQuestion(g grower[*code.Stack]) question {
	return func() (ancestry.Tally, func(ancestry.Candidate) bool) {
		var others []ancestry.Tally
		for _, other := range v.goroutines.grown {
			if siblings(g, other) && other.group.Owner != code.User && serves(g.group) == serves(other.group) {
				others = append(others, v.tracer.survivors(other.group))
			}
		}
		own := v.tracer.survivors(g.group)
		return own, func(c ancestry.Candidate) bool {
			// A sibling speaks against a line that it lacks, unless it is another leak altogether.
			return slices.ContainsFunc(others, func(t ancestry.Tally) bool {
				return !t.Has(c) && (len(t.Candidates) == 0 || slices.ContainsFunc(t.Candidates, own.Has))
			})
		}
	}
}

func (v *Investigator) goroutineWhat(parts []grower[*code.Stack]) string {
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
		if wait := waitOf(parts[0].group); wait != nil {
			what += ", " + wait.state
		}
	case 2:
		what += " and " + entries[1]
	default:
		what += fmt.Sprintf(" and %d other functions", len(entries)-1)
	}
	if labels := v.goroutines.labelsOf(parts[0]); len(labels) > 0 {
		what += " (" + strings.Join(labels, ", ") + ")"
	}
	return what
}
