package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// enoughWalks is how many it takes to find a holder, with one to spare.
const enoughWalks = 4

// Walks configures the search for holders.
type Walks struct {
	// Duty is the largest share of a core that a walk uses.
	Duty float64
	// Begin, if set, is called before each walk, and may refuse it. end is called after the walk.
	Begin func(context.Context) (end func(), err error)
}

// holderSource walks the heap while it grows, and offers the containers that keep the growth.
type holderSource struct {
	env Env
	// mu is held during a walk, which may outlast a Reset.
	mu     sync.Mutex
	finder model.HolderFinder
	// unsupported says why there can be no walk here.
	unsupported error

	// walks counts those that are being compared.
	walks int
	// short counts the latest ones that missed much of the heap, and unreached says how much the last of them found.
	short     int
	unreached string
	// found is what the last walk found, and earlier what the last one before it that found anything did.
	found, earlier []Candidate
}

func newHolderSource(env Env) *holderSource {
	s := &holderSource{env: env}
	if search := env.Holders; search != nil {
		owners := env.Code.Clone() // for the walk's goroutine
		s.finder, s.unsupported = search.NewFinder(owners.IsUserPackage, env.Walks.Duty)
	}
	return s
}

func (s *holderSource) Explains(r model.Resource) bool {
	return s.finder != nil && (r == model.Heap || r == model.Memory)
}

func (s *holderSource) Refocus(r model.Resource) {
	if s.Explains(r) && len(s.found) == 0 {
		s.Reset()
	}
}

func (s *holderSource) Reset() { s.walks, s.short, s.found, s.earlier = 0, 0, nil, nil }

// wanted reports whether the heap grows, or else memory that the runtime holds, such as a stack.
func (s *holderSource) wanted(round Round) bool {
	grows := func(r model.Resource) bool { _, ok := round.Rises[r]; return ok }
	return s.finder != nil && (grows(model.Heap) || (grows(model.Memory) && !grows(model.Offheap)))
}

func (s *holderSource) Plan(round Round) *Census {
	if !s.wanted(round) || s.unsupported != nil {
		s.Reset()
		return nil
	}
	if !s.mu.TryLock() {
		return nil
	}
	defer s.mu.Unlock()
	if s.walks == 0 {
		s.finder.Reset()
	}
	var holders []model.GrowingHolder
	var reached float64
	heap, worstHeap, other := s.finder.Cost()
	census := &Census{
		Name: "what holds the heap", Price: allowance.Price{Heap: heap, WorstHeap: worstHeap, Other: other}, Slow: true, Duty: min(round.Duty, s.env.Walks.Duty),
		Take: func(ctx context.Context) (err error) {
			holders, reached, err = s.walk(ctx, round)
			return err
		},
		Record: func(err error) bool {
			if err == nil {
				s.record(round, holders)
				s.noteReach(reached, float64(round.Runtime.LiveHeap))
			} else if errors.Is(err, model.ErrSelfTest) {
				s.unsupported = err
			}
			return false
		},
	}
	if s.isOpening() {
		census.Progress = fmt.Sprintf("the search for what holds the heap is under way: it has made %d of the %d or more walks that it needs", s.walks, enoughWalks-1)
		if s.walks >= enoughWalks-1 {
			census.Progress = fmt.Sprintf("the search for what holds the heap is under way: %d walks have shown nothing yet", s.walks)
		}
	}
	return census
}

func (s *holderSource) isOpening() bool { return !s.foundContainer() && s.walks < enoughWalks }

func (s *holderSource) foundContainer() bool {
	return slices.ContainsFunc(s.found, func(c Candidate) bool { return c.kind != framesHolder })
}

// withoutSettledStores drops the informers' stores that have stopped growing while something else goes on.
// Their past growth would outweigh it.
func withoutSettledStores(holders []model.GrowingHolder) []model.GrowingHolder {
	if !slices.ContainsFunc(holders, func(h model.GrowingHolder) bool { return !h.Informer && !h.Paused }) {
		return holders
	}
	return slices.DeleteFunc(holders, func(h model.GrowingHolder) bool { return h.Informer && h.Paused })
}

func (s *holderSource) record(round Round, holders []model.GrowingHolder) {
	if s.foundContainer() {
		s.earlier = s.found
	}
	s.walks, s.found = s.walks+1, nil
	for _, h := range withoutSettledStores(holders) {
		s.found = append(s.found, s.candidate(h, round.Time))
	}
}

func (s *holderSource) noteReach(reached, live float64) {
	// The live heap counts what was allocated during the last collection, and what has been dropped since.
	const leastShare, leastMissed = 0.75, 2 << 20
	if reached >= leastShare*live || live-reached < leastMissed {
		s.short = 0
		return
	}
	s.short, s.unreached = s.short+1, fmt.Sprintf("the last walk of the heap reached %s of %s, and cannot say what holds the rest", human.Bytes(reached), human.Bytes(live))
}

func (s *holderSource) walk(ctx context.Context, round Round) (holders []model.GrowingHolder, reached float64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if begin := s.env.Walks.Begin; begin != nil {
		end, err := begin(ctx)
		if err != nil {
			return nil, 0, err
		}
		defer end()
	}
	var grants []func()
	defer func() {
		for _, release := range grants {
			release()
		}
	}()
	holders, err = s.finder.Walk(ctx, round.Duty, func(bytes float64) error {
		release, err := s.env.Allowance.Ask(allowance.Price{Other: bytes, Essential: round.Last})
		if err == nil {
			grants = append(grants, release)
		}
		return err
	})
	return holders, s.finder.Reached(), err
}

func (s *holderSource) Offer(o *Offers) bool {
	if !s.wanted(o.Round) {
		return false
	}
	if s.unsupported != nil {
		o.Notes = append(o.Notes, "the search for holders is off: "+s.unsupported.Error())
		return false
	}
	if s.short > 1 {
		o.Notes = append(o.Notes, s.unreached)
	}
	o.holders, o.pausedHolders = o.dated(s.found), o.dated(s.earlier)
	return s.isOpening()
}
