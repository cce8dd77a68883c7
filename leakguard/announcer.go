package leakguard

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/sample"
)

const (
	// A leak's warning waits up to this long for the line to be found...
	longestHold = 2 * time.Minute
	// ...and this long in real time under any Speedup, since a trace is no faster...
	shortestHold = 4 * time.Second
	// ...but never for more than this share of the time left.
	holdShare = 0.25
	// maxCorrections caps the suspects events of one leak.
	maxCorrections = 3
	// maxChanges caps the backlog of changes. The announcer never blocks, so it is not reached.
	maxChanges = 64
	// spikeRest is the least time between two warnings of one resource's spike.
	spikeRest = time.Hour
)

// The announcer turns changes of verdict into events: one warning for each
// cause, with its line where that can be had in time.
type announcer struct {
	opts   *Options
	board  *board
	outlet *outlet
	keeper *keeper

	changes chan *snapshot
	news    bell

	// mu lets the restarter have everything announced before its own event.
	mu   sync.Mutex
	told []told
}

// told is what has been said of one resource.
type told struct {
	verdict Verdict
	// held is a leak that is not yet announced, and will be by holdEnds.
	held     *Finding
	holdEnds float64
	// leak is the announced leak. It outlasts a spell of being unavailable.
	leak        *Finding
	corrections int
	warnedTight bool
	spikeRests  float64
}

func newAnnouncer(opts *Options, b *board, out *outlet, k *keeper) *announcer {
	a := &announcer{opts: opts, board: b, outlet: out, keeper: k, changes: make(chan *snapshot, maxChanges), news: newBell()}
	for range b.snapshot.Load().states {
		a.told = append(a.told, told{verdict: Learning})
	}
	return a
}

func (a *announcer) follow(before, now *snapshot) {
	for i := range now.states {
		if now.states[i].verdict != before.states[i].verdict {
			select {
			case a.changes <- now:
			default:
			}
			a.news.ring()
			return
		}
	}
}

func (a *announcer) run(ctx context.Context) {
	for await(ctx, a.news, a.announce(false)) {
		continue
	}
	a.announce(true)
}

// flush says everything now, so that a restart's event comes after its leak's.
func (a *announcer) flush() { a.outlet.survive(func() { a.announce(true) }) }

// announce says all that is due, or with hurry all that there is. It returns the time until more is due.
func (a *announcer) announce(hurry bool) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.changes) > 0 {
		a.catchUp(<-a.changes)
	}
	next, snap, report := forever, a.board.snapshot.Load(), a.board.blame.Load()
	for _, i := range storyOrder(len(a.told)) {
		t := &a.told[i]
		var now *Finding
		if snap.states[i].verdict == Leak {
			now = new(a.board.finding(snap, i))
		}
		switch {
		case t.held != nil:
			if now != nil {
				t.held = now
			}
			_, examined := report.Suspects[string(t.held.Resource)]
			if wait := seconds(t.holdEnds - a.board.now()); !hurry && wait > 0 && (!examined || !report.Settled) {
				next = min(next, wait)
				continue
			}
			a.tellLeak(t)
		case t.leak != nil && now != nil:
			a.tellSuspects(t, now)
		}
	}
	return next
}

// storyOrder puts the resources that say most about a cause first, so that they carry its one warning.
func storyOrder(n int) []int {
	order := []int{sample.FDs, sample.Threads, sample.PIDs, sample.Goroutines, sample.Heap, sample.Offheap, sample.Memory}
	for i := len(order); i < n; i++ {
		order = append(order, i)
	}
	return order
}

