package detect

import (
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A Snapshot is the readings and verdicts of one sample. It never changes once
// returned. It holds raw results, so that sentences are made only on request.
type Snapshot struct {
	// Time is seconds on the monotonic clock, and Epoch the wall time at which that was 0.
	Time  float64
	Epoch time.Time
	// Samples counts the samples, and Relearns the changes of workload.
	Samples, Relearns uint64
	// States has the built-in resources at their indexes, then the gauges.
	States []State

	Collector model.Collector
	Offheap   model.OffheapParts
	// LastStable is memory as it was before it began to rise.
	LastStable MemoryLevel
	// LeakedTo is the most memory that has been in use while it or the heap is a leak, and else 0.
	LeakedTo  float64
	KillLevel model.KillLevel
	// Lead is how long a restart would take.
	Lead time.Duration

	limits limitFacts
}

// A MemoryLevel is memory at one moment.
type MemoryLevel struct {
	Used    float64
	Offheap model.OffheapParts
}

// A State is one resource in a snapshot.
type State struct {
	Series
	Reading model.Reading
	// Result is its own detector's. Verdict also follows the rules that span resources.
	Result  Result
	Verdict model.Verdict
	// EverKnown tells a resource that can no longer be read from one that this system lacks.
	EverKnown bool

	since float64
	// judgedLimit is the reading's limit when the detector last saw it. It outlasts a failed read.
	judgedLimit float64
}

// Budgeted reports whether the limit is the user's budget for this very resource.
func (st *State) Budgeted() bool { return st.Reading.Limit == st.Budget }

func (st *State) limitKind() model.LimitKind {
	switch {
	case st.Budgeted():
		return model.LimitBudget
	case st.Reading.Bound == model.BoundGOMEMLIMIT:
		return model.LimitFromGOMEMLIMIT
	case st.Resource == model.Heap:
		return model.LimitFromMemory
	}
	return ""
}

// HasOwnLimit reports whether the detector's limit is the resource's own, and not memory's.
func (st *State) HasOwnLimit() bool { return st.judgedLimit > 0 }

// At converts a time on the detector's axis. One that no process will see is unknown.
func (s *Snapshot) At(t float64) time.Time {
	if math.Abs(t) >= model.Forever.Seconds() {
		return time.Time{}
	}
	return s.Epoch.Add(model.Seconds(t))
}

// Age is the time since the start.
func (s *Snapshot) Age() time.Duration { return model.Seconds(s.Time) }

// VerdictChanged reports whether some verdict differs from that in an earlier snapshot.
func (s *Snapshot) VerdictChanged(before *Snapshot) bool {
	for i := range s.States {
		if s.States[i].Verdict != before.States[i].Verdict {
			return true
		}
	}
	return false
}

// clone returns a copy to make the next snapshot from. Without gauges it is one allocation.
func (s *Snapshot) clone() *Snapshot {
	block := &struct {
		Snapshot
		room [model.BuiltinCount]State
	}{Snapshot: *s}
	block.States = append(block.room[:0], s.States...)
	return &block.Snapshot
}
