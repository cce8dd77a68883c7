package blame

import (
	"context"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

func (v *Investigator) canTrace() bool {
	return !v.config.NoTrace && v.tracer.Tracer != nil && !v.tracer.unreadable
}

// tasks is the size of the process, as far as a trace's cost goes.
func (v *Investigator) tasks() int {
	const threadWeight = 16                  // each thread that runs touches a trace buffer
	now, _ := v.config.Target.Runtime.Read() // the sampler reports a figure that is missing
	return now.Goroutines + threadWeight*now.Threads
}

// needsTrace reports whether a main suspect lacks a line that a trace could give,
// and the slowest rate among those that are counts.
func (v *Investigator) needsTrace(rankings rankings) (needed bool, slowest float64) {
	const mainShare = 0.25
	for resource, ranking := range rankings {
		list := ranking.Candidates
		for _, c := range list {
			muchSmaller := c.Unit == list[0].Unit && c.Weight() < mainShare*list[0].Weight()
			// Only a leak is urgent enough to trace before it is seen to go on.
			urgent := c.Rising || v.round.Rises[resource].Leak
			if !c.NeedsTrace || muchSmaller || !urgent {
				continue
			}
			needed = true
			if rate := c.LeakRate(); c.Unit == model.Count && (slowest == 0 || rate < slowest) {
				slowest = rate
			}
		}
	}
	return needed, slowest
}

// scheduleTrace starts a trace when one is needed, and stops it when it has answered or reached a limit.
func (v *Investigator) scheduleTrace(ctx context.Context, rankings rankings, mayGoOn bool) {
	t := &v.tracer
	needed, rate := v.needsTrace(rankings)
	switch lasted := time.Since(t.started); {
	case !t.running():
		if !needed || !v.canTrace() || v.clock() < v.pace.traceDue {
			return
		}
		if t.account.Rest() > 0 {
			v.postponeTrace()
		} else if !t.start(ctx, v.tasks()) {
			v.pace.traced(v.clock(), 0, false)
		}
	case !needed:
		t.stop()
		t.attribution.DropEvidence() // the answers are remembered, and a later question starts afresh
		v.pace.traced(v.clock(), lasted, true)
	case mayGoOn && t.account.Overdrawn():
		// It was cut short and did not fail, so the next needs no back-off.
		t.stop()
		v.postponeTrace()
	case !mayGoOn, t.full(v.leak), lasted >= v.pace.traceLimit(rate):
		t.stop()
		v.pace.traced(v.clock(), lasted, false)
	}
}

func (v *Investigator) postponeTrace() {
	rest := v.tracer.account.Rest()
	v.pace.traceDue, v.tracer.note = v.clock()+recheckAfter(rest), v.waitNote("the execution trace that shows the line", rest)
}

// traceNote says what limits a trace that is needed.
func (v *Investigator) traceNote() string {
	if v.tracer.Tracer == nil {
		return "a process cannot be traced from outside, so descriptors, and goroutines whose stacks are a library's, have no line of the program's own"
	}
	if v.config.NoTrace {
		return "tracing is switched off, so a suspect whose stacks are a library's has no line of yours"
	}
	return v.tracer.note
}
