package ancestry

import (
	"maps"
	"slices"

	"golang.org/x/exp/trace"

	"github.com/leakguard/go-leakguard/internal/blame/code"
)

const (
	// maxKnown bounds the goroutines followed during a trace, at about 120 bytes
	// each. New ones, which matter most, are still taken up to maxBorn.
	maxKnown = 16384
	maxBorn  = 2 * maxKnown
	// maxCarried and maxCarriedStacks bound what is kept between traces.
	maxCarried       = 256
	maxCarriedStacks = 24
	// maxMakers is how many ways of starting one function are remembered.
	maxMakers = 4
)

// A member is a goroutine that did something during a trace.
type member struct {
	// origin is the call that it descends from; nil if that is older than the trace.
	origin *code.Stack
	// owner is the call that it last worked for, and since is when that began.
	owner *code.Stack
	since trace.Time
	// at is where it last stopped, and waker is the call that then woke it.
	at, waker *code.Stack

	roll            uint32
	served, dialled bool
	accepts         bool
	onLock          bool
	// carried marks evidence from an earlier trace, which only its end changes.
	carried bool

	opening *stack // an open or accept that may yet turn out to have failed
}

// A family follows goroutines from their creators to their owners.
//
// Birth alone misleads where goroutines are pooled: the caller who leaks takes
// an idle connection, and an innocent one dials its replacement. The last
// wake-up alone misleads too: whoever publishes an event wakes every leaked
// subscriber. So a goroutine changes owner when it meets a caller who came
// through the same library function as its creator did, and got it from a pool.
type family struct {
	members map[trace.GoID]*member
	makers  map[string][]*code.Stack // by entry function
	shared  map[[2]*code.Stack]bool
	roll    uint32
}

func newFamily() family {
	return family{
		members: make(map[trace.GoID]*member),
		makers:  make(map[string][]*code.Stack),
		shared:  make(map[[2]*code.Stack]bool),
	}
}

// Each part of a trace lists the living, which finds those who died unseen.
func (f *family) beginRoll() { f.roll++ }

func (f *family) present(id trace.GoID) {
	if g := f.members[id]; g != nil {
		g.roll = f.roll
	}
}

func (f *family) endRoll() {
	maps.DeleteFunc(f.members, func(_ trace.GoID, g *member) bool { return g.roll != f.roll })
}

func (f *family) died(id trace.GoID) { delete(f.members, id) }

// member returns nil if there is no such goroutine, or no room for it.
func (f *family) member(id trace.GoID) *member {
	g := f.members[id]
	if g == nil && id != trace.NoGoroutine && len(f.members) < maxKnown {
		g = &member{roll: f.roll}
		f.members[id] = g
	}
	return g
}

func (f *family) born(id, parentID trace.GoID, from *stack, now trace.Time) {
	if from == nil || from.Owner == code.Guard || len(f.members) >= maxBorn {
		return
	}
	g := &member{origin: from.Stack, since: now, roll: f.roll}
	if parent := f.members[parentID]; parent != nil {
		g.served = parent.accepts
		if from.Owner != code.User {
			g.served = g.served || parent.served
			g.dialled = parent.dialled
			// A library starts it for whom the parent works, or else for the
			// caller whose message the parent is now handling.
			for _, cause := range []*code.Stack{parent.workingFor(), parent.waker} {
				if cause != nil && cause.Owner > g.origin.Owner {
					g.origin = cause
				}
			}
		}
	}
	if g.origin.Owner == code.Standard {
		g.origin = nil // its ancestors are older than the trace
	}
	g.owner = g.origin
	f.members[id] = g
}

// workingFor returns the owner, if that is beyond doubt.
func (g *member) workingFor() *code.Stack {
	if g.origin == nil {
		return nil
	}
	return g.owner
}

func (f *family) stopped(id trace.GoID, at *stack, reason string) *member {
	g := f.member(id)
	if g == nil || g.carried || at == nil {
		return g
	}
	if g.at == nil && g.origin != nil {
		if known := f.makers[at.Entry]; len(known) < maxMakers && !slices.Contains(known, g.origin) {
			f.makers[at.Entry] = append(known, g.origin)
		}
	}
	g.at, g.onLock = at.Stack, reason == "sync"
	return g
}

