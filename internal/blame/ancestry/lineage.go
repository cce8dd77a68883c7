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
	// maxCreators is how many ways of starting one function are remembered.
	maxCreators = 4
)

// A goroutine is one that did something during a trace.
type goroutine struct {
	// origin is the call that it descends from; nil if that is older than the trace.
	origin *code.Stack
	// owner is the call that it last worked for, and since is when that began.
	owner *code.Stack
	since trace.Time
	// at is where it last stopped, and waker is the call that then woke it.
	at, waker *code.Stack

	listing         uint32
	served, dialled bool
	accepts         bool
	onLock          bool
	// carried marks evidence from an earlier trace, which only its end changes.
	carried bool

	opening *stack // an open or accept that may yet turn out to have failed
}

// A lineage follows goroutines from their creators to their owners.
//
// Birth alone misleads where goroutines are pooled: the caller who leaks takes
// an idle connection, and an innocent one dials its replacement. The last
// wake-up alone misleads too: whoever publishes an event wakes every leaked
// subscriber. So a goroutine changes owner when it meets a caller who came
// through the same library function as its creator did, and got it from a pool.
type lineage struct {
	goroutines map[trace.GoID]*goroutine
	creators   map[string][]*code.Stack // by entry function
	shared     map[[2]*code.Stack]bool
	listing    uint32
}

func newLineage() lineage {
	return lineage{
		goroutines: make(map[trace.GoID]*goroutine),
		creators:   make(map[string][]*code.Stack),
		shared:     make(map[[2]*code.Stack]bool),
	}
}

// Each part of a trace lists the live goroutines, which shows those that ended between traces.
func (f *lineage) beginListing() { f.listing++ }

func (f *lineage) present(id trace.GoID) {
	if g := f.goroutines[id]; g != nil {
		g.listing = f.listing
	}
}

func (f *lineage) endListing() {
	maps.DeleteFunc(f.goroutines, func(_ trace.GoID, g *goroutine) bool { return g.listing != f.listing })
}

func (f *lineage) died(id trace.GoID) { delete(f.goroutines, id) }

// goroutine returns nil if there is no such goroutine, or no room for it.
func (f *lineage) goroutine(id trace.GoID) *goroutine {
	g := f.goroutines[id]
	if g == nil && id != trace.NoGoroutine && len(f.goroutines) < maxKnown {
		g = &goroutine{listing: f.listing}
		f.goroutines[id] = g
	}
	return g
}

func (f *lineage) born(id, parentID trace.GoID, from *stack, now trace.Time) {
	if from == nil || from.Owner == code.Guard || len(f.goroutines) >= maxBorn {
		return
	}
	g := &goroutine{origin: from.Stack, since: now, listing: f.listing}
	if parent := f.goroutines[parentID]; parent != nil {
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
	f.goroutines[id] = g
}

// workingFor returns the owner, if that is beyond doubt.
func (g *goroutine) workingFor() *code.Stack {
	if g.origin == nil {
		return nil
	}
	return g.owner
}

func (f *lineage) stopped(id trace.GoID, at *stack, reason string) *goroutine {
	g := f.goroutine(id)
	if g == nil || g.carried || at == nil {
		return g
	}
	if g.at == nil && g.origin != nil {
		if known := f.creators[at.Entry]; len(known) < maxCreators && !slices.Contains(known, g.origin) {
			f.creators[at.Entry] = append(known, g.origin)
		}
	}
	g.at, g.onLock = at.Stack, reason == "sync"
	return g
}

// woken notes a meeting of two goroutines. Which of them had to wait is chance,
// so either may be the caller.
func (f *lineage) woken(id, wakerID trace.GoID, from *stack, now trace.Time) {
	g := f.goroutine(id)
	if g == nil {
		return
	}
	g.waker = nil
	if from == nil || g.onLock {
		return // a timer, the network, or an unrelated goroutine that released a lock
	}
	if isCaller(from.Stack) {
		g.waker = from.Stack
		f.meet(g, from.Stack, now)
	}
	if isCaller(g.at) && from.Owner != code.User {
		f.meet(f.goroutine(wakerID), g.at, now)
	}
}

func isCaller(s *code.Stack) bool {
	return s != nil && (s.Owner == code.User || s.Owner == code.Library)
}

func (f *lineage) meet(g *goroutine, caller *code.Stack, now trace.Time) {
	if g == nil || g.carried {
		return
	}
	// An older goroutine's creator is unknown, so that is checked at the end.
	if g.origin == nil || (caller.Owner >= g.origin.Owner && f.sameWay(g.origin, caller)) {
		g.owner, g.since = caller, now
	}
}

// sameWay reports whether two callers went through the same library function.
func (f *lineage) sameWay(a, b *code.Stack) bool {
	pair := [2]*code.Stack{a, b}
	same, ok := f.shared[pair]
	if ok {
		return same
	}
	for _, inA := range a.Inner() {
		same = same || (code.Package(inA.Function) != "runtime" &&
			slices.ContainsFunc(b.Inner(), func(inB code.Frame) bool { return inA.Function == inB.Function }))
	}
	if len(f.shared) < maxKnown {
		f.shared[pair] = same
	}
	return same
}

// leftBehind reports whether g has had the same owner since settledBy.
func (f *lineage) leftBehind(g *goroutine, settledBy trace.Time) bool {
	switch {
	case g.carried:
		return true
	case g.owner == nil || g.at == nil || g.since > settledBy:
		return false
	}
	return g.origin != nil ||
		slices.ContainsFunc(f.creators[g.at.Entry], func(creator *code.Stack) bool { return f.sameWay(creator, g.owner) })
}

func (f *lineage) survivors(like *code.Stack, settledBy trace.Time) []Candidate {
	byOwner := make(map[*code.Stack]*Candidate)
	for _, g := range f.goroutines {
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
func (f *lineage) prune(settledBy trace.Time) {
	next := newLineage()
	next.listing = f.listing
	stacks := make(map[*code.Stack]bool)
	for id, g := range f.goroutines {
		if len(next.goroutines) == maxCarried {
			break
		}
		if !f.leftBehind(g, settledBy) || (len(stacks) >= maxCarriedStacks && (!stacks[g.owner] || !stacks[g.at])) {
			continue
		}
		stacks[g.owner], stacks[g.at] = true, true
		next.goroutines[id] = &goroutine{
			origin: g.owner, owner: g.owner, at: g.at, listing: g.listing, served: g.served, dialled: g.dialled, carried: true,
		}
	}
	*f = next
}
