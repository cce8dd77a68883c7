package source

import (
	"context"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// costlyBytes is the allocation from which a census is taken only as often as
// it must be. Gathering a leaking registry takes several times its own size.
const costlyBytes = 4 << 20

// A userCost prices one of the user's censuses by its quote, or else by what its last take cost.
type userCost struct {
	last userTake
	// skips counts the censuses that were planned since then, and not taken.
	skips int
}

// A userTake is one take of a census, and what it cost.
type userTake struct {
	price allowance.Price
	// quote is nil for a census that gives none.
	quote *model.Quote
	// allocated is an estimate, and liveHeap the live heap when it was planned.
	allocated, liveHeap float64
	// ended is when it ended, and processTotal what the process had allocated by then.
	// Until it is measured, they are those of the take before.
	ended        time.Time
	processTotal float64
}

// plan prices the next take.
func (c *userCost) plan(round Round, quoter model.Quoter) *userTake {
	live := float64(round.Runtime.LiveHeap)
	take := &userTake{liveHeap: live, ended: c.last.ended, processTotal: c.last.processTotal}
	// While the heap multiplies, as when a cache first fills, what was allocated since the
	// last collection is likely to be live too. The smallest heap has 4 MiB of garbage.
	if c.gained(live) >= live/2 {
		live = max(live, float64(round.Runtime.HeapObjects)-4<<20)
	}
	take.price = c.price(live)
	if quoter != nil {
		take.quote = new(quoter.Quote())
		take.price = c.quotedPrice(*take.quote, live)
	}
	c.skips++
	return take
}

func (c *userCost) record(take *userTake) { c.last, c.skips = *take, 0 }

func (c *userCost) isHigh() bool {
	if q := c.last.quote; q != nil && !q.Partial {
		return q.Bytes > costlyBytes
	}
	return c.last.allocated > costlyBytes
}

// quotedPrice is that of a census that counts without copying. A whole quote is better than
// a measurement, which includes what the host allocated meanwhile.
func (c *userCost) quotedPrice(q model.Quote, liveHeap float64) allowance.Price {
	if !q.Partial {
		return allowance.Price{Heap: q.Bytes}
	}
	// The code that it runs is likely to cost what it did, but might copy what the heap has gained.
	likely := max(q.Bytes, c.lastAllocated())
	return allowance.Price{Heap: likely / 2, Garbage: likely / 2, WorstHeap: likely/2 + c.gained(liveHeap)}
}

// lastAllocated may include some of the host's allocation, so skips discount it a little.
func (c *userCost) lastAllocated() float64 {
	const leastTrust = 0.75
	return c.last.allocated * max(math.Pow(0.9, float64(c.skips)), leastTrust)
}

func (c *userCost) gained(liveHeap float64) float64 { return max(0, liveHeap-c.last.liveHeap) }

// price is that of a census of which nothing is known. What its last take allocated
// says nothing of what the heap has gained since, which it may copy in full.
func (c *userCost) price(liveHeap float64) allowance.Price {
	// A gather of Prometheus metrics allocates twice what they hold.
	const least, worstCopies = 256 << 10, 2
	last, gained := c.lastAllocated(), c.gained(liveHeap)
	// Half of what it allocates, or more, is garbage at once.
	return allowance.Price{Heap: max(last/2+gained, least), Garbage: last / 2, WorstHeap: last/2 + worstCopies*gained}
}

// measure takes the census. Only the whole process's allocation
// is known, so its usual pace is taken off.
func (t *userTake) measure(ctx context.Context, census model.Census, figures target.Runtime) ([]model.Tally, error) {
	allocatedBytes := func() float64 {
		now, _ := figures.Read() // the sampler reports a figure that is missing
		return float64(now.Allocated)
	}
	began, before := time.Now(), allocatedBytes()
	var usual float64
	if idle := began.Sub(t.ended); !t.ended.IsZero() && idle > 0 {
		usual = (before - t.processTotal) / idle.Seconds()
	}
	tallies, err := census.Take(ctx)
	const leastPart = 0.1
	after := allocatedBytes()
	t.allocated = max(after-before-usual*time.Since(began).Seconds(), leastPart*(after-before))
	t.ended, t.processTotal = time.Now(), after
	return tallies, err
}
