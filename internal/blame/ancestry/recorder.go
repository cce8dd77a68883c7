package ancestry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"runtime/metrics"
	rtrace "runtime/trace"
	"sync"
	"time"
)

const (
	// MaxPause is the longest that a Recorder should go unread.
	MaxPause = 2 * time.Second
	// window is how much the runtime keeps, so that a late reader misses nothing.
	window = 3 * MaxPause
	// abandoned is when a Recorder that nobody reads gives the tracer back.
	abandoned = 30 * MaxPause
	// watchPeriod is how often the trace's size is estimated. The busiest thread writes about 200 KiB in it.
	watchPeriod = 10 * time.Millisecond
	// longestTrust is how long large allocations at the host's usual pace are taken for the host's.
	longestTrust = 250 * time.Millisecond
	// batchBytes is the size of the runtime's trace buffers.
	batchBytes = 64 << 10
)

// ErrTaken is returned when the process's one flight recorder is in use.
var ErrTaken = errors.New("the process's flight recorder is in use")

// errStopped is returned by a Recorder that was abandoned or cancelled.
var errStopped = errors.New("the trace was stopped")

// A Recorder holds the runtime's flight recorder, and hands out each part of
// the trace once.
//
// The runtime keeps at least a second of trace, however large that is. So a
// Recorder watches the size on a goroutine of its own, and stops the trace
// when the host writes it faster than it is read.
type Recorder struct {
	maxBytes int
	stop     context.CancelFunc

	mu     sync.Mutex
	flight *rtrace.FlightRecorder
	unread generationFilter
	// taken is the time of the last Take, and handedOut the last generation that it returned.
	taken     time.Time
	handedOut uint64
	// large counts the process's large allocations, and largeThen is its value at the last flush.
	large     [1]metrics.Sample
	largeThen uint64
	flushed   time.Time
	// hostLarge is how many a second were the host's own, before the last flush.
	hostLarge float64
	// watching is the time that measuring has taken since the last Take.
	watching time.Duration
	overflow bool
}

// Record starts tracing, with about maxBytes of it unread at most. Tracing ends
// beyond that, with Stop, with ctx, or when Take has not been called for a minute.
func Record(ctx context.Context, maxBytes int) (*Recorder, error) {
	r := &Recorder{
		maxBytes: maxBytes, taken: time.Now(), flushed: time.Now(),
		flight: rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: window, MaxBytes: uint64(maxBytes)}),
		large:  [1]metrics.Sample{{Name: "/gc/heap/allocs-by-size:bytes"}},
	}
	r.largeThen = r.largeAllocations()
	if r.flight.Start() != nil {
		return nil, ErrTaken
	}
	ctx, r.stop = context.WithCancel(ctx)
	go r.watch(ctx)
	return r, nil
}

// Stop gives the flight recorder back. It may be called more than once.
func (r *Recorder) Stop() {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flight.Stop()
}

func (r *Recorder) watch(ctx context.Context) {
	defer r.Stop()
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for r.mayGoOn() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// mayGoOn reports whether the trace is being read, and is within its size.
func (r *Recorder) mayGoOn() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The runtime copies each full batch into a large object. The host makes those too, so their
	// count only says when to measure, which costs more. The host's usual number is trusted for a while.
	since := time.Since(r.flushed)
	batches := float64(r.largeAllocations() - r.largeThen)
	if since < longestTrust {
		batches -= r.hostLarge * since.Seconds()
	}
	if r.unread.size+int(batches)*batchBytes > r.maxBytes/2 {
		began := time.Now()
		r.overflow = r.flush() == nil && r.unread.size > r.maxBytes/2
		r.watching += time.Since(began)
	}
	return !r.overflow && time.Since(r.taken) < abandoned
}

// largeAllocations counts the objects of over 32 KiB that the process has allocated.
func (r *Recorder) largeAllocations() uint64 {
	metrics.Read(r.large[:])
	if r.large[0].Value.Kind() != metrics.KindFloat64Histogram {
		return r.largeThen + 1 // without the metric, nothing but Take measures
	}
	counts := r.large[0].Value.Float64Histogram().Counts
	return counts[len(counts)-1]
}

// flush moves what the runtime has traced into unread.
func (r *Recorder) flush() error {
	if !r.flight.Enabled() {
		return errStopped
	}
	r.unread.begin()
	before := r.unread.size
	_, err := r.flight.WriteTo(&r.unread)
	large, now := r.largeAllocations(), time.Now()
	// A batch is a large object from half of its full size.
	ours := (r.unread.size - before) / (batchBytes / 2)
	r.hostLarge = max(0, float64(large-r.largeThen)-float64(ours)) / max(now.Sub(r.flushed), watchPeriod).Seconds()
	r.largeThen, r.flushed = large, now
	return err
}

// A Part is a trace of its own that continues the one before.
type Part struct {
	Data io.Reader
	Size int
	// Gap reports that events were lost since the last Part.
	Gap bool
	// Overflow reports that this is the last Part, because the trace outgrew its size.
	Overflow bool
	// Watching is the time that went into measuring its size.
	Watching time.Duration
}

// Take returns what was traced since the last call.
func (r *Recorder) Take() (Part, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.overflow {
		if err := r.flush(); err != nil {
			return Part{}, err
		}
	}
	f := r.unread
	part := Part{Data: io.MultiReader(f.batches...), Size: f.size, Gap: r.handedOut != 0 && f.first != r.handedOut+1, Overflow: r.overflow, Watching: r.watching}
	r.unread, r.handedOut, r.taken, r.watching = generationFilter{last: f.last}, f.last, time.Now(), 0
	return part, nil
}

// A generationFilter keeps one header, and each generation of a trace once. The
// flight recorder writes a header and then one batch a call. A batch starts with
// its type and its generation, but for the single byte that ends a generation.
//
// Batches are not copied, since the recorder never changes one. Should any of
// this change, the result fails to parse and the trace is given up.
type generationFilter struct {
	batches []io.Reader
	size    int
	// first and last are the generations kept. last outlasts the batches.
	first, last uint64

	// The state of one WriteTo.
	pastHeader     bool
	after, current uint64
}

func (f *generationFilter) begin() { f.pastHeader, f.after, f.current = false, f.last, 0 }

func (f *generationFilter) Write(batch []byte) (int, error) {
	const eventBatch = 1
	keep := len(f.batches) == 0
	if f.pastHeader {
		if len(batch) > 1 && batch[0] == eventBatch {
			f.current, _ = binary.Uvarint(batch[1:])
		}
		if keep = f.current > f.after; keep {
			f.first, f.last = cmp.Or(f.first, f.current), f.current
		}
	}
	f.pastHeader = true
	if keep {
		f.batches, f.size = append(f.batches, bytes.NewReader(batch)), f.size+len(batch)
	}
	return len(batch), nil
}
