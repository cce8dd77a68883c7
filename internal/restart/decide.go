// Package restart decides whether a leak calls for a restart, and takes the steps of one.
//
// decide.go is the decision, which is pure. restarter.go reports it, turn.go waits for the permit, and steps.go carries it out.
package restart

import (
	"context"
	"fmt"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// minAge is how long the kubelet wants a container to run before it forgets its back-off.
	minAge = 10 * time.Minute
	// foreignShare is how much of the growth a restart may leave behind and still be worth it.
	foreignShare = 0.5
	// leastForeign of the limit is no more than the kernel's figures wobble.
	leastForeign = 0.01
	// nextStartShare of the limit, reached at start-up, leaves the next start little room.
	nextStartShare = 0.8
	// schedulingWaits is about how many times a restart and a shutdown wait for the processor, one after another.
	schedulingWaits = 10
	// ownSteps are the guard's that take real time however late it is: the evidence, and the delivery of the last events.
	ownSteps = 2
	// comeBack is how long a replica takes from its exit until it is ready again:
	// the kubelet's back-off, its start, the first LIST and a readiness probe.
	comeBack = 2 * time.Minute
)

// Options are the public RestartOptions, with their defaults filled in.
type Options struct {
	Shutdown       func(cause error)
	Permit         func(context.Context) error
	DryRun         bool
	Jitter         time.Duration
	Drain          time.Duration
	ShutdownTime   time.Duration
	ExitAfter      time.Duration
	TerminationLog string
	MaxRestarts    int
	Window         time.Duration
}

// A Policy is the options, and the speedup that divides the built-in times.
type Policy struct {
	Options
	Speedup model.Speedup
}

// Enabled reports whether restarts, or a dry run of them, are switched on.
func (o *Options) Enabled() bool { return o.Shutdown != nil || o.DryRun }

// Lead is the time that leaving takes, in a host whose goroutines wait that long for the processor.
func (o *Options) Lead(delay time.Duration) time.Duration {
	return o.Drain + o.ShutdownTime + ownSteps*leastStep + schedulingWaits*delay
}

// A Situation is all that a decision rests on.
type Situation struct {
	Snapshot *detect.Snapshot
	Suspects model.Explanations
	// RecentRestarts counts those within the window, over all lives.
	RecentRestarts int
	// OwnTasks counts this container's tasks, if the limit on them covers others too.
	OwnTasks func() (n float64, ok bool)
	// Pending is set once a restart waits for its turn.
	Pending bool
}

// A candidate is a resource that is about to reach its limit.
type candidate struct {
	Situation
	index   int
	refusal refusal
}

// A refusal names the rule that forbids a restart, and explains it. It is zero if none does.
type refusal struct{ rule, reason string }

func (n candidate) state() *detect.State { return &n.Snapshot.States[n.index] }

// due reports whether it is time to leave, and not only to ask for the turn.
func (n candidate) due() bool { return n.state().Result.Due() }

func (n candidate) finding() model.Finding { return n.Snapshot.Finding(n.index, n.Suspects) }

// Needed reports whether some resource calls for a decision.
func (p *Policy) Needed(snap *detect.Snapshot) bool {
	for i := range snap.States {
		if p.nearLimit(snap, i) || p.turnIsNear(snap, i, true) {
			return true
		}
	}
	return false
}

// nearLimit reports whether a resource calls for a restart, or would if the process were older.
func (p *Policy) nearLimit(snap *detect.Snapshot, i int) bool {
	st := &snap.States[i]
	return st.HasOwnLimit() && (st.Result.Restart || (st.Result.Near && p.young(snap)))
}

// turnIsNear reports whether a restart that is foreseen must ask for its permit now, to leave
// time for another replica's turn. A wobble of the deadline does not call off one that is pending.
func (p *Policy) turnIsNear(snap *detect.Snapshot, i int, pending bool) bool {
	st, ahead := &snap.States[i], p.Jitter+snap.Lead+p.Speedup.Scale(comeBack)
	if pending {
		ahead *= 2
	}
	return p.Permit != nil && !p.DryRun && st.HasOwnLimit() && st.Result.Foreseen && model.Seconds(st.Result.Deadline-snap.Time) <= ahead
}

