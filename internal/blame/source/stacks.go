package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// stacks is where this source's candidates wait to be ranked with the rest of memory.
	stacks model.Resource = "stacks"
	// ordinaryStack is the most that a goroutine is taken to need without recursion.
	ordinaryStack = 32 << 10
	// leastStackGrowth is more than a few busy goroutines add by chance.
	leastStackGrowth = 2 << 20
	// deepStack is a number of frames that only recursion reaches. A profile records 128.
	deepStack = 100
	// deepSightings is how many censuses in a row must see a recursion, since most return.
	deepSightings = 3
)

// stackSource looks for a recursion that does not return, once stacks have grown by more than new goroutines explain.
type stackSource struct {
	env Env
	// least is the reading with the smallest stacks, and last the latest.
	least, last stackReading
	deep        *code.Stack
	sightings   int
}

type stackReading struct{ time, bytes, goroutines float64 }

func (*stackSource) Explains(r model.Resource) bool { return r == model.Memory }
func (s *stackSource) Reset()                       { *s = stackSource{env: s.env} }

// Refocus keeps the least reading, because a stack grows only now and then, by doubling.
func (*stackSource) Refocus(model.Resource) {}

// growth is what the stacks have gained by depth alone.
func (s *stackSource) growth() float64 {
	return s.last.bytes - s.least.bytes - ordinaryStack*max(0, s.last.goroutines-s.least.goroutines)
}

func (s *stackSource) Plan(round Round) *Census {
	s.last = stackReading{round.Time, float64(round.Runtime.Stacks), float64(round.Runtime.Goroutines)}
	if s.least.bytes == 0 || s.last.bytes <= s.least.bytes {
		s.least = s.last
	}
	if round.Baseline() || s.growth() < leastStackGrowth {
		s.deep, s.sightings = nil, 0
		return nil
	}
	return &Census{Name: "stacks", Price: s.env.Goroutines.Price(), Take: s.take}
}

func (s *stackSource) take(ctx context.Context) error {
	census, err := s.env.Goroutines.Take(ctx)
	if err != nil {
		return err
	}
	var frames frameBuffer
	var deepest *code.Stack
	for _, g := range census.Groups {
		if g.Stack.Depth() < deepStack {
			continue
		}
		if cycle := cycleOf(frames.of(g.Stack)); cycle != nil {
			stack := s.env.Code.Stack(cycle)
			if deepest == nil || stack.Owner > deepest.Owner || s.isKnown(stack) {
				deepest = stack
			}
		}
	}
	if !s.isKnown(deepest) {
		s.sightings = 0
	}
	s.deep, s.sightings = deepest, s.sightings+1
	return nil
}

func (s *stackSource) isKnown(cycle *code.Stack) bool {
	return s.deep != nil && cycle != nil && slices.ContainsFunc(cycle.Frames, func(f model.Frame) bool { return f.Function == s.deep.Frames[0].Function })
}

// cycleOf returns one turn of a recursion, from the call that repeats most, or nil if none repeats much.
func cycleOf(frames []model.Frame) []model.Frame {
	const manyTurns = 4
	turns, most := make(map[model.Frame]int), frames[0]
	for _, f := range frames {
		turns[f]++
	}
	for _, f := range frames {
		if turns[f] > turns[most] {
			most = f
		}
	}
	if turns[most] < manyTurns {
		return nil
	}
	frames = frames[slices.Index(frames, most):]
	return frames[:slices.Index(frames[1:], most)+2]
}

func (s *stackSource) Offer(o *Offers) bool {
	if s.deep == nil || s.deep.Owner == code.Guard {
		return false
	}
	rate := s.growth() / (s.last.time - s.least.time)
	c := Candidate{Score: rate, Rate: rate, Steady: s.sightings >= deepSightings, Rising: true, Seen: s.last.time, kind: recursion}
	c.Suspect = model.Suspect{Growth: s.growth(), Unit: model.Bytes, Advice: adviseRecursion}
	c.setSite(s.deep)
	repeats := cmp.Or(c.Function, s.deep.Frames[0].Function)
	c.What, c.chain = fmt.Sprintf("goroutine stacks, on which calls of %s repeat and do not return", code.Short(repeats)), nil
	o.Add(stacks, c)
	return o.Early && !c.Steady
}
