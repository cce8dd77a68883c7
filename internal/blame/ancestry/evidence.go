// Package ancestry learns from the execution trace which of the user's lines
// is behind goroutines, descriptors, children and mappings whose profiles name
// only a library, or nothing.
//
// A [target.Trace] yields the trace in parts. [Evidence] reads them, keeps no
// event, and carries what it has learnt from one trace to the next.
package ancestry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/exp/trace"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/target"
)

// maxStacks bounds the distinct stacks held during a trace, at 1 to 2 KB each.
const maxStacks = 2048

// Evidence is what traces have shown so far. It is for one goroutine at a time.
type Evidence struct {
	code     *code.Map
	lineage  lineage
	balances balances

	stacks     map[uint64]*stack      // by their frames
	generation map[trace.Stack]*stack // by their identity, which lasts a generation
	frames     []code.Frame

	start, now trace.Time // of the current trace; start is 0 between traces
	// What earlier traces add to the times that Survivors and Unreleased return.
	pastSettled, pastWhole time.Duration
}

// A stack is a stack of the trace, and what a system call made from it means.
type stack struct {
	*code.Stack
	call call
}

// New returns empty evidence.
func New(m *code.Map) *Evidence {
	return &Evidence{code: m, lineage: newLineage()}
}

// A Candidate is a place in the code that left something behind.
type Candidate struct {
	Stack *code.Stack
	Count float64
	// Served marks goroutines that exist because a connection was accepted, and
	// Dialled those that came with an outbound one.
	Served, Dialled bool
	// Pooled marks connections that were taken from a pool, and not given back.
	Pooled bool
	// CFunction is set for calls into C. Allocates says that its name, or what other callers do, shows that it needs a release.
	CFunction string
	Allocates bool
}

// A Tally is what was left behind in the time that was watched, most first.
type Tally struct {
	Candidates []Candidate
	Watched    time.Duration
}

// Has reports whether some candidate is at the same line as c.
func (t Tally) Has(c Candidate) bool {
	return slices.ContainsFunc(t.Candidates, func(o Candidate) bool { return o.Stack.Site() == c.Stack.Site() })
}

func sorted(c []Candidate) []Candidate {
	slices.SortFunc(c, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Stack.Site().Line, b.Stack.Site().Line))
	})
	return c
}

// Read adds the next part of a trace. After an error, call Pause.
func (e *Evidence) Read(ctx context.Context, part target.TracePart) (err error) {
	defer func() {
		e.generation = nil // it pins the reader's tables
		if p := recover(); p != nil {
			err = fmt.Errorf("the trace reader failed: %v", p)
		}
	}()
	if part.Gap {
		e.Pause()
	}
	reader, err := trace.NewReader(part.Data)
	if err != nil {
		return err
	}
	e.lineage.beginListing()
	const eventsPerLook = 1024 // at ctx: about a millisecond
	for n := 0; ; n++ {
		event, err := reader.ReadEvent()
		if errors.Is(err, io.EOF) {
			if n > 1 {
				e.lineage.endListing()
			}
			return nil
		}
		if err == nil && n%eventsPerLook == 0 {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		switch event.Kind() {
		case trace.EventSync:
			e.generation = make(map[trace.Stack]*stack)
		case trace.EventStateTransition:
			e.transition(&event)
		default:
		}
	}
}

func (e *Evidence) transition(event *trace.Event) {
	change := event.StateTransition()
	if change.Resource.Kind != trace.ResourceGoroutine {
		return
	}
	e.now = max(e.now, event.Time())
	if e.start == 0 {
		e.start = e.now
	}
	id := change.Resource.Goroutine()
	switch from, to := change.Goroutine(); {
	case from == trace.GoUndetermined || from == to:
		e.lineage.present(id)
	case from == trace.GoNotExist:
		e.lineage.born(id, event.Goroutine(), e.stack(event.Stack()), e.now)
	case to == trace.GoNotExist:
		e.lineage.died(id)
	case from == trace.GoWaiting:
		e.lineage.woken(id, event.Goroutine(), e.stack(event.Stack()), e.now)
	case from == trace.GoRunning:
		at := e.stack(change.Stack)
		g := e.lineage.stopped(id, at, change.Reason)
		if g != nil && at != nil && at.Owner != code.Guard {
			e.balances.note(g, at, to == trace.GoSyscall, change.Reason)
		}
	}
}

// stack returns nil for an empty stack, or when too many are held.
func (e *Evidence) stack(id trace.Stack) *stack {
	if id == trace.NoStack {
		return nil
	}
	s, ok := e.generation[id]
	if ok {
		return s
	}
	e.frames = e.frames[:0]
	for f := range id.Frames() {
		e.frames = append(e.frames, code.Frame{Function: f.Func, File: f.File, Line: int(f.Line)})
	}
	key := code.Hash("", e.frames...)
	if s = e.stacks[key]; s == nil && len(e.frames) > 0 && len(e.stacks) < maxStacks {
		s = &stack{Stack: e.code.Stack(e.frames)}
		s.call = classify(s.Stack)
		if e.stacks == nil {
			e.stacks = make(map[uint64]*stack)
		}
		e.stacks[key] = s
	}
	e.generation[id] = s
	return s
}

// Full reports that this trace has filled the room for stacks or goroutines.
func (e *Evidence) Full() bool {
	return len(e.stacks) >= maxStacks || len(e.lineage.goroutines) >= maxBorn
}

// Pause ends a trace, and keeps the little that the next can build on.
func (e *Evidence) Pause() {
	e.lineage.prune(e.settledBy())
	e.balances.prune()
	e.pastSettled, e.pastWhole = e.watched()
	e.start, e.stacks, e.frames = 0, nil, nil
}

// settledBy returns the time after which a goroutine is too young, or too
// lately used, to count as left behind.
func (e *Evidence) settledBy() trace.Time {
	// Most requests are over well within this.
	const longestGrace = 5 * time.Second
	if e.start == 0 {
		return e.now
	}
	return e.now - trace.Time(min(e.now.Sub(e.start)/3, longestGrace))
}

func (e *Evidence) watched() (settled, whole time.Duration) {
	if e.start == 0 {
		return e.pastSettled, e.pastWhole
	}
	return e.pastSettled + e.settledBy().Sub(e.start), e.pastWhole + e.now.Sub(e.start)
}

// Survivors returns who is behind the goroutines that appeared during the
// traces, and stayed with the same entry function and resting place as like.
func (e *Evidence) Survivors(like *code.Stack) Tally {
	settled, _ := e.watched()
	return Tally{sorted(e.lineage.survivors(like, e.settledBy())), settled}
}

// Unreleased returns who acquired more of a kind than they released.
func (e *Evidence) Unreleased(kind Kind) Tally {
	_, whole := e.watched()
	return Tally{sorted(e.balances.unreleased(kind)), whole}
}

// UnmatchedInC returns the calls into C that no release matches, those that allocate first.
func (e *Evidence) UnmatchedInC() []Candidate { return e.balances.inC.unmatched() }
