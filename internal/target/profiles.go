package target

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
)

// ErrNoProfile is in the error of a profiler whose process has none that can be read.
var ErrNoProfile = errors.New("there is no profile")

// A HeapProfiler reads the heap profile.
type HeapProfiler interface {
	// SampleRate is the mean number of bytes between two samples, or 0 if there is no profile.
	SampleRate() float64
	// Records returns those with live objects. Whole stacks may cost many times more than cut ones.
	Records(ctx context.Context, whole bool) ([]HeapRecord, error)
	RecordsPrice(whole bool) allowance.Price
	// Profile returns it in pprof's format.
	Profile() ([]byte, error)
	ProfilePrice() allowance.Price
}

// RecordBytes is what reading one [HeapRecord] with a cut stack allocates.
const RecordBytes = 512

// A HeapRecord is the sampled objects of one stack and one size. Its figures are not scaled.
type HeapRecord struct {
	Stack Stack
	// Cut says that the stack may go on.
	Cut                                         bool
	LiveBytes, AllocatedBytes, AllocatedObjects int64
}

// Scaled estimates the whole heap's figures from the sampled ones, to the byte as pprof does.
func (r HeapRecord) Scaled(sampleRate float64) HeapRecord {
	if sampleRate <= 1 || r.AllocatedObjects <= 0 || r.AllocatedBytes <= 0 {
		return r
	}
	size := float64(r.AllocatedBytes) / float64(r.AllocatedObjects)
	scale := 1 / (1 - math.Exp(-size/sampleRate))
	for _, figure := range []*int64{&r.LiveBytes, &r.AllocatedBytes, &r.AllocatedObjects} {
		*figure = int64(float64(*figure) * scale)
	}
	return r
}

// A GoroutineProfiler counts goroutines by stack.
type GoroutineProfiler interface {
	Take(context.Context) (*GoroutineCensus, error)
	// Price is that of the next census.
	Price() allowance.Price
	// Last returns the latest census, or nil.
	Last() *GoroutineCensus
}

// A GoroutineCensus is the goroutines at one moment. It is never changed once taken.
type GoroutineCensus struct {
	Time time.Time
	// Groups are in order of size, the largest first.
	Groups []GoroutineGroup
	// Total includes those of the groups that there was no room for.
	Total int
}

// A GoroutineGroup is the goroutines that have one stack and one set of pprof labels' keys. The values are never read.
type GoroutineGroup struct {
	Stack     Stack
	LabelKeys []string
	Count     int
	// Creator is the go statement that started them, where that is known.
	Creator Stack
}

// MaxTracePause is the longest that a [Trace] should go unread.
const MaxTracePause = 2 * time.Second

// A Tracer starts execution traces.
type Tracer interface {
	// Start begins one with about maxBytes of it unread at most. It ends beyond that, with ctx, or when it has not been read for a minute.
	Start(ctx context.Context, maxBytes int) (Trace, error)
	// Overrun is how far past that size a trace can go before it is ended.
	Overrun() float64
}

// A Trace is an execution trace that is running.
type Trace interface {
	// Take returns what was traced since the last call.
	Take() (TracePart, error)
	// Stop may be called more than once.
	Stop()
}

// A TracePart is a trace of its own that continues the one before.
type TracePart struct {
	Data io.Reader
	Size int
	// Gap reports that events were lost since the last part.
	Gap bool
	// Overflow reports that this is the last part, because the trace outgrew its size.
	Overflow bool
	// Watching is the time that went into measuring its size.
	Watching time.Duration
}
