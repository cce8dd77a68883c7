package source

import (
	"context"
	"math"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/blame/growth"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// A group of the user's has grown notably once it has gained this many
	// items, and this part of its size.
	notableItems, notablePart = 10, 0.05
	// maxText bounds what is kept of a user's names and advice.
	maxText = 512
	// costlyBytes is the allocation from which a census is taken only as often as
	// it must be. Gathering a leaking registry takes several times its own size.
	costlyBytes = 4 << 20
)

// userSource takes one of the user's censuses.
type userSource struct {
	census model.Census
	groups[model.Tally]
	// countsSeries is set by promguard's census when it is taken.
	countsSeries atomic.Bool

	last userTake
	// skips counts the censuses that were planned since then, and not taken.
	skips int
	// judged counts those that were taken since the last baseline.
	judged int
}

// A userTake is what one census cost.
type userTake struct {
	// allocated is an estimate, and liveHeap the live heap when it began.
	allocated, liveHeap float64
	// ended is when it ended, and processTotal what the process had allocated by then.
	ended        time.Time
	processTotal float64
}

func (s *userSource) Explains(r model.Resource) bool {
	if len(s.census.Resources) == 0 {
		return r == model.Heap || r == model.Memory
	}
	return slices.Contains(s.census.Resources, r)
}

func (s *userSource) Refocus(model.Resource) { s.refocus(false) }

func (s *userSource) Plan(round Round) *Census {
	last, live := s.last, float64(round.Runtime.LiveHeap)
	price := s.price(live)
	s.skips++
	var tallies []model.Tally
	return &Census{
		Name: s.census.Name, Price: price, Slow: true, Opening: !round.Baseline() && s.judged < growth.SteadyPoints-2,
		Take: func(ctx context.Context) (err error) {
			last = last.measure(live, func() { tallies, err = s.census.Take(model.WatchForSeries(ctx, &s.countsSeries)) })
			return err
		},
		Record: func(err error) bool {
			s.last, s.skips, s.judged = last, 0, s.judged+1
			if round.Baseline() {
				s.judged = 0
			}
			if err != nil {
				return false
			}
			s.record(round, tallies)
			return last.allocated > costlyBytes && len(s.grown) > 0 && isNotable(s.grown[0])
		},
	}
}

func (s *userSource) Offer(o *Offers) bool {
	o.Place(func(r model.Resource, list []Candidate) []Candidate {
		if !s.Explains(r) {
			return list
		}
		return s.place(r, o.Targets[r].Rate, list)
	})
	const enoughCensuses = 3
	return o.Early && (s.history.Len() < enoughCensuses || (len(s.grown) > 0 && !s.grown[0].Steady))
}

// price estimates the memory that a take needs. What the last one allocated says
// nothing of what the heap has gained since, which it may copy in full.
func (s *userSource) price(liveHeap float64) allowance.Price {
	// A gather of Prometheus metrics allocates twice what they hold.
	const least, worstCopies = 256 << 10, 2
	// Some of the allocation may have been the host's, so skips discount it a little.
	const leastTrust = 0.75
	last, gained := s.last.allocated*max(math.Pow(0.9, float64(s.skips)), leastTrust), max(0, liveHeap-s.last.liveHeap)
	// Half of what it allocates, or more, is garbage at once.
	return allowance.Price{Heap: max(last/2+gained, least), Other: last / 2, WorstHeap: last/2 + worstCopies*gained}
}

// measure runs the take that follows t. Only the whole process's allocation
// is known, so its usual pace is taken off.
func (t userTake) measure(liveHeap float64, take func()) userTake {
	began, before := time.Now(), allocatedBytes()
	var usual float64
	if idle := began.Sub(t.ended); !t.ended.IsZero() && idle > 0 {
		usual = (before - t.processTotal) / idle.Seconds()
	}
	take()
	const leastPart = 0.1
	after := allocatedBytes()
	return userTake{max(after-before-usual*time.Since(began).Seconds(), leastPart*(after-before)), liveHeap, time.Now(), after}
}

func allocatedBytes() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if sample[0].Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return float64(sample[0].Value.Uint64())
}

func (s *userSource) record(round Round, tallies []model.Tally) {
	// The list is in memory already, so all of it is counted: the group that
	// matters may come last.
	amounts := make(map[uint64]float64, len(tallies))
	for _, t := range tallies {
		if t.Amount > 0 && t.Amount < math.MaxFloat32/2 {
			amounts[code.Hash(t.Group)] += t.Amount
		}
	}
	s.update(round, amounts, func(key uint64) model.Tally {
		t := tallies[slices.IndexFunc(tallies, func(t model.Tally) bool { return code.Hash(t.Group) == key })]
		return model.Tally{Group: clip(t.Group), Detail: clip(t.Detail), Advice: clip(t.Advice)}
	})
}

func isNotable(g grownGroup[model.Tally]) bool {
	return g.Steady && !g.Refilling && g.Amount >= notableItems && g.Amount >= notablePart*g.Now
}

// clip copies text, so that it keeps nothing larger alive.
func clip(text string) string { return strings.Clone(describe.Clip(text, maxText)) }
