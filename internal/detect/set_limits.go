package detect

import (
	"fmt"
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// The rules in this file rest on evidence that one series does not hold. Each amends a detector's result.

const (
	// lasting is how long such evidence must have held. A start-up or a relist is over sooner.
	lasting = 10 * minute
	// turnShare is the share of a leak's life that is left for replicas to take turns in.
	turnShare = 0.03
)

// limitFacts are what those rules leave in a snapshot, for the findings.
type limitFacts struct {
	// container is set if it decides the heap's forecast, and containerVerdict if its verdict too.
	container        model.Container
	containerVerdict bool
	// inotify is the instances, if they decide the verdict on descriptors.
	inotify model.Reading
	// stuck is set if descriptors are a leak for being full and never turning over.
	stuck bool
}

// judgeContainer foresees the step at which a slice, buffer or map no longer fits.
func (s *Set) judgeContainer(now *Snapshot, c model.Container) {
	heap := &now.States[model.HeapIndex]
	r := &heap.Result
	if (c.Last-c.First)*s.speedup < lasting || r.Verdict == model.Learning {
		return
	}
	verdict := model.Growing
	if stands := s.last.limits.container.Steps > 0 && s.last.States[model.HeapIndex].Verdict == model.Leak; c.FatalNext || stands {
		verdict = model.Leak
	}
	now.limits.container = c
	if rank(verdict) > rank(r.Verdict) {
		now.limits.containerVerdict = true
		r.Verdict, r.SuggestedLimit = verdict, 0
		r.HasRate, r.Onset, r.Rate, r.Level = true, c.First, c.Rate, heap.Reading.Value
	}
	if !r.HasForecast || c.FatalAt < r.LimitAt {
		r.HasForecast, r.LimitAt, r.Earliest, r.Latest = true, max(now.Time, c.FatalAt), max(now.Time, c.Earliest), 0
	}
	if !c.FatalNext {
		return
	}
	// An array's step gives no warning, so it must be met by the clock. A map's is seen to begin.
	deadline := c.Earliest - now.Lead.Seconds()
	due := now.Time >= deadline-turnShare*(c.FatalAt-c.First)
	if !c.Array {
		deadline, due = now.Time, c.Underway && now.Time >= (c.Last+c.Earliest)/2
	}
	if due && (!r.Restart || deadline < r.Deadline) {
		r.Near, r.Restart, r.Doomed, r.Deadline = true, true, true, max(now.Time, deadline)
	}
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
		r.Near, r.Restart, r.Deadline = false, false, 0
	case r.Restart && r.Rate > 0:
		r.Deadline = max(r.Deadline, s.Time+((1+turnShare)*reading.Limit-reading.Value)/r.Rate)
	}
}

// judgeInotify reports descriptors by their inotify instances, if those are in more trouble.
func (s *Set) judgeInotify(now *Snapshot, instances model.Reading) {
	fds := &now.States[model.FDsIndex]
	if !instances.Known || !fds.Reading.Known {
		return
	}
	if s.inotify == nil {
		s.inotify = newPerCgroupDetector(s.countConfig)
	}
	if now.Relearns != s.last.Relearns {
		s.inotify.relearn(now.Time)
	}
	if instances.Fresh {
		s.inotify.observe(now.Time, &instances, instances.Limit, now.Lead.Seconds())
	}
	r, own := s.inotify.current.Result(), &fds.Result
	others := fds.Reading.Value - instances.Value
	sooner := r.HasForecast && (!own.HasForecast || r.LimitAt < own.LimitAt)
	worse := rank(r.Verdict) > rank(own.Verdict) || (r.Verdict == own.Verdict && sooner) || r.Restart || instances.FullFor > 0
	if !worse || own.Restart || others+instances.Limit >= fds.Reading.Limit {
		return
	}
	if r.HasRate {
		r.Level += others
	}
	fds.Result, now.limits.inotify = r, instances
	fds.Reading.Limit, fds.Reading.Bound, fds.Reading.FullFor = others+instances.Limit, model.BoundInotify, instances.FullFor
}

// judgeFullTable calls descriptors a leak if they have long been full and the same. They can rise no further to show it.
func (s *Set) judgeFullTable(now *Snapshot) {
	fds := &now.States[model.FDsIndex]
	if fds.Reading.FullFor*s.speedup < lasting {
		return
	}
	now.limits.stuck = true
	fds.Result = Result{Verdict: model.Leak, StartPeak: fds.Result.StartPeak, Near: true, Restart: true, Doomed: true, Deadline: now.Time}
}

// rank orders verdicts by how much trouble they tell of.
func rank(v model.Verdict) int {
	return 1 + slices.Index([]model.Verdict{model.Tight, model.Growing, model.Spike, model.Leak}, v)
}

// explainLimit adds to the finding at index i what these rules found, and what a limit is that is not the usual one.
func (s *Snapshot) explainLimit(i int, f *model.Finding) {
	if f.Value == nil {
		return
	}
	switch i {
	case model.FDsIndex:
		s.explainDescriptors(f)
	case model.HeapIndex:
		s.explainContainer(f)
		s.explainThrashing(f)
	}
	memory := &s.States[model.MemoryIndex].Reading
	ofMemory := i == model.MemoryIndex || (i == model.HeapIndex && s.States[i].Reading.Bound == model.BoundUsual && !s.States[i].Budgeted())
	if ofMemory && memory.Bound == model.BoundMemoryHigh && rank(f.Verdict) > 0 {
		f.Reason += fmt.Sprintf("; above memory.high, %s, the kernel throttles the process", human.Bytes(memory.Limit))
	}
}

func (s *Snapshot) explainDescriptors(f *model.Finding) {
	reading, instances := &s.States[model.FDsIndex].Reading, &s.limits.inotify
	switch {
	case s.limits.stuck && instances.Known:
		f.Reason = "has had no inotify instance left for " + human.Seconds(reading.FullFor)
	case s.limits.stuck:
		f.Reason = fmt.Sprintf("the table has been full for %s, and its descriptors do not turn over", human.Seconds(reading.FullFor))
	case instances.Known && f.Verdict == model.Tight:
		f.Reason, f.SuggestedLimit = "is near a limit that a higher RLIMIT_NOFILE would not raise", nil
	case instances.Known:
		f.Reason = "inotify instances: " + f.Reason
	}
	if instances.Known {
		f.Reason += fmt.Sprintf("; it holds %.0f of the %.0f that fs.inotify.max_user_instances allows a user", instances.Value, instances.Limit)
	}
}

func (s *Snapshot) explainContainer(f *model.Finding) {
	c := &s.limits.container
	if c.Steps == 0 {
		return
	}
	span, size, fatal := human.Seconds(c.Last-c.First), human.Bytes(c.Size), human.Bytes(c.FatalSize)
	reason := fmt.Sprintf("something doubled %d times in %s, as a map does, to about %s; at %s it would not fit", c.Steps, span, size, fatal)
	if c.Array {
		reason = fmt.Sprintf("one slice or buffer was reallocated %d times in %s, to %s; the copy to %s may not fit in the memory limit of %s",
			c.Steps, span, size, fatal, human.Bytes(s.States[model.MemoryIndex].Reading.Limit))
	}
	if !s.limits.containerVerdict {
		reason = f.Reason + "; " + reason
	}
	f.Reason = reason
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
		f.Reason, f.SuggestedLimit = fmt.Sprintf("is not leaking, but %s; GOMEMLIMIT=%.0fMiB would leave room", state, enough), nil
	case f.Verdict.Rising():
		f.Reason += "; " + state
	}
}
