package blame

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// heapRecordCost is the memory that reading one record of the heap profile
	// takes, and deepRecordCost the same for its text form.
	heapRecordCost = 512
	deepRecordCost = 2048
	// wholeHeap is the key of the live heap's true size, which is not sampled.
	wholeHeap = 0
	// shallowFrames is where runtime.MemProfile cuts a stack.
	shallowFrames = len(runtime.MemProfileRecord{}.Stack0)
)

// A heapSite is a place where live memory was allocated.
type heapSite struct {
	stack *code.Stack
	// churns is set if much of what it made has been freed, so that its sampled
	// size wanders even when its true size stands still.
	churns bool
	// fleeting is set if nearly all has: some garbage is live at any collection.
	fleeting bool
	cut      bool // the stack may go on to the user's code
}

type heapCensus struct {
	series[heapSite]
	cycles  uint64 // collections at the last census
	judged  bool   // the last census was no baseline
	largest map[uint64]siteState
	// rate is the whole heap's growth per second, if it is a target.
	rate float64
	// deep is set once a growing site's stack was cut short of the user's code.
	// Whole stacks cost many times more to read.
	deep bool
}

// A heapRecord is one stack and size of the profile, scaled to the whole heap.
type heapRecord struct {
	stack       []uintptr
	live, freed float64
	size        float64 // of one object
	// kept is set if hardly any of its many sampled objects has been freed.
	kept bool
}

// churns is for a group's sample, given the group's live bytes. A line whose main
// objects all stay does not churn, whatever it frees beside them, such as a map's old tables.
func (r heapRecord) churns(live float64) bool {
	const bulk = 2.0 / 3
	return r.freed > live/4 && (!r.kept || r.live < bulk*live)
}

// scaled undoes the sampling as pprof does: an object of a given size is
// sampled with probability 1-exp(-size/rate).
func scaled(stack []uintptr, liveBytes, allocBytes, allocObjects int64) heapRecord {
	scale, size := 1.0, float64(allocBytes)/float64(max(allocObjects, 1))
	if rate := runtime.MemProfileRate; rate > 1 && size > 0 {
		scale = 1 / -math.Expm1(-size/float64(rate))
	}
	const many = 8
	live, freed := float64(liveBytes), float64(allocBytes-liveBytes)
	return heapRecord{stack, live * scale, freed * scale, size, live >= many*size && freed <= live/(2*many)}
}

func readHeap() []heapRecord {
	n, _ := runtime.MemProfile(nil, false)
	for {
		const spare = 64 // for sites that appear meanwhile
		raw := make([]runtime.MemProfileRecord, n+spare)
		var ok bool
		if n, ok = runtime.MemProfile(raw, false); !ok {
			continue
		}
		records := make([]heapRecord, n)
		for i := range records {
			r := &raw[i]
			records[i] = scaled(r.Stack(), r.InUseBytes(), r.AllocBytes, r.AllocObjects)
		}
		return records
	}
}

func readDeepHeap(ctx context.Context) ([]heapRecord, error) {
	var records []heapRecord
	var pcs []uintptr
	err := scanProfile("heap", func(line []byte) error {
		figures, stack, ok := splitRecord(line, pcs)
		if pcs = stack; !ok {
			return nil
		}
		var objects, live, allocObjects, allocBytes int64
		if _, err := fmt.Sscanf(figures, "%d: %d [%d: %d]", &objects, &live, &allocObjects, &allocBytes); err != nil {
			return fmt.Errorf("unknown heap profile format: %w", err)
		}
		if live > 0 {
			records = append(records, scaled(slices.Clone(stack), live, allocBytes, allocObjects))
		}
		return ctx.Err()
	})
	return records, err
}

// price returns the memory that a census takes.
func (c *heapCensus) price() allowance.Price {
	n, _ := runtime.MemProfile(nil, c.deep)
	if c.deep {
		return allowance.Price{Heap: float64(n) * deepRecordCost, Essential: true}
	}
	return allowance.Price{Heap: float64(n) * heapRecordCost, Essential: true}
}

func (c *heapCensus) take(ctx context.Context, at moment, m *code.Map, now procstat.Runtime) error {
	if at.baseline && c.deep {
		c.deep = false
		c.reset()
	}
	// The profile moves only with collections, which may be minutes apart.
	same := c.ledger.Len() > 0 && now.GCCycles == c.cycles
	if same && (at.baseline || c.judged) {
		return nil
	}
	var records []heapRecord
	if c.deep {
		var err error
		if records, err = readDeepHeap(ctx); err != nil {
			return err
		}
	} else {
		records = readHeap()
	}
	if c.cycles, c.judged = now.GCCycles, !at.baseline; same {
		c.ledger.Retract() // it is this census, taken as a baseline
	}
	c.ledger.Grain = 2 * float64(runtime.MemProfileRate) // two samples

	before := c.grown
	sites, symbols := groupHeap(records, m)
	c.followLargest(sites)
	sites.amounts[wholeHeap] = float64(now.LiveHeap)
	c.update(at, sites.amounts, func(key uint64) heapSite {
		r := sites.samples[key]
		s := m.Stack(symbols.Frames(r.stack))
		const nearlyAll = 20
		return heapSite{
			stack: s, churns: r.churns(sites.amounts[key]), fleeting: r.freed > nearlyAll*sites.amounts[key],
			cut: !c.deep && len(r.stack) == shallowFrames && s.Owner != code.User,
		}
	})
	c.discount(sites)
	switch {
	case c.deep && c.ledger.Len() < 4 && len(before) > 0:
		c.grown = before // until whole stacks have a history of their own
	case !c.deep && len(c.grown) > 0 && c.grown[0].Steady && c.grown[0].group.cut:
		c.deep = true
		c.ledger.Reset()
	}
	return nil
}

// groupHeap sums records by the place to blame. A group's sample has the stack
// of its largest record.
func groupHeap(records []heapRecord, m *code.Map) (tally[heapRecord], *code.Symbols) {
	slices.SortFunc(records, func(a, b heapRecord) int { return cmp.Compare(b.live, a.live) })
	sites, symbols := newTally[heapRecord](), new(code.Symbols)
	for _, r := range records {
		key, owner := m.Key(symbols.Frames(r.stack))
		if owner == code.Guard {
			continue
		}
		if sites.add(key, r.live) {
			sites.samples[key] = r
		} else if first, ok := sites.samples[key]; ok {
			first.freed += r.freed
			sites.samples[key] = first
		}
	}
	return sites, symbols
}
