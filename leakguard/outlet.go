package leakguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
)

const (
	// repeatAfter is how soon a failure that comes and goes is reported again.
	repeatAfter = time.Hour
	// farewell is how long a listener gets to notice that its context has ended.
	farewell = 50 * time.Millisecond
)

// The outlet carries events and log lines to the application. None of its
// methods but flush and close waits for anything.
type outlet struct {
	board *board
	lines *contain.Queue[slog.Record]

	// ctx is the listeners'. It outlives the guard's, which a restart's Shutdown ends.
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	listeners []*contain.Queue[Event]
	troubles  map[string]trouble
}

// A trouble is one kind of failure of the guard's own.
type trouble struct {
	note     string // empty once mended
	reported time.Time
}

func newOutlet(ctx context.Context, opts *Options, b *board) *outlet {
	o := &outlet{board: b, troubles: map[string]trouble{}}
	o.ctx, o.cancel = context.WithCancel(context.WithoutCancel(ctx))
	loggerFailed := func(err error) { o.fail("logger", fmt.Errorf("the log handler failed: %w", err)) }
	o.lines = contain.NewQueue(func(line slog.Record) {
		// The default is looked up each time, since main may set it after Start.
		if h := cmp.Or(opts.Logger, slog.Default()).Handler(); h.Enabled(o.ctx, line.Level) {
			if err := h.Handle(o.ctx, line); err != nil {
				loggerFailed(err)
			} else {
				o.mend("logger")
			}
		}
	}, loggerFailed)
	o.subscribe(opts.OnEvent)
	return o
}

func (o *outlet) subscribe(fn func(context.Context, Event)) (cancel func()) {
	if fn == nil {
		return func() {}
	}
	q := contain.NewQueue(func(e Event) { fn(o.ctx, e) }, func(err error) {
		o.fail("listener", fmt.Errorf("an event listener %w", err))
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.listeners = append(o.listeners, q)
	return func() {
		q.Close()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.listeners = slices.DeleteFunc(o.listeners, func(other *contain.Queue[Event]) bool { return other == q })
	}
}

// emit logs an event and hands it to the listeners.
func (o *outlet) emit(level slog.Level, e Event) {
	e.Time = time.Now()
	e.Message = clip(e.Message, maxMessage)
	msg, attrs := logLine(e)
	o.log(level, msg, attrs...)
	stuck := false
	o.mu.Lock()
	for _, q := range o.listeners {
		if o.ctx.Err() == nil && q.Push(e) {
			o.board.dropped.Add(1)
			stuck = true
		}
	}
	o.mu.Unlock()
	if !stuck {
		o.mend("slow listener")
	} else if e.Kind != EventFailure {
		o.fail("slow listener", errors.New("an event listener is so far behind that it misses events"))
	}
}

func (o *outlet) log(level slog.Level, msg string, attrs ...slog.Attr) {
	line := slog.NewRecord(time.Now(), level, msg, 0)
	line.AddAttrs(attrs...)
	line.AddAttrs(slog.String("component", "leakguard"))
	if o.lines.Push(line) {
		o.board.dropped.Add(1)
	}
}

// fail counts a failure, and reports it unless that kind is already known.
func (o *outlet) fail(kind string, err error) {
	o.board.failures.Add(1)
	note := clip(err.Error(), maxMessage)
	o.mu.Lock()
	t, known := o.troubles[kind]
	report := !known || (t.note == "" && time.Since(t.reported) > repeatAfter)
	if t.note = note; report {
		t.reported = time.Now()
	}
	o.post(kind, t)
	o.mu.Unlock()
	if report {
		o.emit(slog.LevelError, Event{Kind: EventFailure, Message: note, Err: err})
	}
}

// mend withdraws the note of a failure that has ended.
func (o *outlet) mend(kind string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if t := o.troubles[kind]; t.note != "" {
		o.post(kind, trouble{reported: t.reported})
	}
}

func (o *outlet) post(kind string, t trouble) {
	o.troubles[kind] = t
	var notes []string
	for _, kind := range slices.Sorted(maps.Keys(o.troubles)) {
		if note := o.troubles[kind].note; note != "" {
			notes = append(notes, note)
		}
	}
	o.board.troubles.Store(&notes)
}

// survive runs a part of the guard, so that a bug in it ends that part and not the host.
func (o *outlet) survive(part func()) {
	contain.Run(part, func(crash error) {
		if crash != nil {
			o.fail("bug "+crash.Error(), fmt.Errorf("a part of the guard has stopped, which is a bug in leakguard: it %w", crash))
		}
	})
}

// flush waits for up to d until everything queued has been delivered.
func (o *outlet) flush(d time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	o.mu.Lock()
	listeners := slices.Clone(o.listeners)
	o.mu.Unlock()
	for _, q := range listeners {
		q.Wait(ctx)
	}
	o.lines.Wait(ctx)
}

// close delivers what is queued. During a restart the listeners stay, since they
// are to be told if the shutdown does not finish.
func (o *outlet) close(restarting bool) {
	o.flush(listenerWait)
	if !restarting {
		o.dropListeners()
	}
}

func (o *outlet) dropListeners() {
	o.cancel()
	o.mu.Lock()
	for _, q := range o.listeners {
		q.Close()
	}
	o.mu.Unlock()
	o.flush(farewell)
}
