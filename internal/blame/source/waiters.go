package source

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// maxBlocked bounds the stacks that are followed from census to census.
	maxBlocked = 128
	// stuckSightings is how many censuses in a row must find a goroutine at one place.
	stuckSightings = 3
)

// blockedStacks follows the stacks at which the user's goroutines are blocked. One of them may hold
// a lock that others pile up behind, and it is no group that grows.
type blockedStacks struct {
	now, before map[uint64]blockedStack
}

type blockedStack struct {
	*code.Stack
	goroutines float64
	sightings  int
	// idle is set if it has been there since a census at which nothing grew.
	idle bool
}

func (b *blockedStacks) begin() { b.before, b.now = b.now, make(map[uint64]blockedStack) }

func (b *blockedStacks) add(stack *code.Stack, goroutines float64, baseline bool) {
	if stack.Owner != code.User || len(b.now) == maxBlocked || (stack.Frames[0].Function != "runtime.gopark" && !inSystemCall(stack)) {
		return
	}
	key := code.Hash("", stack.Frames...)
	was := b.before[key]
	b.now[key] = blockedStack{stack, b.now[key].goroutines + goroutines, was.sightings + 1, was.idle || baseline}
}

// lockOwner returns a goroutine that is stuck where it may hold the lock that waiters wait for. It is
// sure if that is further on in the function that takes the lock, and else is in a method of the same type.
func (b *blockedStacks) lockOwner(waiters *code.Stack) (owner *code.Stack, sure bool) {
	lock := waiters.Site()
	passed := func(f model.Frame) bool { return f.Function == lock.Function && f.Line > lock.Line }
	sameType := func(f model.Frame) bool {
		return receiver(f.Function) != "" && receiver(f.Function) == receiver(lock.Function)
	}
	var past, near []blockedStack
	for _, s := range b.now {
		switch {
		case s.sightings < stuckSightings || s.goroutines > countGrain:
		case slices.ContainsFunc(s.Callers, passed):
			past = append(past, s)
		case s.Site() != lock && slices.ContainsFunc(s.Callers, sameType):
			near = append(near, s)
		}
	}
	// A loop that waits for work is there all the time, and one that waits for the lock is only another waiter.
	isWaiter := func(s blockedStack) bool {
		return waitsForLock(s.Stack) && !slices.ContainsFunc(s.Callers[1:], sameType)
	}
	if near = slices.DeleteFunc(near, isWaiter); len(near) > 1 {
		near = slices.DeleteFunc(near, func(s blockedStack) bool { return s.idle })
	}
	switch {
	case len(past) == 1:
		return past[0].Stack, true
	case len(past) == 0 && len(near) == 1:
		return near[0].Stack, false
	}
	return nil, false
}

// receiver returns the type that a method belongs to, or "" unless it has a pointer receiver.
func receiver(function string) string {
	if before, _, ok := strings.Cut(function, ")."); ok {
		return before
	}
	return ""
}

func waitsForLock(g *code.Stack) bool { return callsInside(g, "Mutex).") }

func waitsForGroup(g *code.Stack) bool {
	return callsInside(g, "sync.(*WaitGroup).Wait") || callsInside(g, "errgroup.(*Group).")
}

// certain is the strength of a link that the stacks themselves show. One that rests on rates alone is at most 1.
const certain = 2

// linkBehind is how strongly the goroutines of one group seem to stay only because those of another, in the user's code, do.
// It is 0 if they do not.
func linkBehind(waiting, blocked grownGroup[*code.Stack]) float64 {
	w, b := waiting.group, blocked.group
	if b.Owner != code.User || waiting.Key == blocked.Key || waitsForLock(w) {
		return 0
	}
	// One call may start several goroutines, and wait for all of them.
	const fewest = 0.1
	starter, pace := code.Enclosing(b.Entry), similarity(waiting.Rate, blocked.Rate)
	inStarter := starter != b.Entry && slices.ContainsFunc(w.Frames, func(f model.Frame) bool { return code.Enclosing(f.Function) == starter })
	switch {
	case w.Owner != code.User && serves(w) && serves(b):
		if siblings(waiting, blocked) {
			return certain
		}
	case waitsForGroup(b) || pace < fewest:
	case inStarter && (w.Owner != code.User || waitsForLock(b) || waitsForGroup(w)):
		return certain
	case !waitsForGroup(w) || serves(b):
	// A named function does not say who started it. But each waiter has at least one goroutine that has not finished.
	case b.Grouped && blocked.Rate >= sameRate*waiting.Rate:
		return (1 + pace) / 2
	case pace >= sameRate:
		return pace / 2
	}
	return 0
}

// sharesStuckLock reports whether two groups wait for a lock in methods of one type, and its owner is known only from the second.
func (b *blockedStacks) sharesStuckLock(waiting, other *code.Stack) bool {
	hasOwner := func(g *code.Stack) bool { _, sure := b.lockOwner(g); return sure }
	typ := receiver(waiting.Site().Function)
	return typ != "" && typ == receiver(other.Site().Function) && waitsForLock(waiting) && waitsForLock(other) &&
		hasOwner(other) && !hasOwner(waiting)
}

// joinWaiters merges each candidate into the one that it waits behind, if any.
func (b *blockedStacks) joinWaiters(all []Candidate) (joined []Candidate) {
	// cause returns the index of the one that s is most likely to wait behind, or -1.
	cause := func(s Candidate, among []Candidate) int {
		best, strongest := -1, 0.0
		for i, other := range among {
			for _, g := range s.goroutines {
				link := linkBehind(g.grownGroup, other.goroutines[0].grownGroup)
				if b.sharesStuckLock(g.group, other.goroutines[0].group) {
					link = certain
				}
				if link > strongest {
					best, strongest = i, link
				}
			}
		}
		return best
	}
	var waiters []Candidate
	for _, s := range all {
		if cause(s, all) >= 0 {
			waiters = append(waiters, s)
		} else {
			joined = append(joined, s)
		}
	}
	for _, s := range waiters {
		if i := cause(s, joined); i >= 0 {
			joined[i].merge(&s)
			joined[i].serverSide, joined[i].waiters = false, joined[i].waiters+len(s.goroutines)
		} else {
			joined = append(joined, s)
		}
	}
	return largestFirst(joined)
}

// blameLockOwner points a candidate that waits for a lock at the goroutine that holds it.
func (b *blockedStacks) blameLockOwner(s *Candidate) {
	waiters := s.goroutines[0].group
	if waiters.Owner != code.User || !waitsForLock(waiters) {
		return
	}
	s.What += " in " + code.Short(waiters.Site().Function)
	owner, sure := b.lockOwner(waiters)
	if owner == nil {
		return
	}
	s.What += ", while one stays " + stateOf(owner) + " in " + code.Short(owner.Site().Function)
	if !sure {
		s.Advice = "the lock is not released: see whether the goroutine that stays blocked at " + position(owner.Site()) + " holds it"
		return
	}
	s.setSite(owner)
	s.chain = nil
	s.Advice = "this goroutine got past the lock at " + position(waiters.Site()) + " and does not return: do not block while holding a lock"
	if waitsForLock(owner) {
		s.Advice = "this goroutine got past the lock at " + position(waiters.Site()) + " and waits for a lock itself: see whether it is the same one"
	}
}

func position(f model.Frame) string { return path.Base(f.File) + ":" + strconv.Itoa(f.Line) }
