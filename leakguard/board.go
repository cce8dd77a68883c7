package leakguard

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/sample"
)

// The board is where each part of the guard posts what it knows. Every value
// has one writer and is replaced whole, so that no reader waits.
type board struct {
	started time.Time
	window  time.Duration
	// off marks a guard that the operator has switched off.
	off       bool
	allowance *allowance.Allowance

	snapshot atomic.Pointer[snapshot]        // by the watcher
	blame    atomic.Pointer[blame.Report]    // by the investigator
	restart  atomic.Pointer[RestartDecision] // by the restarter
	cause    atomic.Pointer[RestartError]    // by the restarter
	past     atomic.Pointer[past]            // by the keeper
	skipped  atomic.Pointer[[]string]        // by the keeper
	troubles atomic.Pointer[[]string]        // by the outlet

	lastBundle                 atomic.Pointer[string]
	failures, dropped, bundles atomic.Uint64
}

func newBoard(opts *Options) *board {
	b := &board{started: time.Now(), window: opts.Restart.Window}
	b.blame.Store(new(blame.Report))
	b.past.Store(new(past))
	b.skipped.Store(new([]string))
	b.troubles.Store(new([]string))
	return b
}

// now is the present on the snapshots' axis.
func (b *board) now() float64 { return time.Since(b.started).Seconds() }

func (b *board) status() Status {
	if b.off {
		return Status{Findings: []Finding{}, Notes: []string{"switched off by " + envDisable}}
	}
	snap, past := b.snapshot.Load(), b.past.Load()
	s := Status{
		Time:     snap.at(snap.t),
		Started:  b.started.Round(0),
		Findings: make([]Finding, len(snap.states)),
		Lives:    cloneLives(past.lives),
		Notes:    slices.Concat(*b.troubles.Load(), past.notes, *b.skipped.Load(), b.blame.Load().Notes),
		Health: Health{
			Samples:        snap.samples,
			Failures:       b.failures.Load(),
			DroppedEvents:  b.dropped.Load(),
			Bundles:        b.bundles.Load(),
			RecentRestarts: len(b.recentRestarts()),
		},
	}
	for i := range snap.states {
		s.Findings[i] = b.finding(snap, i)
		if st := &snap.states[i]; st.verdict == Unavailable && st.everKnown {
			s.Health.Blind = append(s.Health.Blind, st.resource)
		}
	}
	if memory := snap.states[sample.Memory].reading; memory.Known && memory.Limit == 0 {
		s.Notes = append(s.Notes, "no memory limit is visible; if there is one, as on the pod, give it in Options.Limits")
	}
	if ancestor := snap.states[sample.Memory].reading.Ancestor; ancestor != "" {
		s.Notes = append(s.Notes, "memory is that of the cgroup "+ancestor+", which has the least headroom and may hold other containers")
	}
	if dir := b.lastBundle.Load(); dir != nil {
		s.Bundle = *dir
	}
	if r := b.restart.Load(); r != nil {
		s.Restart = new(*r)
	}
	return s
}

// finding describes the resource at index i, with its suspects.
func (b *board) finding(snap *snapshot, i int) Finding {
	f := snap.finding(i)
	if snap.states[i].rising() {
		f.Suspects = publicSuspects(b.blame.Load().Suspects[string(f.Resource)])
	}
	return f
}

// recentRestarts lists the guard's restarts within the window, this life's included.
func (b *board) recentRestarts() []time.Time {
	times := slices.Clone(b.past.Load().restarts)
	if r := b.restart.Load(); r != nil && r.State == RestartLeaving {
		times = append(times, r.Time)
	}
	// A time far ahead comes from a clock that was wrong, and must not block restarts for long.
	return slices.DeleteFunc(times, func(t time.Time) bool { return time.Since(t).Abs() > b.window })
}

func publicSuspects(found []blame.Suspect) []Suspect {
	var suspects []Suspect
	for _, f := range found {
		s := Suspect{
			What: f.What, Growth: f.Growth, Unit: Count, Share: f.Share,
			Function: f.Function, File: f.File, Line: f.Line, Advice: f.Advice, Weak: f.Weak,
		}
		if f.Bytes {
			s.Unit = Bytes
		}
		for _, frame := range f.Stack {
			s.Stack = append(s.Stack, Frame(frame))
		}
		suspects = append(suspects, s)
	}
	return suspects
}
