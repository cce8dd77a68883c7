package blame

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

const (
	// heapRecordCost is the memory that reading one record of the heap profile
	// takes, and deepRecordCost the same for its text form.
	heapRecordCost = 512
	deepRecordCost = 2048
	// shallowFrames is where runtime.MemProfile cuts a stack.
	shallowFrames = len(runtime.MemProfileRecord{}.Stack0)
)

// A heapSite is a place where live memory was allocated.
type heapSite struct {
	stack *code.Stack
	// churns is set if much of what it made has been freed, so that its sampled
	// size wanders even when its true size stands still.
	churns bool
	cut    bool // the stack may go on to the user's code
}

type heapCensus struct {
	series[heapSite]
	cycles uint64 // collections at the last census; the profile moves only with them
	// deep is set once a growing site's stack was cut short of the user's code.
	// Whole stacks cost many times more to read.
	deep bool
}

// A heapRecord is one stack and size of the profile, scaled to the whole heap.
type heapRecord struct {
	stack       []uintptr
	live, freed float64
}

// scaled undoes the sampling as pprof does: an object of a given size is
// sampled with probability 1-exp(-size/rate).
func scaled(stack []uintptr, liveBytes, allocBytes, allocObjects int64) heapRecord {
	scale := 1.0
	if rate := runtime.MemProfileRate; rate > 1 && allocObjects > 0 && allocBytes > 0 {
		scale = 1 / -math.Expm1(-float64(allocBytes)/float64(allocObjects)/float64(rate))
	}
	return heapRecord{stack, float64(liveBytes) * scale, float64(allocBytes-liveBytes) * scale}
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

// cost returns the memory that a census takes.
func (c *heapCensus) cost() float64 {
	n, _ := runtime.MemProfile(nil, c.deep)
	if c.deep {
		return float64(n) * deepRecordCost
	}
	return float64(n) * heapRecordCost
}

func (c *heapCensus) take(ctx context.Context, at moment, m *code.Map, cycles uint64) error {
	if at.baseline && c.deep {
		c.deep = false
		c.reset()
	}
	if c.ledger.Len() > 0 && cycles == c.cycles {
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
	c.cycles = cycles
	c.ledger.Grain = 2 * float64(runtime.MemProfileRate) // two samples

	before := c.grown
	sites, symbols := groupHeap(records, m)
	c.update(at, sites.amounts, func(key uint64) heapSite {
		r := sites.samples[key]
		s := m.Stack(symbols.Frames(r.stack))
		return heapSite{s, r.freed > sites.amounts[key]/4, len(r.stack) == shallowFrames && s.Owner != code.User}
	})
	c.discountNoise()
	switch {
	case c.deep && c.ledger.Len() == 1:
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

// discountNoise marks down growth that sampling alone could have shown. A
// churning cache of 100 MiB is 200 samples, and wanders by 10 MiB.
func (c *heapCensus) discountNoise() {
	sample := float64(runtime.MemProfileRate)
	for i := range c.grown {
		g := &c.grown[i]
		noise := 2 * sample
		if g.group.churns {
			const deviations = 2.5
			noise = max(noise, deviations*math.Sqrt((2*g.Now-g.Amount)*sample))
		}
		signal := math.Pow(g.Amount/noise, 4)
		g.Score *= signal / (1 + signal)
		g.Steady = g.Steady && g.Amount > noise
	}
	slices.SortStableFunc(c.grown, func(a, b grower[heapSite]) int { return cmp.Compare(b.Score, a.Score) })
}

// heapStories tells where the memory that stays was allocated. What a library
// allocates for leaked goroutines goes to the line behind those.
func (v *Investigator) heapStories(leaked []story) []story {
	var all []story
	for _, g := range v.heap.grown {
		s := newStory(g.Growth, heapWhat(g.group.stack))
		s.Bytes = true
		s.place(g.group.stack)
		s.Advice = heapAdvice(g.group.stack)
		s.allocation, s.foreign, s.series = true, g.group.stack.Owner != code.User, makesSeries(g.group.stack)
		if owner := heapOwner(g.group.stack, leaked); owner != nil {
			s.What = "heap allocated for " + owner.What
			s.follow(owner)
			s.allocation = false
		}
		all = append(all, s)
	}
	return mergeByLine(all)
}

func heapOwner(site *code.Stack, leaked []story) *story {
	tests := []func(*story) bool{func(s *story) bool { return s.site() == site.Site() && s.Function != "" }}
	if site.Owner != code.User {
		tests = append(tests,
			func(s *story) bool { return s.runs(func(g *code.Stack) bool { return g.Entry == site.Entry }) },
			func(s *story) bool {
				// A stack of the runtime alone is the goroutines' own bookkeeping.
				return s.steady && (code.Package(site.Entry) == "runtime" ||
					s.runs(func(g *code.Stack) bool { return code.Package(g.Entry) == code.Package(site.Entry) }))
			})
	}
	for _, test := range tests {
		for i := range leaked {
			if test(&leaked[i]) {
				return &leaked[i]
			}
		}
	}
	return nil
}

func heapWhat(s *code.Stack) string {
	maker := cmp.Or(s.Site().Function, s.Rest.Function, s.Entry, "the runtime")
	what := "heap allocated in " + code.Short(maker)
	if inner := s.Inner(); s.Site().Function != "" && len(inner) > 0 {
		if called := inner[len(inner)-1].Function; code.Package(called) != "runtime" {
			what += " by " + code.Short(called)
		}
	}
	return what
}

// LargestHeapSites returns up to n places where most of the live heap was
// allocated, with the bytes in use as Growth. It may be called from any goroutine.
func LargestHeapSites(modules []string, n int) []Suspect {
	m := code.NewMap(modules)
	sites, symbols := groupHeap(readHeap(), m)
	var total float64
	keys := make([]uint64, 0, len(sites.amounts))
	for key, amount := range sites.amounts {
		total += amount
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b uint64) int { return cmp.Compare(sites.amounts[b], sites.amounts[a]) })
	const groupsPerLine = 8 // a line has a group for each of its callers
	var all []story
	for _, key := range keys[:min(len(keys), max(n, 0)*groupsPerLine)] {
		stack := m.Stack(symbols.Frames(sites.samples[key].stack))
		s := story{Suspect: Suspect{What: heapWhat(stack), Growth: sites.amounts[key], Bytes: true}, score: sites.amounts[key]}
		s.place(stack)
		all = append(all, s)
	}
	var largest []Suspect
	for _, s := range mergeByLine(all) {
		if s.Share = s.Growth / total; len(largest) < n {
			largest = append(largest, s.Suspect)
		}
	}
	return largest
}
