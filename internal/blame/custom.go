package blame

import (
	"context"
	"math"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

const (
	// A group of the user's has grown notably once it has gained this many
	// items, and this part of its size.
	notableItems, notablePart = 10, 0.05
	// maxText bounds what is kept of a user's names and advice.
	maxText = 512
	// patience is how long a step waits for a user's census. A slower one is
	// collected by a later step, and holds up nothing else.
	patience = 20 * time.Millisecond
	// costlyBytes is the allocation from which a census is taken only as often as
	// it must be. Gathering a leaking registry takes several times its own size.
	costlyBytes = 4 << 20
)

// A customCensus is one of the user's, with a pace of its own.
type customCensus struct {
	Census
	series[Tally]
	pending chan customResult // nil unless it is being taken
	due     time.Duration
	// allocated estimates what the last take allocated, and heapThen is the live
	// heap when it began.
	allocated, heapThen float64
	skips               int // since the last take
	// ended is when the last take ended, and allocatedByThen the process's total.
	ended           time.Time
	allocatedByThen float64
	note            string
}

type customResult struct {
	at        moment
	tallies   []Tally
	err       error
	took      time.Duration
	allocated float64
}

func (c *customCensus) explains(resource string) bool {
	if len(c.Resources) == 0 {
		return resource == heap || resource == memory
	}
	return slices.Contains(c.Resources, resource)
}

func (c *customCensus) forget() {
	c.reset()
	c.pending, c.due = nil, 0
}

// price estimates the memory that a take needs. What the last one allocated says
// nothing of what the heap has gained since, which it may copy in full.
func (c *customCensus) price(liveHeap float64) allowance.Price {
	// A gather of Prometheus metrics allocates twice what they hold.
	const least, worstCopies = 256 << 10, 2
	// Some of the allocation may have been the host's, so skips discount it a little.
	const leastTrust = 0.75
	last, gained := c.allocated*max(math.Pow(0.9, float64(c.skips)), leastTrust), max(0, liveHeap-c.heapThen)
	// Half of what it allocates, or more, is garbage at once.
	return allowance.Price{Heap: max(last/2+gained, least), Other: last / 2, WorstHeap: last/2 + worstCopies*gained}
}

// begin starts a take, if there is room for it.
func (c *customCensus) begin(ctx context.Context, at moment, liveHeap float64, allowed *allowance.Allowance) {
	release, err := allowed.Ask(c.price(liveHeap))
	if err != nil {
		c.note = failed(c.Name, err)
		c.skips++
		return
	}
	c.heapThen, c.skips = liveHeap, 0
	done := make(chan customResult, 1)
	c.pending = done
	// Only the whole process's allocation is known, so its usual pace is taken off.
	cost, began, before := allowance.Stopwatch(), time.Now(), allocatedBytes()
	var usual float64
	if idle := began.Sub(c.ended); !c.ended.IsZero() && idle > 0 {
		usual = (before - c.allocatedByThen) / idle.Seconds()
	}
	go func() {
		tallies, err := c.Take(ctx)
		release()
		const leastPart = 0.1
		all := allocatedBytes() - before
		done <- customResult{at, tallies, err, cost(), max(all-usual*time.Since(began).Seconds(), leastPart*all)}
	}()
}

func allocatedBytes() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return float64(sample[0].Value.Uint64())
}

// collectCustom records the takes that end within patience.
func (v *Investigator) collectCustom(ctx context.Context, leak bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, c := range v.custom {
		if c.pending == nil {
			continue
		}
		select {
		case r := <-c.pending:
			v.recordCustom(c, r, leak)
		case <-ctx.Done():
			if len(c.pending) > 0 {
				v.recordCustom(c, <-c.pending, leak)
			}
		}
	}
}

func (v *Investigator) recordCustom(c *customCensus, r customResult, leak bool) {
	now := v.clock()
	c.pending, c.allocated, c.note = nil, r.allocated, ""
	c.ended, c.allocatedByThen = time.Now(), allocatedBytes()
	v.pace.charge(now, r.took)
	v.config.Allowance.Charge(r.took)
	c.due = now + v.pace.restAfter(r.took, r.at.baseline, leak)
	if r.err != nil {
		c.note = failed(c.Name, r.err)
		return
	}
	c.record(r)
	if r.allocated > costlyBytes && len(c.grown) > 0 && isNotable(c.grown[0]) {
		// It has given its answer, so it waits until the process is twice as old.
		c.due = max(c.due, now+min(now, v.pace.scaled(24*longestGap)))
	}
}

func (c *customCensus) record(r customResult) {
	// The list is in memory already, so all of it is counted: the group that
	// matters may come last.
	amounts := make(map[uint64]float64, len(r.tallies))
	for _, t := range r.tallies {
		if t.Amount > 0 && t.Amount < math.MaxFloat32/2 {
			amounts[code.Hash(t.Group)] += t.Amount
		}
	}
	c.update(r.at, amounts, func(key uint64) Tally {
		t := r.tallies[slices.IndexFunc(r.tallies, func(t Tally) bool { return code.Hash(t.Group) == key })]
		return Tally{Group: clip(t.Group), Detail: clip(t.Detail), Advice: clip(t.Advice)}
	})
}

func isNotable(g grower[Tally]) bool {
	return g.Steady && g.Amount >= notableItems && g.Amount >= notablePart*g.Now
}

func clip(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return strings.Clone(text)
}
