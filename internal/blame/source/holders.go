package source

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// enoughWalks is how many it takes to find a holder, with one to spare.
	enoughWalks = 4
	// pressingWalks is how many follow each other quickly once there is a leak, until they find a holder.
	pressingWalks = 8
)

// Walks configures the search for holders.
type Walks struct {
	// Search is nil if it is switched off.
	Search model.HolderSearch
	// Duty is the share of a core that a walk uses.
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

	// asked is set from the plan of a walk until its end, so it stays set if the walk is refused.
	asked bool

	// walks counts those that are being compared, and leakWalks all that were tried since a leak was called.
	walks, leakWalks int
	// goroutines is their number at the first of them.
	goroutines int
	// found is what the last walk found, and earlier what the last one before it that found anything did.
	found, earlier []Candidate
}

func newHolderSource(env Env) *holderSource {
	s := &holderSource{env: env}
	if search := env.Walks.Search; search != nil {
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

func (s *holderSource) Reset() { s.walks, s.leakWalks, s.found, s.earlier = 0, 0, nil, nil }

// wanted reports whether the heap grows, or else memory that the runtime holds, such as a stack.
func (s *holderSource) wanted(round Round) bool {
	grows := func(r model.Resource) bool { _, ok := round.Targets[r]; return ok }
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
		s.goroutines = round.Runtime.Goroutines
	}
	var holders []model.GrowingHolder
	if s.asked {
		s.finder.Economize()
	}
	s.asked = true
	heap, worstHeap, other := s.finder.Cost()
	return &Census{
		Name: "what holds the heap", Price: allowance.Price{Heap: heap, WorstHeap: worstHeap, Other: other}, Slow: true, Duty: s.env.Walks.Duty,
		Pressing: !slices.ContainsFunc(s.found, isFault) && s.leakWalks < pressingWalks,
		Take: func(ctx context.Context) (err error) {
			holders, err = s.walk(ctx)
			return err
		},
		Record: func(err error) bool {
			if s.asked = false; round.Targets[model.Heap].Leak || round.Targets[model.Memory].Leak {
				s.leakWalks++
			}
			if err == nil {
				s.record(round, holders)
			} else if errors.Is(err, model.ErrSelfTest) {
				s.unsupported = err
			}
			return false
		},
	}
}

// isFault is false for an informer's store. That answer refuses a restart, so the search for a better one goes on.
func isFault(holder Candidate) bool { return !holder.Holder.Informer }

// withoutSettledStores drops the informers' stores that have stopped growing while something else goes on.
// Their past growth would outweigh it.
func withoutSettledStores(holders []model.GrowingHolder) []model.GrowingHolder {
	if !slices.ContainsFunc(holders, func(h model.GrowingHolder) bool { return !h.Informer && !h.Paused }) {
		return holders
	}
	return slices.DeleteFunc(holders, func(h model.GrowingHolder) bool { return h.Informer && h.Paused })
}

func (s *holderSource) record(round Round, holders []model.GrowingHolder) {
	if len(s.found) > 0 {
		s.earlier = s.found
	}
	s.walks, s.found = s.walks+1, nil
	// More goroutines have more frames, and the census of goroutines says more about those.
	const framesEach = 8
	newFrames := framesEach * float64(round.Runtime.Goroutines-s.goroutines)
	for _, h := range withoutSettledStores(holders) {
		if len(s.found) < 2*maxSuspects && (!h.Stack || h.Entries > newFrames) {
			s.found = append(s.found, s.candidate(h, round.Time))
		}
	}
}

func (s *holderSource) walk(ctx context.Context) ([]model.GrowingHolder, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if begin := s.env.Walks.Begin; begin != nil {
		end, err := begin(ctx)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	return s.finder.Walk(ctx)
}

func (s *holderSource) Offer(o *Offers) bool {
	if !s.wanted(o.Round) {
		return false
	}
	if s.unsupported != nil {
		o.Notes = append(o.Notes, "the search for holders is off: "+s.unsupported.Error())
		return false
	}
	o.Place(func(r model.Resource, list []Candidate) []Candidate {
		if !s.Explains(r) {
			return list
		}
		holders := slices.Clone(s.found)
		// One that has paused still explains its allocation site, which the profile is slower to give up.
		if len(holders) == 0 && len(list) > 0 {
			holders = slices.DeleteFunc(slices.Clone(s.earlier), func(h Candidate) bool { return !h.retains(list[0]) })
		}
		return placeHolders(o, r, holders, list)
	})
	return o.Early && len(s.found) == 0 && s.walks < enoughWalks
}
