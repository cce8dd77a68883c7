package blame

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/ancestry"
	"github.com/leakguard/go-leakguard/internal/blame/code"
)

const (
	// A trace ends at these sizes. Reading a MiB takes about 0.1 s of CPU, and
	// growth that may be a warm-up is not worth much of a busy host's.
	leakTraceBytes, growingTraceBytes = 32 << 20, 4 << 20
	// partBytes is how much of a trace we aim to read at a time.
	partBytes = 512 << 10
	// A trace needs traceBase, and traceCost for each goroutine and thread.
	traceBase, traceCost = 4 << 20, 1024
	// traceCopies is how many times over a part is in memory as it is read: in
	// the runtime, the recorder, our copy, the reader's, and as garbage.
	traceCopies = 6
	// listingBytes is what each second of a trace spends on a goroutine that does nothing.
	listingBytes = 12
	// maxPart bounds a part however much memory there is.
	maxPart = 16 << 20
)

// A recorder is an [ancestry.Recorder].
type recorder interface {
	Take(maxBytes int) (ancestry.Part, error)
	Stop()
}

// A tracer runs traces and keeps what they have shown.
type tracer struct {
	recorder recorder // nil unless a trace is running
	evidence *ancestry.Evidence
	readings int // counts the changes to evidence
	findings map[uint64]*finding
	used     map[uint64]bool // the findings that the latest stories asked for

	started, lastRead time.Time
	bytes             int
	// pause is how long the trace may go unread.
	pause time.Duration
	// unreadable is set for good when the trace's format is unknown.
	unreadable bool
	note       string
}

func (t *tracer) running() bool { return t.recorder != nil }

// reset forgets what earlier traces showed.
func (t *tracer) reset() {
	t.stop()
	t.evidence, t.findings, t.used = nil, make(map[uint64]*finding), make(map[uint64]bool)
	if !t.unreadable {
		t.note = ""
	}
}

func (t *tracer) forgetUnused() {
	maps.DeleteFunc(t.findings, func(key uint64, _ *finding) bool { return !t.used[key] })
}

// doubt has every firm line checked again.
func (t *tracer) doubt() {
	for _, f := range t.findings {
		f.shaken = f.firm
	}
}

func (t *tracer) survivors(like *code.Stack) ancestry.Tally {
	if t.evidence == nil {
		return ancestry.Tally{}
	}
	return t.evidence.Survivors(like)
}

// start reports whether a trace began; if not, the note says why.
func (t *tracer) start(ctx context.Context, m *code.Map, room allowance, tasks int) bool {
	if !room.grant(traceBase + float64(tasks)*traceCost) {
		t.note = "no execution trace was taken, for lack of memory; the censuses alone name the suspects"
		return false
	}
	// The recorder keeps this much even once it is read, so it is only what
	// must not be lost between two readings.
	const listings = 3
	recorder, err := ancestry.Record(ctx, uint64(2*partBytes+listings*tasks*listingBytes))
	if err != nil {
		t.note = "no execution trace was taken, because " + ancestry.ErrTaken.Error() + "; the censuses alone name the suspects"
		return false
	}
	if t.evidence == nil {
		t.evidence = ancestry.New(m)
	}
	t.recorder, t.note, t.bytes, t.pause = recorder, "", 0, shortestGap
	t.started = time.Now()
	t.lastRead = t.started
	return true
}

// read takes in what was traced, and reports whether the trace may go on.
func (t *tracer) read(ctx context.Context, room allowance, tasks int) bool {
	cost := stopwatch()
	spare := float64(room) - float64(tasks)*traceCost
	part, err := t.recorder.Take(int(max(0, min(spare/traceCopies, maxPart))))
	if err != nil {
		if errors.Is(err, ancestry.ErrTooBusy) {
			t.note = "an execution trace was cut short, because " + err.Error()
		}
		return false
	}
	now := time.Now()
	err = t.evidence.Read(ctx, part)
	if err != nil {
		if ctx.Err() == nil {
			// A format that was read once is known, and this trace was only damaged.
			t.unreadable = t.readings == 0
			t.note = "the execution trace could not be read (" + clip(err.Error()) + "); the censuses alone name the suspects"
		}
		return false
	}
	t.readings++
	t.bytes += part.Size
	// Each reading lists every goroutine again, so early ones come quickly and
	// later ones as seldom as the trace's volume allows.
	events := max(part.Size-tasks*listingBytes, part.Size/8, 1)
	filling := time.Duration(float64(now.Sub(t.lastRead)) * min(partBytes, spare/(2*traceCopies)) / float64(events))
	rest := max(now.Sub(t.started)/3, time.Duration(float64(cost())/busiestDuty))
	t.pause = max(shortestGap, min(rest, filling, ancestry.MaxPause))
	t.lastRead = now
	return !t.evidence.Full()
}

// spent reports whether the trace has reached its size.
func (t *tracer) spent(leak bool) bool {
	return t.bytes >= leakTraceBytes || !leak && t.bytes >= growingTraceBytes
}

func (t *tracer) stop() {
	if !t.running() {
		return
	}
	t.recorder.Stop()
	t.recorder = nil
	t.evidence.Pause()
}

// An allowance is the headroom that is left to a step. What one census used is
// still there, as garbage, when the next begins.
type allowance float64

// margin multiplies every need: estimates are rough, and the leak goes on meanwhile.
const margin = 2

func (a *allowance) spend(need float64) { *a = max(0, *a-allowance(need*margin)) }

// grant spends memory, if that can be done without bringing the kill nearer.
func (a *allowance) grant(need float64) bool {
	fits := need*margin <= float64(*a)
	if fits {
		a.spend(need)
	}
	return fits
}