func (p *Policy) young(snap *detect.Snapshot) bool { return snap.Age() < p.Speedup.Scale(minAge) }

// decide returns the most urgent candidate that a restart may meet, if there is one, and those that are refused.
func (p *Policy) decide(s Situation) (urgent *candidate, refused []candidate) {
	for i := range s.Snapshot.States {
		near := p.nearLimit(s.Snapshot, i)
		if !near && !p.turnIsNear(s.Snapshot, i, s.Pending) {
			continue
		}
		n := candidate{Situation: s, index: i}
		switch n.refusal = p.refuse(n); {
		case n.refusal == refusal{}:
			if urgent == nil || n.before(*urgent) {
				urgent = &n
			}
		case near:
			refused = append(refused, n)
		}
	}
	return urgent, refused
}

// before reports whether n is more urgent than another candidate.
func (n candidate) before(other candidate) bool {
	if n.due() != other.due() {
		return n.due()
	}
	return n.state().Result.Deadline < other.state().Result.Deadline
}

func (p *Policy) refuse(n candidate) refusal {
	if n.state().Resource.IsGauge() {
		return refusal{"gauge", "it is the application's own gauge, which a restart would not reset"}
	}
	if p.young(n.Snapshot) {
		return refusal{"young", fmt.Sprintf("the process is younger than %s, so a restart would only begin a crash loop", human.Duration(p.Speedup.Scale(minAge)))}
	}
	if r := refuseForeign(n); r != (refusal{}) {
		return r
	}
	if r := refuseRefill(n); r != (refusal{}) {
		return r
	}
	if n.RecentRestarts >= p.MaxRestarts {
		return refusal{"budget", fmt.Sprintf("the budget of %d restarts in %s is spent", p.MaxRestarts, human.Duration(p.Window))}
	}
	return refusal{}
}

// refuseForeign refuses a restart for growth that would outlive it.
func refuseForeign(n candidate) refusal {
	st, snap := n.state(), n.Snapshot
	switch n.index {
	case model.MemoryIndex, model.OffheapIndex, model.HeapIndex:
		before := snap.LastStable
		growth := snap.States[model.MemoryIndex].Reading.Judged - before.Used
		tmpfs, others := snap.Offheap.Tmpfs-before.Offheap.Tmpfs, snap.Offheap.OtherProcesses-before.Offheap.OtherProcesses
		mostlyOwn := tmpfs+others <= max(foreignShare*growth, leastForeign*st.Reading.Limit)
		heapBudget := n.index == model.HeapIndex && st.Budgeted()
		switch {
		case growth <= 0 || mostlyOwn || heapBudget:
		case tmpfs > others:
			return refusal{"tmpfs", human.Bytes(tmpfs) + " of the growth is files in tmpfs, which would outlive a restart"}
		default:
			return refusal{"others", human.Bytes(others) + " of the growth belongs to other processes, which a restart would not free"}
		}
	case model.PIDsIndex:
		if own, ok := n.OwnTasks(); ok && own < foreignShare*st.Reading.Value {
			return refusal{"others", fmt.Sprintf("only %.0f of the %.0f tasks are in this container, so a restart would not free them", own, st.Reading.Value)}
		}
	}
	return refusal{}
}

// decision describes a state of the restart that n calls for.
func (n candidate) decision(state model.RestartState, now time.Time) *model.RestartDecision {
	d := &model.RestartDecision{State: state, Resource: n.state().Resource, Reason: n.refusal.reason, Time: now.Round(0)}
	if state == model.RestartRefused {
		return d
	}
	d.Reason, d.Deadline = describe.Finding(n.finding(), now), n.Snapshot.At(n.state().Result.Deadline)
	memory := &n.Snapshot.States[model.MemoryIndex]
	if peak, limit := memory.Result.StartPeak, memory.Reading.Limit; limit > 0 && peak > nextStartShare*limit {
		d.Reason = fmt.Sprintf("the next start may not fit, as this one peaked at %s of %s; %s", human.Bytes(peak), human.Bytes(limit), d.Reason)
	}
	return d
}
