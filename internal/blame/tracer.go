package blame

import (
	"context"
	"errors"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// A trace ends at these sizes. Reading a MiB takes about 0.1 s of CPU, and
	// growth that may be a warm-up is not worth much of a busy host's.
	leakTraceBytes, growingTraceBytes = 32 << 20, 4 << 20
	// A trace may have this much unread: the most that memory allows.
	smallBuffer, largeBuffer = 512 << 10, 2 << 20
	// bufferCopies is how many times over that is in memory: read, unread, and in the reader.
	bufferCopies = 3
	// A trace needs traceBase, and traceCost for each goroutine and thread.
	traceBase, traceCost = 512 << 10, 1024
	// readingGarbage is what a reading allocates for each byte.
	readingGarbage = 3
	// listingBytes is what each second of a trace spends on a goroutine that does nothing.
	listingBytes = 12
	// Writing a trace costs the host about as much processor time as reading it.
	writingAndReading = 2
)

// A tracer runs traces, and hands their parts to the attribution.
type tracer struct {
	target.Tracer
	allowance   *allowance.Allowance
	account     *allowance.Account
	attribution *source.Attribution

	trace   target.Trace // nil unless a trace is running
	release func()       // ends the grant of a running trace
	buffer  int

	started, lastRead time.Time
	bytes             int
	// pause is how long the trace may go unread.
	pause time.Duration
	// unreadable is set for good when the trace's format is unknown.
	unreadable bool
	note       string
}

func (t *tracer) running() bool { return t.trace != nil }

// reset forgets what earlier traces showed.
func (t *tracer) reset() {
	t.stop()
	t.attribution.Reset()
	if !t.unreadable {
		t.note = ""
	}
}

// price is the memory that a trace holds while it runs.
func (t *tracer) price(buffer, tasks int) allowance.Price {
	heap := float64(traceBase + bufferCopies*buffer + tasks*traceCost)
	return allowance.Price{Heap: heap, WorstHeap: heap + t.Overrun()}
}

// start reports whether a trace began; if not, the note says why.
func (t *tracer) start(ctx context.Context, tasks int) bool {
	cost := allowance.Stopwatch()
	defer func() { t.account.Charge(cost()) }()
	// The larger buffer must leave most of the allowance to the censuses.
	t.buffer = smallBuffer
	if t.allowance.Check(t.price(4*largeBuffer, tasks)) == nil {
		t.buffer = largeBuffer
	}
	release, err := t.allowance.Ask(t.price(t.buffer, tasks))
	if err == nil {
		// Each generation lists every goroutine, and up to three come between two readings.
		// They are allowed for twice, since a trace is stopped at half of its size.
		const listings = 2 * 3
		var trace target.Trace
		if trace, err = t.Start(ctx, t.buffer+listings*tasks*listingBytes); err == nil {
			t.trace, t.release = trace, release
		} else {
			release()
		}
	}
	if err != nil {
		t.note = "no execution trace was taken (" + err.Error() + "); the censuses alone name the suspects"
		return false
	}
	t.note, t.bytes, t.pause = "", 0, shortestGap
	t.started = time.Now()
	t.lastRead = t.started
	return true
}

// read takes in what was traced, and reports whether the trace may go on.
func (t *tracer) read(ctx context.Context, tasks int) bool {
	cost := allowance.Stopwatch()
	defer func() { t.account.Charge(writingAndReading * cost()) }()
	part, err := t.trace.Take()
	if err != nil {
		return false
	}
	t.account.Charge(part.Watching)
	now := time.Now()
	if err := t.attribution.Read(ctx, part); err != nil {
		if ctx.Err() == nil {
			// A format that was read once is known, and this trace was only damaged.
			t.unreadable = t.attribution.Readings() == 0
			t.note = "the execution trace could not be read (" + describe.Clip(err.Error(), describe.MaxMessage/2) + "); the censuses alone name the suspects"
		}
		return false
	}
	t.bytes += part.Size
	// Each reading lists every goroutine again, so early ones come quickly and
	// later ones as seldom as the trace's volume allows.
	events := max(part.Size-tasks*listingBytes, part.Size/8, 1)
	filling := time.Duration(float64(now.Sub(t.lastRead)) * float64(t.buffer) / 4 / float64(events))
	rest := max(now.Sub(t.started)/3, time.Duration(float64(cost())/busiestDuty))
	t.pause = max(shortestGap, min(rest, filling, target.MaxTracePause))
	t.lastRead = now

	// The grant covers one reading. The garbage of each further one stays until a collection.
	err = t.allowance.Do(allowance.Price{Garbage: readingGarbage * float64(part.Size)}, func() error { return nil })
	if part.Overflow {
		err = errors.New("the process wrote it faster than it could be read")
	}
	if err != nil {
		t.note = "an execution trace was cut short (" + err.Error() + ")"
	}
	return err == nil && !t.attribution.Full()
}

// full reports whether the trace has reached its size.
func (t *tracer) full(leak bool) bool {
	return t.bytes >= leakTraceBytes || (!leak && t.bytes >= growingTraceBytes)
}

func (t *tracer) stop() {
	if !t.running() {
		return
	}
	t.trace.Stop()
	t.release()
	t.trace = nil
	t.attribution.EndTrace()
}
