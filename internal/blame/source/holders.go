package source

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// enoughWalks is how many it takes to find a holder, with one to spare.
	enoughWalks = 4
	// A holder is the first suspect once it grows at leadingShare of the best other one's rate.
	// Once the holders grow at explainedShare of it, other allocation sites are only noise.
	leadingShare, explainedShare = 0.2, 0.5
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

	// walks counts those that are being compared.
	walks int
	found []Candidate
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
	if s.Explains(r) {
		s.Reset()
	}
}

func (s *holderSource) Reset() { s.walks, s.found = 0, nil }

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
	}
	var holders []model.GrowingHolder
	heap, other := s.finder.Cost()
	return &Census{
		Name: "what holds the heap", Price: allowance.Price{Heap: heap, Other: other}, Slow: true, Duty: s.env.Walks.Duty,
		Take: func(ctx context.Context) (err error) {
			holders, err = s.walk(ctx)
			return err
		},
		Record: func(err error) bool {
			if err != nil {
				return false
			}
			s.walks, s.found = s.walks+1, nil
			for _, h := range holders[:min(len(holders), maxSuspects)] {
				s.found = append(s.found, s.candidate(h))
			}
			return false
		},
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

func (s *holderSource) candidate(h model.GrowingHolder) Candidate {
	c := Candidate{Score: h.Rate, Rate: h.Rate, Steady: true, Rising: true, kind: heapHolder}
	c.Suspect = model.Suspect{What: holderWhat(h), Growth: math.Round(h.Growth), Unit: model.Bytes, Holder: &h.Holder, Advice: holderAdvice(h)}
	if h.Stack {
		c.Function, c.kind = h.Name, stackHolder
	} else if h.Site != nil {
		stack := s.env.Code.Stack(new(code.Symbols).Frames(h.Site))
		if c.setSite(stack); makesSeries(stack) {
			c.kind, c.Advice = seriesAllocation, seriesAdvice(stack)
		}
	}
	return c
}

func (s *holderSource) Offer(o *Offers) bool {
	if !s.wanted(o.Round) {
		return false
	}
	if s.unsupported != nil {
		o.Notes = append(o.Notes, "the search for holders is off: "+s.unsupported.Error())
		return false
	}
	o.Place(s.place)
	return o.Early && len(s.found) == 0 && s.walks < enoughWalks
}

// place puts the holders into a shortlist, in the place of the allocation sites that they explain.
func (s *holderSource) place(r model.Resource, list []Candidate) []Candidate {
	holders := slices.DeleteFunc(slices.Clone(s.found), func(c Candidate) bool { return r == model.Heap && c.kind == stackHolder })
	if !s.Explains(r) || len(holders) == 0 {
		return list
	}
	var total, best float64
	for _, h := range holders {
		total += h.Rate
	}
	holders = slices.DeleteFunc(holders, func(h Candidate) bool { return h.Rate < minorShare*total })
	for i := range holders {
		holders[i].Share = holders[i].Rate / total
	}
	if len(list) > 0 && list[0].Steady {
		// Leaked goroutines or descriptors say more than the memory that they hold.
		if best = list[0].Rate; !list[0].kind.isAllocation() && best > leadingShare*total {
			return list
		}
	}
	list = slices.DeleteFunc(list, func(c Candidate) bool {
		return c.kind.isAllocation() && (total >= explainedShare*best || slices.ContainsFunc(holders, func(h Candidate) bool { return h.SameCause(c.Suspect) }))
	})
	at := 0
	if holders[0].Rate < leadingShare*best {
		at = min(1, len(list))
	}
	return slices.Insert(list, at, holders...)
}

func holderWhat(h model.GrowingHolder) string {
	switch {
	case h.Stack:
		return fmt.Sprintf("goroutine stacks hold %s more calls of %s", human.Amount(h.Entries, false), h.Name)
	case h.Entries <= 0:
		return fmt.Sprintf("%s holds %s more", h.Name, human.Bytes(h.Growth))
	}
	what := fmt.Sprintf("%s holds %s more %s", h.Name, human.Amount(h.Entries, false), cmp.Or(h.Element, "entries"))
	if h.Pins {
		what += ", small pieces that pin large arrays"
	}
	return what
}

// holderAdvice follows from what the container is.
func holderAdvice(h model.GrowingHolder) string {
	in := func(part string) bool {
		return slices.ContainsFunc(h.Path, func(step string) bool { return strings.Contains(step, part) })
	}
	switch {
	case h.Stack:
		return "its calls do not return: if it calls itself to repeat, make that a loop"
	case h.Pins:
		return "each piece keeps its whole array: copy what is kept, as with bytes.Clone, and see what removes entries"
	case in("cancelCtx.children"):
		return adviseContext
	case in("RateLimiter") && in(".failures"):
		return "the rate limiter remembers each key until it is told to forget: call Forget on the queue when an item is done"
	case in("cache.threadSafeMap."):
		return "this is a client-go store, such as an informer's: it grows with the cluster, and a restart would refill it; narrow it with a selector, or raise the limit"
	}
	return "entries are added and not removed: look at what should remove them from " + h.Name
}
