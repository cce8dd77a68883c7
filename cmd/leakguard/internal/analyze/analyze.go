// Package analyze replays recorded series through the guard's own detector.
// It splits each into the lives of its process, and reports what the guard
// would have said and done.
package analyze

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Options say how to replay.
type Options struct {
	Limits  map[model.Resource]float64 // see [Limits]
	Caution float64                    // as in the guard's options
	OneLife bool                       // take no fall for a restart

	// Progress, if not nil, is called often, from any goroutine, with the
	// number of points replayed since its last call.
	Progress func(points int)
}

// An Outcome is what came of one series.
type Outcome struct {
	Labels  map[string]string
	Lives   []Life        // at least one, oldest first
	History []model.Point // of the latest lives
	outline []float64     // of the whole series, for a sparkline
	step    float64       // the usual seconds between its last samples
	until   time.Time     // the end of its recording, which may be after that of its last life
	// justDied is the last life up to a fall from its limit that is too new to be confirmed as a restart.
	justDied *Life
	// falls are the times at which the last life fell from its limit, and yet seemed to go on.
	falls  []time.Time
	notUse bool // it measures something else, such as what is free
}

// Last returns the last life, which is the one that a verdict describes.
func (o Outcome) Last() Life { return o.Lives[len(o.Lives)-1] }

// A Life is one run of the process, from a start to a restart or the last sample.
type Life struct {
	Start, End time.Time
	Finding    model.Finding // at End
	Warned     time.Time     // when the guard would first have said leak
	Restarted  time.Time     // when it would have restarted the process
	NearLimit  bool          // it ended near its limit, still rising
	steep      bool          // it rose much, in too short a time for a verdict
}

func (l Life) summary() model.Life {
	return model.Life{Started: l.Start, LastSeen: l.End, Reason: l.ending(), Findings: []model.Finding{l.Finding}}
}

// Run replays every series, several at a time.
func Run(all []series.Series, opts Options) []Outcome {
	outcomes := make([]Outcome, len(all))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(all)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(all)); i = next.Add(1) - 1 {
				outcomes[i] = replay(&all[i], opts, nil)
			}
		})
	}
	workers.Wait()
	return outcomes
}

// Status sums up the outcomes as a guard would. The present is as in [Entries].
func Status(outcomes []Outcome, until time.Time, notes []string) model.Status {
	status, ends := model.Status{Time: until.UTC(), Notes: notes}, endTimesOf(outcomes, until)
	for _, o := range outcomes {
		last := o.Last()
		if o.hasEnded(ends.of(o)) {
			last.Finding.LastSeen = last.End
			last.Finding.Reason += "; last seen at " + last.End.Format(time.RFC3339) // a documented part of --json
		}
		status.Findings = append(status.Findings, last.Finding)
		if o.until.After(status.Time) {
			status.Time = o.until
		}
		for _, life := range o.Lives[:len(o.Lives)-1] {
			status.Lives = append(status.Lives, life.summary())
		}
	}
	return status
}
