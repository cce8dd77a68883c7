package leakguard

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/sample"
	"github.com/leakguard/go-leakguard/procstat"
)

// A snapshot is everything that one tick found. It never changes once posted.
// It holds raw results, so that sentences are made only when someone asks.
type snapshot struct {
	// t is seconds since the start, on the monotonic clock. epoch is the wall time of t = 0.
	t       float64
	epoch   time.Time
	samples uint64
	// states has the built-in resources at their sample indexes, then the gauges.
	states []state

	runtime   procstat.Runtime
	collector sample.Collector
	// delay is how long the host has lately had to wait for the processor.
	delay time.Duration
	// parts are offheap's now. calm is the picture when memory last was not rising.
	parts sample.Parts
	calm  memoryMark
	// relearned counts the changes of workload.
	relearned uint64
}

type memoryMark struct {
	used  float64
	parts sample.Parts
}

// A state is one resource at one tick.
type state struct {
	resource Resource
	unit     Unit
	budget   float64
	reading  sample.Reading
	result   detect.Result
	verdict  Verdict
	since    float64
	// everKnown tells a resource that has gone dark from one that this system lacks.
	everKnown bool
	// judgedLimit is the reading's limit when the detector last saw it. It outlasts a failed read.
	judgedLimit float64
}

// at converts a time on the detector's axis. One that no process will see is unknown.
func (s *snapshot) at(t float64) time.Time {
	if math.Abs(t) >= forever.Seconds() {
		return time.Time{}
	}
	return s.epoch.Add(seconds(t))
}

func (st *state) rising() bool {
	return st.verdict == Growing || st.verdict == Leak || st.verdict == Spike
}

// budgeted reports whether the limit is the application's budget for this very resource.
func (st *state) budgeted() bool { return st.reading.Limit == st.budget }

// forecasts reports whether the detector's limit is the resource's own, and not only a yardstick.
func (st *state) forecasts() bool { return st.judgedLimit > 0 }

// conditions are what the allowance needs to know of the host.
func (s *snapshot) conditions() allowance.Conditions {
	// spareTasks is more threads than the guard's work can make the runtime start.
	const spareTasks = 16
	c := allowance.Conditions{Starved: s.delay >= starvedDelay}
	for i := range s.states {
		st := &s.states[i]
		c.Rising, c.Leak = c.Rising || st.verdict == Growing || st.verdict == Leak, c.Leak || st.verdict == Leak
		if r := &st.reading; (i == sample.PIDs || i == sample.Threads) && r.Limit > 0 && r.Limit-r.Value < spareTasks {
			c.FewTasks = true
		}
	}
	return c
}

// onlyHeapGrows reports whether GOMEMLIMIT holds memory flat, so that its detector,
// which leaves garbage out, sees nothing but the heap's growth a second time.
// Near the limit, memory speaks for itself again.
func (s *snapshot) onlyHeapGrows() bool {
	memory := &s.states[sample.Memory]
	r := &memory.result
	return s.collector.Squeezed && memory.reading.Judged < memory.reading.Value &&
		(r.Verdict == detect.Growing || r.Verdict == detect.Leak) && !r.Near && !r.Restart &&
		!s.states[sample.Offheap].rising() && !s.states[sample.Goroutines].rising()
}

// finding describes the resource at index i, without its suspects.
func (s *snapshot) finding(i int) Finding {
	st := &s.states[i]
	f := Finding{Resource: st.resource, Unit: st.unit, Verdict: st.verdict, VerdictSince: s.at(st.since)}
	if st.reading.Err != nil {
		f.Reason = st.reading.Err.Error()
		return f
	}
	if st.reading.Limit > 0 {
		f.Limit = new(st.reading.Limit)
	}
	if !st.reading.Known {
		f.Reason = "waiting for the first reading"
		if st.resource == Heap {
			f.Reason = "waiting for the first garbage collection"
		}
		return f
	}
	f.Value = new(st.reading.Value)

	r := &st.result
	f.Reason = r.Reason()
	if st.verdict != Verdict(r.Verdict) {
		f.Reason = "is not growing"
		if i == sample.Memory && r.Verdict != detect.Tight {
			f.Reason = "is held flat by GOMEMLIMIT, so growth shows in the heap"
		}
		return f
	}
	if gc := s.collector; i == sample.Heap && st.rising() && gc.Squeezed {
		// Less room for garbage means more collections, even when a minute's count does not show it.
		f.Reason += "; GOMEMLIMIT holds memory down at a rising GC cost"
		if math.Round(gc.PerMinute) > math.Round(gc.EasyPerMinute) {
			f.Reason += fmt.Sprintf(", now %.0f collections a minute, up from %.0f", gc.PerMinute, gc.EasyPerMinute)
		}
	}
	if st.verdict == Tight && r.SuggestedLimit > 0 {
		f.SuggestedLimit = new(r.SuggestedLimit)
		if memory := s.states[sample.Memory].reading.Limit; i == sample.Heap && !st.budgeted() && memory > 0 {
			// The heap's limit is only derived. What an operator can raise is memory's.
			s.explainTightHeap(&f, r.SuggestedLimit, memory)
		}
	}
	if r.HasRate {
		f.RatePerHour, f.Fitted, f.Onset = new(r.Rate*time.Hour.Seconds()), new(r.Level), s.at(r.Onset)
	}
	if r.HasForecast && st.forecasts() {
		f.LimitAt, f.LimitAtEarliest = s.at(r.LimitAt), s.at(r.Earliest)
		if r.Latest > 0 {
			f.LimitAtLatest = s.at(r.Latest)
		}
	}
	return f
}

// explainTightHeap turns a suggested limit for the live heap into advice on memory and GOMEMLIMIT.
func (s *snapshot) explainTightHeap(f *Finding, suggested, memory float64) {
	// softShare of the memory that the runtime can have leaves room for the kernel's, and for overshoot.
	const mib, softShare = 1 << 20, 0.9
	heap := &s.states[sample.Heap].reading
	f.SuggestedLimit = new(math.Ceil(memory*suggested/cmp.Or(heap.BurstLimit, heap.Limit)/mib) * mib)
	danger := "with its garbage it nearly fills"
	if heap.BurstLimit > 0 {
		danger = "a burst of garbage could take it to"
	}
	f.Reason = fmt.Sprintf("is not leaking, but %s the memory limit of %s; ", danger, Bytes.format(memory))
	soft := math.Floor(softShare * (memory - s.states[sample.Offheap].reading.Value) / mib)
	if set := float64(s.runtime.GOMEMLIMIT); (set == 0 || set > memory) && heap.Value < softShare*soft*mib {
		f.Reason += fmt.Sprintf("GOMEMLIMIT=%.0fMiB or ", soft)
	}
	f.Reason += fmt.Sprintf("a memory limit of %s would leave room", Bytes.format(*f.SuggestedLimit))
}

// next returns a copy to make the following snapshot from. Without gauges it is one allocation.
func (s *snapshot) next() *snapshot {
	block := &struct {
		snapshot
		room [sample.Resources]state
	}{snapshot: *s}
	block.states = append(block.room[:0], s.states...)
	return &block.snapshot
}
