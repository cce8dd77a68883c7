package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/internal/contain"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// DeliveryWait is how long listeners and the logger get for what is queued at the end.
	DeliveryWait = 500 * time.Millisecond
	// cancelWait is how long a listener gets to notice that its context has ended.
	cancelWait = 50 * time.Millisecond
	// repeatAfter is how soon a failure that comes and goes is reported again.
	repeatAfter = time.Hour
)

// A Dispatcher carries events and log lines to the application, through a bounded queue for
// each listener. It is safe for concurrent use, and only Flush and DropListeners wait for anything.
type Dispatcher struct {
	lines *contain.Queue[slog.Record]
	// ctx is the listeners'. It outlives the guard's, which a restart's Shutdown ends.
	ctx    context.Context
	cancel context.CancelFunc

	failed, dropped atomic.Uint64

	mu        sync.Mutex
	listeners []*contain.Queue[model.Event]
	failures  map[string]*failure
}

// A failure is the state of one kind of the guard's own failures.
type failure struct {
	note     string // empty once it has ended
	reported time.Time
	// unreported is its error while it is back too soon to be reported. The timer
	// then reports it, since whoever set it may not do so again.
	unreported error
	timer      *time.Timer
}

// NewDispatcher returns one that logs to logger, or to the default if that is nil.
func NewDispatcher(ctx context.Context, logger *slog.Logger) *Dispatcher {
	d := &Dispatcher{failures: map[string]*failure{}}
	d.ctx, d.cancel = context.WithCancel(context.WithoutCancel(ctx))
	logged := func(err error) {
		if err != nil {
			err = fmt.Errorf("the log handler failed: %w", err)
		}
		d.SetFailure("logger", err)
	}
	d.lines = contain.NewQueue(func(line slog.Record) {
		// The default is looked up each time, since main may set it after Start.
		if h := cmp.Or(logger, slog.Default()).Handler(); h.Enabled(d.ctx, line.Level) {
			logged(h.Handle(d.ctx, line))
		}
	}, logged)
	return d
}

// Subscribe adds a listener, unless it is nil.
func (d *Dispatcher) Subscribe(fn func(context.Context, model.Event)) (cancel func()) {
	if fn == nil {
		return func() {}
	}
	q := contain.NewQueue(func(e model.Event) { fn(d.ctx, e) }, func(err error) {
		d.SetFailure("listener", fmt.Errorf("an event listener %w", err))
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.listeners = append(d.listeners, q)
	return func() {
		q.Close()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.listeners = slices.DeleteFunc(d.listeners, func(other *contain.Queue[model.Event]) bool { return other == q })
	}
}

// Emit logs an event and hands it to the listeners. One with no message gets its finding's sentence.
func (d *Dispatcher) Emit(level slog.Level, e model.Event) {
	e.Time = time.Now()
	if e.Message == "" {
		e.Message = describe.Finding(e.Finding, e.Time)
	}
	e.Message = describe.Clip(e.Message, describe.MaxMessage)
	msg, attrs := logLine(e)
	d.Log(level, msg, attrs...)
	var behind error
	d.mu.Lock()
	for _, q := range d.listeners {
		if d.ctx.Err() == nil && q.Push(e) {
			d.dropped.Add(1)
			behind = errors.New("an event listener is so far behind that it misses events")
		}
	}
	d.mu.Unlock()
	if behind == nil || e.Kind != model.EventFailure {
		d.SetFailure("slow listener", behind)
	}
}

// Log queues a line that is no event.
func (d *Dispatcher) Log(level slog.Level, msg string, attrs ...slog.Attr) {
	line := slog.NewRecord(time.Now(), level, msg, 0)
	line.AddAttrs(attrs...)
	line.AddAttrs(slog.String("component", "leakguard"))
	if d.lines.Push(line) {
		d.dropped.Add(1)
	}
}

// SetFailure counts a failure, and reports it unless that kind is already known. One that
// ends and returns is reported again once repeatAfter has passed, if it stands then.
// With a nil error, it withdraws the note of a failure that has ended.
func (d *Dispatcher) SetFailure(kind string, err error) {
	d.mu.Lock()
	f := d.failures[kind]
	switch {
	case err != nil:
		d.failed.Add(1)
		if f == nil {
			f = new(failure)
			d.failures[kind] = f
		}
		if f.note == "" || f.unreported != nil {
			f.unreported = err
		}
		f.note = describe.Clip(err.Error(), describe.MaxMessage)
	case f != nil:
		f.note, f.unreported = "", nil
	}
	d.mu.Unlock()
	if err != nil {
		d.reportWhenDue(f)
	}
}

// reportWhenDue reports a failure that is unreported, now or by its timer.
func (d *Dispatcher) reportWhenDue(f *failure) {
	d.mu.Lock()
	event := model.Event{Kind: model.EventFailure, Message: f.note, Err: f.unreported}
	wait := time.Until(f.reported.Add(repeatAfter))
	switch {
	case event.Err == nil:
	case wait <= 0:
		f.reported, f.unreported = time.Now(), nil
	case d.ctx.Err() != nil:
	case f.timer == nil:
		f.timer = time.AfterFunc(wait, func() { d.reportWhenDue(f) })
	default:
		f.timer.Reset(wait)
	}
	d.mu.Unlock()
	if event.Err != nil && wait <= 0 {
		d.Emit(slog.LevelError, event)
	}
}

// Notes describes the failures that have not ended.
func (d *Dispatcher) Notes() (notes []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(d.failures)) {
		if note := d.failures[kind].note; note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

// Counts returns the number of failures, and of the events and lines that a stuck receiver missed.
func (d *Dispatcher) Counts() (failures, dropped uint64) { return d.failed.Load(), d.dropped.Load() }

// Flush waits that long at most until everything queued has been delivered.
func (d *Dispatcher) Flush(wait time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	d.mu.Lock()
	listeners := slices.Clone(d.listeners)
	d.mu.Unlock()
	for _, q := range listeners {
		q.Wait(ctx)
	}
	d.lines.Wait(ctx)
}

// DropListeners ends the listeners' context, and begins no further call of one. Log lines still go out.
func (d *Dispatcher) DropListeners() {
	if d.ctx.Err() != nil {
		return
	}
	d.cancel()
	d.mu.Lock()
	for _, q := range d.listeners {
		q.Close()
	}
	for _, f := range d.failures {
		if f.timer != nil {
			f.timer.Stop()
		}
	}
	d.mu.Unlock()
	d.Flush(cancelWait)
}
