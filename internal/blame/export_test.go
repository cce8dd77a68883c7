package blame

import (
	"io"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/target"
)

// The tests that leak for real are in package blame_test, so that they count as a user's code.

func (v *Investigator) Tracing() bool       { return v.tracer.running() }
func (v *Investigator) TraceReadings() int  { return v.tracer.attribution.Readings() }
func (v *Investigator) Age(d time.Duration) { v.began = v.began.Add(-d) }

// SpoilTrace makes the running trace that of a Go that is yet to come.
func (v *Investigator) SpoilTrace() { v.tracer.trace = futureTrace{v.tracer.trace} }

type futureTrace struct{ target.Trace }

func (r futureTrace) Take() (target.TracePart, error) {
	part, err := r.Trace.Take()
	if err == nil {
		const header = "go 1.99 trace\x00\x00\x00"
		_, err = io.CopyN(io.Discard, part.Data, int64(len(header)))
		part.Data = io.MultiReader(strings.NewReader(header), part.Data)
	}
	return part, err
}

// AwaitSlowCensuses returns once none is being taken.
func (v *Investigator) AwaitSlowCensuses() {
	for _, s := range v.sources {
		if s.pending != nil {
			v.record(s, <-s.pending)
		}
	}
}
