package detect

import (
	"fmt"
	"math"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// judgeStepwise foresees the step at which a slice, buffer or map no longer fits.
func (s *Set) judgeStepwise(now *Snapshot, c model.Stepwise, cycle model.Cycle) {
	heap := &now.States[model.HeapIndex]
	r := &heap.Result
	if c.Steps == 0 || c.Stopped || r.Verdict == model.Learning {
		return
	}
	// An array's step gives no warning, so it is met by its length or by the clock. A map's is seen to begin.
	// An array that fitted may still leave a goal that does not.
	overruns := c.Array && now.Time-c.Last <= longestDip/s.speedup && cycle.Overruns && s.endsWithin(cycle, s.lead(now))
	certain := overruns || (c.FatalNext && (c.Array || s.mapOverflows(now, &c, cycle)))
	verdict := model.Growing
	if stands := s.last.limits.stepwise.Steps > 0 && s.last.States[model.HeapIndex].Verdict == model.Leak; certain || stands {
		verdict = model.Leak
	}
	now.limits.stepwise = c
	if rank(verdict) > rank(r.Verdict) {
		now.limits.stepwiseVerdict = true
		r.Verdict, r.SuggestedLimit = verdict, 0
		r.HasRate, r.Onset, r.Rate, r.Level = true, c.First, c.Rate, heap.Reading.Value
	}
	if !r.HasForecast || c.FatalAt < r.LimitAt {
		r.HasForecast, r.LimitAt, r.Earliest, r.Latest = true, max(now.Time, c.FatalAt), max(now.Time, c.Earliest), 0
	}
	if !certain {
		return
	}
	deadline, margin := now.Time, 0.0
	switch {
	case overruns:
	case c.Measured:
		deadline = max(now.Time, c.Earliest-s.lead(now))
	case c.Array:
		deadline, margin = max(now.Time, c.Earliest-now.Lead.Seconds()), turnShare*(c.FatalAt-c.First)
	}
	due := now.Time >= deadline-margin
	r.foresee(deadline, due)
	r.Stalled = r.Stalled && !due // memory is flat between steps
}

// mapOverflows reports whether a map's step is about to take memory to its limit.
func (s *Set) mapOverflows(now *Snapshot, c *model.Stepwise, cycle model.Cycle) bool {
	if cycle.Peak == 0 {
		return c.Underway // GOMEMLIMIT holds memory flat, and collections come often enough to show the step
	}
	lead := s.lead(now)
	if s.last.States[model.HeapIndex].Result.Restart {
		lead *= 2 // a wobble does not call it off
	}
	return c.Expected && s.endsWithin(cycle, lead) && (cycle.Overruns || s.memory.speed(recentTime) > 0)
}

func (s *Snapshot) explainStepwise(f *model.Finding) {
	c := &s.limits.stepwise
	if c.Steps == 0 {
		return
	}
	span, size, fatal := human.Seconds(c.Last-c.First), human.Bytes(c.Size), human.Bytes(c.FatalSize)
	reason := fmt.Sprintf("something doubled %d times in %s, as a map does, to about %s; at %s it would not fit", c.Steps, span, size, fatal)
	if c.Array {
		reason = fmt.Sprintf("one slice or buffer was reallocated %d times in %s, to %s; the copy to %s may not fit in the memory limit of %s",
			c.Steps, span, size, fatal, human.Bytes(s.States[model.MemoryIndex].Reading.Limit))
	}
	if s.limits.stepwiseVerdict {
		f.Reason, f.Remark, f.ShortRise = "", "", false
	}
	prependRemark(f, reason)
}

// judgeThrashing puts a restart off until the heap has filled GOMEMLIMIT, since that kills nothing.
func (s *Snapshot) judgeThrashing() {
	heap := &s.States[model.HeapIndex]
	reading, r := &heap.Reading, &heap.Result
	if reading.Bound != model.BoundGOMEMLIMIT {
		return
	}
	// A heap that was too large before it grew would be so after a restart.
	tooLarge := r.HasRate && r.Level-r.Rate*(s.Time-r.Onset) >= reading.Limit
	switch {
	case reading.Value < reading.Limit || tooLarge:
		r.spare()
	case r.Restart && r.Rate > 0:
		r.Deadline = max(r.Deadline, s.Time+((1+turnShare)*reading.Limit-reading.Value)/r.Rate)
	}
}

func (s *Snapshot) explainThrashing(f *model.Finding) {
	heap := &s.States[model.HeapIndex].Reading
	if heap.Bound != model.BoundGOMEMLIMIT {
		return
	}
	soft := human.Bytes(s.Collector.GOMEMLIMIT)
	state := "at the limit the live heap fills GOMEMLIMIT, " + soft + ", and the collector thrashes"
	if heap.Value >= heap.Limit {
		state = "the live heap has filled GOMEMLIMIT, " + soft + ", so the collector thrashes"
	}
	switch {
	case f.Verdict == model.Tight:
		// What an operator can set is GOMEMLIMIT, which also covers the runtime's other memory.
		const mib = 1 << 20
		enough := math.Ceil((s.States[model.HeapIndex].Result.SuggestedLimit + s.Collector.GOMEMLIMIT - heap.Limit) / mib)
		remedy := fmt.Sprintf("GOMEMLIMIT=%.0fMiB", enough)
		f.SuggestedLimit = nil
		// Garbage may fill all of GOMEMLIMIT, and that must not bring memory near its limit.
		needed := (enough*mib + s.States[model.OffheapIndex].Reading.Value) / (1 - restartMargin)
		if memory := s.States[model.MemoryIndex].Reading.Limit; memory > 0 && needed > memory {
			f.SuggestedLimit = new(math.Ceil(needed/mib) * mib)
			remedy = fmt.Sprintf("the memory limit of %s must rise too: %s in %s", human.Bytes(memory), remedy, human.Bytes(*f.SuggestedLimit))
		}
		f.Reason = fmt.Sprintf("is not leaking, but %s; %s would leave room", state, remedy)
	case f.Verdict.Rising():
		prependRemark(f, state)
	}
}
