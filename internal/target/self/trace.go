package self

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"runtime/metrics"
	rtrace "runtime/trace"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	// window is how much the runtime keeps, so that a late reader misses nothing.
	window = 3 * target.MaxTracePause
	// abandoned is when a recorder that nobody reads gives the tracer back.
	abandoned = 30 * target.MaxTracePause
	// watchPeriod is how often the trace's size is estimated. The busiest thread writes about 200 KiB in it.
	watchPeriod = 10 * time.Millisecond
	// longestTrust is how long large allocations at the host's usual pace are taken for the host's.
	longestTrust = 250 * time.Millisecond
	// batchBytes is the size of the runtime's trace buffers.
	batchBytes = 64 << 10
)

// errTaken is returned when the process's one flight recorder is in use.
var errTaken = errors.New("the process's flight recorder is in use")

// errStopped is returned by a recorder that was abandoned or cancelled.
var errStopped = errors.New("the trace was stopped")

// A recorder holds the runtime's flight recorder, and hands out each part of
// the trace once.
//
// The runtime keeps at least a second of trace, however large that is. So a
// recorder watches the size on a goroutine of its own, and stops the trace
// when the host writes it faster than it is read.
type recorder struct {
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

type tracer struct{}

// Overrun is what each processor can write between two looks at the trace's size.
func (tracer) Overrun() float64 { return float64(runtime.GOMAXPROCS(0)) * (256 << 10) }

func (tracer) Start(ctx context.Context, maxBytes int) (target.Trace, error) {
	r := &recorder{
		maxBytes: maxBytes, taken: time.Now(), flushed: time.Now(),
		flight: rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: window, MaxBytes: uint64(maxBytes)}),
		large:  [1]metrics.Sample{{Name: "/gc/heap/allocs-by-size:bytes"}},
	}
	r.largeThen = r.largeAllocations()
	if r.flight.Start() != nil {
		return nil, errTaken
	}
	ctx, r.stop = context.WithCancel(ctx)
	go r.watch(ctx)
	return r, nil
}

// Stop gives the flight recorder back. It may be called more than once.
func (r *recorder) Stop() {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flight.Stop()
}

func (r *recorder) watch(ctx context.Context) {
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
func (r *recorder) mayGoOn() bool {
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
func (r *recorder) largeAllocations() uint64 {
	metrics.Read(r.large[:])
	if r.large[0].Value.Kind() != metrics.KindFloat64Histogram {
		return r.largeThen + 1 // without the metric, nothing but Take measures
	}
	counts := r.large[0].Value.Float64Histogram().Counts
	return counts[len(counts)-1]
}

// flush moves what the runtime has traced into unread.
func (r *recorder) flush() error {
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

// Take returns what was traced since the last call.
func (r *recorder) Take() (target.TracePart, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.overflow {
		if err := r.flush(); err != nil {
			return target.TracePart{}, err
		}
	}
	f := r.unread
	part := target.TracePart{Data: io.MultiReader(f.batches...), Size: f.size, Gap: r.handedOut != 0 && f.first != r.handedOut+1, Overflow: r.overflow, Watching: r.watching}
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