// woken notes a meeting of two goroutines. Which of them had to wait is chance,
// so either may be the caller.
func (f *family) woken(id, wakerID trace.GoID, from *stack, now trace.Time) {
	g := f.member(id)
	if g == nil {
		return
	}
	g.waker = nil
	if from == nil || g.onLock {
		return // a timer, the network, or a stranger letting go of a lock
	}
	if isCaller(from.Stack) {
		g.waker = from.Stack
		f.meet(g, from.Stack, now)
	}
	if isCaller(g.at) && from.Owner != code.User {
		f.meet(f.member(wakerID), g.at, now)
	}
}

func isCaller(s *code.Stack) bool {
	return s != nil && (s.Owner == code.User || s.Owner == code.Library)
}

func (f *family) meet(g *member, caller *code.Stack, now trace.Time) {
	if g == nil || g.carried {
		return
	}
	// An older goroutine's creator is unknown, so that is checked at the end.
	if g.origin == nil || caller.Owner >= g.origin.Owner && f.sameWay(g.origin, caller) {
		g.owner, g.since = caller, now
	}
}

// sameWay reports whether two callers went through the same library function.
func (f *family) sameWay(a, b *code.Stack) bool {
	pair := [2]*code.Stack{a, b}
	same, ok := f.shared[pair]
	if ok {
		return same
	}
	for _, inA := range a.Inner() {
		same = same || code.Package(inA.Function) != "runtime" &&
			slices.ContainsFunc(b.Inner(), func(inB code.Frame) bool { return inA.Function == inB.Function })
	}
	if len(f.shared) < maxKnown {
		f.shared[pair] = same
	}
	return same
}

// leftBehind reports whether g has had the same owner since settledBy.
func (f *family) leftBehind(g *member, settledBy trace.Time) bool {
	switch {
	case g.carried:
		return true
	case g.owner == nil || g.at == nil || g.since > settledBy:
		return false
	}
	return g.origin != nil ||
		slices.ContainsFunc(f.makers[g.at.Entry], func(maker *code.Stack) bool { return f.sameWay(maker, g.owner) })
}

func (f *family) survivors(like *code.Stack, settledBy trace.Time) []Candidate {
	byOwner := make(map[*code.Stack]*Candidate)
	for _, g := range f.members {
		if g.at == nil || g.at.Rest != like.Rest || g.at.Entry != like.Entry || !f.leftBehind(g, settledBy) {
			continue
		}
		c := byOwner[g.owner]
		if c == nil {
			c = &Candidate{Stack: g.owner}
			byOwner[g.owner] = c
		}
		c.Count++
		c.Served = c.Served || g.served
		c.Dialled = c.Dialled || g.dialled
	}
	var all []Candidate
	for _, c := range byOwner {
		all = append(all, *c)
	}
	// One call in the user's code has several stacks inside the library.
	var merged []Candidate
	for _, c := range sorted(all) {
		i := slices.IndexFunc(merged, func(m Candidate) bool { return sameCall(m.Stack, c.Stack) })
		if i < 0 {
			merged = append(merged, c)
			continue
		}
		merged[i].Count += c.Count
		merged[i].Dialled = merged[i].Dialled || c.Dialled
	}
	return merged
}

func sameCall(a, b *code.Stack) bool {
	return a.Site() == b.Site() && slices.Equal(a.Callers, b.Callers)
}

// prune keeps a few of the goroutines that were left behind. The next trace
// shows which of them were only slow to end.
func (f *family) prune(settledBy trace.Time) {
	next := newFamily()
	next.roll = f.roll
	stacks := make(map[*code.Stack]bool)
	for id, g := range f.members {
		if len(next.members) == maxCarried {
			break
		}
		if !f.leftBehind(g, settledBy) || len(stacks) >= maxCarriedStacks && (!stacks[g.owner] || !stacks[g.at]) {
			continue
		}
		stacks[g.owner], stacks[g.at] = true, true
		next.members[id] = &member{
			origin: g.owner, owner: g.owner, at: g.at, roll: g.roll, served: g.served, dialled: g.dialled, carried: true,
		}
	}
	*f = next
}
