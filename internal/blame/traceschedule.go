package blame

import (
	"context"
	"runtime"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
)

func (v *Investigator) canTrace() bool { return !v.config.NoTrace && !v.tracer.unreadable }

// tasks is the size of the process, as far as a trace's cost goes.
func (v *Investigator) tasks() int {
	const threadWeight = 16 // each thread that runs touches a trace buffer
	return runtime.NumGoroutine() + threadWeight*v.round.Runtime.Threads
}

// readTrace reads a running trace, and reports whether it may go on.
func (v *Investigator) readTrace(ctx context.Context) bool {
	if !v.tracer.running() {
		return false
	}
	stopwatch, unread := allowance.Stopwatch(), time.Since(v.tracer.lastRead)
	mayGoOn := v.tracer.read(ctx, v.tasks())
	v.pace.charge(v.clock(), stopwatch()+time.Duration(float64(unread)*tracingDuty))
	return mayGoOn
}

// needsTrace reports whether a main suspect lacks a line that a trace could give,
// and the slowest rate among those that are counts.
func (v *Investigator) needsTrace(lists shortlists) (needed bool, slowest float64) {
	const mainShare = 0.25
	for resource, list := range lists {
		for _, c := range list {
			minor := c.Unit == list[0].Unit && c.Weight() < mainShare*list[0].Weight()
			// Only a leak is urgent enough to trace before it is seen to go on.
			urgent := c.Rising || v.round.Targets[resource].Leak
			if !c.NeedsTrace || minor || !urgent {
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
func (v *Investigator) scheduleTrace(ctx context.Context, lists shortlists, mayGoOn bool) {
	t, allowed := &v.tracer, v.config.Allowance
	needed, rate := v.needsTrace(lists)
	switch lasted := time.Since(t.started); {
	case !t.running():
		if !needed || !v.canTrace() || !v.pace.mayTrace(v.clock(), v.leak) {
			return
		}
		if rest := allowed.Rest(); rest > 0 {
			v.pace.traceDue = v.clock() + rest
		} else if !t.start(ctx, v.tasks()) {
			v.pace.traced(v.clock(), 0, false)
		}
	case !needed:
		t.stop()
		t.attribution.DropEvidence() // the answers are remembered, and a later question starts afresh
		v.pace.traced(v.clock(), lasted, true)
	case mayGoOn && allowed.Overdrawn():
		// It was cut short and did not fail, so the next needs no back-off.
		t.stop()
		t.note = "tracing comes in short spells, because the process is busy; a suspect's line may be missing or unconfirmed"
		v.pace.traceDue = v.clock() + allowed.Rest()
	case !mayGoOn, t.full(v.leak), !v.pace.hasBudget(v.leak), lasted >= v.pace.traceLimit(rate):
		t.stop()
		v.pace.traced(v.clock(), lasted, false)
	}
}

// traceNote says why a trace that is needed is not running.
func (v *Investigator) traceNote() string {
	switch {
	case v.config.NoTrace:
		return "tracing is switched off, so a suspect whose stacks are a library's has no line of yours"
	case v.canTrace() && !v.tracer.running() && !v.pace.hasBudget(v.leak):
		return "tracing is paused, because the search has used up its processor time for now; a suspect's line may be missing or unconfirmed"
	}
	return v.tracer.note
}
