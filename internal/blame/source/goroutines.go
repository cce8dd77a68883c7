package source

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A label is one pprof label of the goroutines in a group.
type label struct {
	group uint64
	text  string
}

// goroutineSource counts by entry function, blocking frame and the user's frames.
// Labels are counted apart, so that one with a value for each request cannot
// break a leak into groups of one.
type goroutineSource struct {
	env         Env
	descriptors *descriptorSource
	groups[*code.Stack]
	labels  groups[label]
	blocked blockedStacks
	// records is how many the last profile had, and labelled how many of those
	// with labels it had for each goroutine.
	records, labelled float64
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
	n := runtime.NumGoroutine()
	if !c.worthTaking(round, n) {
		return nil
	}
	// Stacks repeat as goroutines multiply, but labels need not.
	price := allowance.GoroutineCensus(max(c.records, c.labelled*float64(n)))
	return &Census{Name: "goroutines", Price: price, Take: func(ctx context.Context) error { return c.take(ctx, round) }}
}

func (c *goroutineSource) take(ctx context.Context, round Round) error {
	counted, labels := newCounter[*code.Stack](), newCounter[label]()
	var (
		symbols code.Symbols
		pcs     []uintptr
		stack   *code.Stack
		key     uint64
		count   float64
		total   int

		records, labelled float64
	)
	c.blocked.begin()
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
		pcs = next
		if !ok {
			return nil
		}
		n, err := strconv.Atoi(figures)
		if err != nil {
			return fmt.Errorf("unknown goroutine profile format: %w", err)
		}
		stack, count, total = c.env.Code.Stack(symbols.Frames(pcs)), float64(n), total+n
		records++
		key = code.Hash(stack.Entry, append([]model.Frame{stack.Rest, stack.Site()}, stack.Chain()...)...)
		c.blocked.add(stack, count, round.Baseline())
		if stack.Owner != code.Guard && counted.add(key, count) {
			counted.samples[key] = stack
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	c.history.Grain, c.labels.history.Grain, c.total = countGrain, countGrain, total
	c.records, c.labelled = records, labelled/float64(max(total, 1))
	c.update(round, counted.amounts, counted.sample)
	c.labels.update(round, labels.amounts, labels.sample)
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
func (c *goroutineSource) labelsOf(g grownGroup[*code.Stack]) []string {
	var found []string
	for _, l := range c.labels.grown {
		if l.group.group == g.Key && l.Score >= g.Score/2 {
			found = append(found, l.group.text)
		}
	}
	slices.Sort(found)
	return found[:min(len(found), 3)]
}
