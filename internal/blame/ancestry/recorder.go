package ancestry

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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
)

// ErrTaken is returned when the process's one flight recorder is in use.
var ErrTaken = errors.New("the process's flight recorder is in use")

// errStopped is returned by a Recorder that was abandoned or cancelled.
var errStopped = errors.New("the trace was stopped")

// A Recorder holds the runtime's flight recorder, and hands out each part of
// the trace once.
type Recorder struct {
	mu       sync.Mutex // orders Stop, which timers call, with Take
	flight   *rtrace.FlightRecorder
	idle     *time.Timer
	unwatch  func() bool
	lastRead uint64 // the last generation handed out
}

// Record starts tracing, with about maxBytes of it kept at a time. Tracing ends
// with Stop, with ctx, or when Take has not been called for a minute.
func Record(ctx context.Context, maxBytes uint64) (*Recorder, error) {
	r := &Recorder{flight: rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: window, MaxBytes: maxBytes})}
	if err := r.flight.Start(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTaken, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = time.AfterFunc(abandoned, r.Stop)
	r.unwatch = context.AfterFunc(ctx, r.Stop)
	return r, nil
}

// Stop gives the flight recorder back. It may be called more than once.
func (r *Recorder) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle.Stop()
	r.unwatch()
	r.flight.Stop()
}

// A Part is a trace of its own that continues the one before.
type Part struct {
	Data io.Reader
	Size int
	// Gap reports that events were lost since the last Part.
	Gap bool
}

// Take returns what was traced since the last call. It fails if that is more
// than maxBytes, and does not copy the excess.
func (r *Recorder) Take(maxBytes int) (Part, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.flight.Enabled() {
		return Part{}, errStopped
	}
	r.idle.Reset(abandoned)
	w := sieve{after: r.lastRead, room: maxBytes}
	if _, err := r.flight.WriteTo(&w); err != nil {
		return Part{}, err
	}
	gap := r.lastRead != 0 && w.first != r.lastRead+1
	r.lastRead = max(r.lastRead, w.current)
	return Part{Data: io.MultiReader(w.batches...), Size: maxBytes - w.room, Gap: gap}, nil
}

// ErrTooBusy is returned when the trace grows faster than it can safely be read.
var ErrTooBusy = errors.New("the trace outgrew the memory that can be spared")

// A sieve drops the generations that were read before. The flight recorder
// writes a header and then one batch a call. A batch starts with its type and
// its generation, but for the single byte that ends a generation. Should that
// ever change, the result fails to parse and the trace is given up.
type sieve struct {
	after          uint64
	first, current uint64
	room           int
	batches        []io.Reader
}

func (s *sieve) Write(batch []byte) (int, error) {
	const eventBatch = 1
	if len(s.batches) > 0 {
		if len(batch) > 1 && batch[0] == eventBatch {
			s.current, _ = binary.Uvarint(batch[1:])
		}
		if s.current <= s.after {
			return len(batch), nil
		}
		if s.first == 0 {
			s.first = s.current
		}
	}
	if len(batch) > s.room {
		return 0, ErrTooBusy
	}
	s.room -= len(batch)
	s.batches = append(s.batches, bytes.NewReader(bytes.Clone(batch)))
	return len(batch), nil
}