// catchUp announces the changes in one snapshot, and holds its leaks.
func (a *announcer) catchUp(snap *snapshot) {
	for i := range snap.states {
		t, verdict := &a.told[i], snap.states[i].verdict
		if t.held != nil {
			if verdict == Leak {
				continue
			}
			a.tellLeak(t)
		}
		if verdict == t.verdict {
			continue
		}
		f := a.board.finding(snap, i)
		if verdict == Leak {
			hold := max(shortestHold, a.opts.scaled(longestHold))
			if !f.LimitAt.IsZero() {
				hold = min(hold, seconds(holdShare*(snap.states[i].result.LimitAt-snap.t)))
			}
			t.held, t.holdEnds = &f, snap.t+hold.Seconds()
			continue
		}
		if verdict != Unavailable {
			t.leak = nil
		}
		a.tell(t, a.level(snap, i), Event{Finding: f})
	}
}

// level decides how loudly a verdict other than Leak is logged, and asks for a spike's evidence.
func (a *announcer) level(snap *snapshot, i int) slog.Level {
	t, verdict := &a.told[i], snap.states[i].verdict
	// Memory, heap and offheap get into trouble together, and one warning does for all.
	if i == sample.Heap || i == sample.Offheap {
		t = &a.told[sample.Memory]
	}
	switch {
	case verdict == Tight && !t.warnedTight:
		t.warnedTight = true
		return slog.LevelWarn
	case verdict == Spike && snap.t >= t.spikeRests:
		t.spikeRests = snap.t + a.opts.scaled(spikeRest).Seconds()
		a.keeper.request(reasonSpike, a.board.finding(snap, i))
		return slog.LevelWarn
	case verdict == Growing || verdict == Spike || a.told[i].verdict == Leak || (verdict == Unavailable && i >= sample.Resources):
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

func (a *announcer) tell(t *told, level slog.Level, e Event) {
	e.Kind, e.Previous, e.Message = EventVerdict, t.verdict, e.Finding.sentence()
	t.verdict = e.Finding.Verdict
	a.outlet.emit(level, e)
}

func (a *announcer) tellLeak(t *told) {
	f, level := t.held, slog.LevelInfo
	e := Event{Finding: *f, SameCause: a.sameCause(f)}
	if t.leak == nil {
		t.corrections = 0
	}
	t.held, t.leak = nil, f
	if e.SameCause == "" {
		level = slog.LevelWarn
	}
	a.tell(t, level, e)
	if e.SameCause == "" {
		a.keeper.request(reasonLeak, *f)
	}
}

// tellSuspects announces a line that was found, or changed, after the warning.
func (a *announcer) tellSuspects(t *told, now *Finding) {
	if now.place() == (Frame{}) || now.place() == t.leak.place() || t.corrections == maxCorrections {
		return
	}
	t.leak = nil
	e := Event{Kind: EventSuspects, Message: now.sentence(), Finding: *now, SameCause: a.sameCause(now)}
	t.leak = now
	t.corrections++
	a.outlet.emit(slog.LevelInfo, e)
	if e.SameCause == "" {
		a.keeper.request(reasonLeak, *now)
	}
}

// sameCause returns the resource under which f's cause has been reported, if it has.
func (a *announcer) sameCause(f *Finding) Resource {
	for _, i := range storyOrder(len(a.told)) {
		other := a.told[i].leak
		if other == nil {
			continue
		}
		if known := f.place() != (Frame{}) && other.place() != (Frame{}); known && f.place() == other.place() ||
			!known && contains(f.Resource, other.Resource) {
			return other.Resource
		}
	}
	return ""
}

// contains reports whether one of two resources is, by definition, part of the other.
func contains(a, b Resource) bool {
	pair := []Resource{min(a, b), max(a, b)}
	return a == b || slices.Equal(pair, []Resource{Heap, Memory}) ||
		slices.Equal(pair, []Resource{Memory, Offheap}) || slices.Equal(pair, []Resource{PIDs, Threads})
}

// place is the line of the first suspect that has one, or zero if that cannot be relied on.
func (f *Finding) place() Frame {
	for _, s := range f.Suspects {
		switch {
		case s.Function == "":
		case s.Weak:
			return Frame{}
		default:
			return Frame{Function: s.Function, File: s.File, Line: s.Line}
		}
	}
	return Frame{}
}
