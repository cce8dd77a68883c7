package leakguard

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A Status is a snapshot of what the guard knows. In its JSON form a key with
// nothing to say is left out; it is never 0, NaN or Inf in place of "unknown".
// Later releases may add keys, resources and verdicts.
type Status struct {
	// Time is that of the latest sample.
	Time time.Time `json:"time,omitzero"`
	// Started is when the guard started.
	Started time.Time `json:"started,omitzero"`
	// Findings has one entry for each resource: the built-in ones, then the gauges.
	Findings []Finding `json:"findings"`
	// Restart is the latest restart decision, or nil if none stands.
	Restart *RestartDecision `json:"restart,omitempty"`
	// Bundle is the directory of the newest bundle that this guard has written, if any.
	Bundle string `json:"bundle,omitempty"`
	// Lives are the earlier lives found in [Options.Dir], oldest first.
	Lives []Life `json:"lives,omitempty"`
	// Notes say what limits the guard at present, such as a Dir that is full.
	Notes []string `json:"notes,omitempty"`
	// Health describes the guard itself.
	Health Health `json:"health,omitzero"`
}

// Finding returns the finding for a resource, and whether there is one.
func (s Status) Finding(r Resource) (Finding, bool) {
	for _, f := range s.Findings {
		if f.Resource == r {
			return f, true
		}
	}
	return Finding{}, false
}

// A Finding is the guard's conclusion about one resource. Amounts are in its
// Unit. A nil number or a zero time is unknown, or does not apply.
type Finding struct {
	// Name is the series' name in the output of "leakguard analyze". A guard leaves it empty.
	Name     string   `json:"name,omitempty"`
	Resource Resource `json:"resource"`
	Unit     Unit     `json:"unit"`
	Verdict  Verdict  `json:"verdict"`
	// Reason explains the verdict in a sentence. Its wording may change.
	Reason string `json:"reason,omitempty"`
	// Remark is the part of Reason that the trend does not show, such as what
	// GOMEMLIMIT costs or which limit applies. Its wording may change.
	Remark string `json:"remark,omitempty"`
	// VerdictSince is when this verdict began.
	VerdictSince time.Time `json:"verdict_since,omitzero"`
	// LastSeen is the time of the last sample of a series that has ended, in the output of "leakguard analyze".
	LastSeen time.Time `json:"last_seen,omitzero"`

	// Value is the latest reading.
	Value *float64 `json:"value,omitempty"`
	// Limit is the tighter of the budget and the discovered limit.
	Limit *float64 `json:"limit,omitempty"`
	// SuggestedLimit is a limit that would fit, when the verdict is [Tight]. For
	// [Heap] it is a limit of memory, unless a budget for the heap is what is tight.
	SuggestedLimit *float64 `json:"suggested_limit,omitempty"`

	// RatePerHour is the fitted rate of growth.
	RatePerHour *float64 `json:"rate_per_hour,omitempty"`
	// ShortRise is set while the growth has lasted under a minute, so that text gives its rate by the second.
	ShortRise bool `json:"short_rise,omitempty"`
	// Onset is when the growth began.
	Onset time.Time `json:"onset,omitzero"`
	// Fitted is the fitted line's value at the latest sample.
	Fitted *float64 `json:"fitted,omitempty"`
	// LimitAt is when the limit is expected to be reached.
	LimitAt time.Time `json:"limit_at,omitzero"`
	// LimitAtEarliest and LimitAtLatest bound that forecast.
	LimitAtEarliest time.Time `json:"limit_at_earliest,omitzero"`
	LimitAtLatest   time.Time `json:"limit_at_latest,omitzero"`

	// Suspects are the likely causes, most likely first.
	Suspects []Suspect `json:"suspects,omitempty"`
	// Unexplained is the part of the growth, from 0 to 1, that the suspects leave
	// unexplained. It is 0 while that is within the error of the estimates.
	Unexplained float64 `json:"unexplained,omitempty"`
	// SearchNote says why growth is unexplained, or why the first suspect lacks its line. Its wording may change.
	SearchNote string `json:"search_note,omitempty"`
}

// A Suspect is something that grew along with a resource.
type Suspect struct {
	// What names it: "TCP sockets to 127.0.0.1:8443".
	What string `json:"what"`
	// Growth is how much it grew, in Unit, which may differ from the resource's.
	Growth float64 `json:"growth"`
	Unit   Unit    `json:"unit"`
	// Share is the part of the resource's growth that it explains, from 0 to 1. It is 0 if that is unknown.
	Share float64 `json:"share,omitempty"`

	// Function, File and Line are the innermost frame in your own code, or else
	// the innermost outside the standard library. Generated code is passed over. For
	// the heap this is where the memory was made, unless [Holder.AtCause] is set.
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Stack is the call stack, innermost first.
	Stack []Frame `json:"stack,omitempty"`

	// Holder is what keeps the memory, if [Options.Holders] has found that.
	Holder *Holder `json:"holder,omitempty"`

	// Advice is one sentence on what to do, where the pattern is known.
	Advice string `json:"advice,omitempty"`
	// Weak is set when the evidence is too thin to rely on, or it explains under half of the growth.
	Weak bool `json:"weak,omitempty"`
}

// A Holder is a container that keeps a growing part of the heap, the runtime's timers or
// finalizers, or the calls of a function that fill a goroutine's stack. It has names and types, and never a key or a value.
type Holder struct {
	// Name is what to search the code for: the last field or variable on Path that
	// your code declares, or else the container itself, as "package.Type.field".
	Name string `json:"name"`
	// Type is the container's, or "" if that is unknown.
	Type string `json:"type"`
	// Entries is the growth in entries, or 0 if they cannot be counted.
	Entries float64 `json:"entries,omitempty"`
	// Path runs from a root, such as a variable or a function's frame, to the container.
	Path []string `json:"path"`
	// Informer is set for the store of a client-go informer, and for its indexes.
	// Those grow with the cluster, and a restart would only fill them again.
	Informer bool `json:"informer,omitempty"`
	// SharedWith names the other containers that gain the same objects. Their growth is counted with this one's.
	SharedWith []string `json:"shared_with,omitempty"`
	// AtCause is set if the suspect's line is not where the memory was made, but why it stays:
	// where a backlog's consumer is blocked, a finalizer or a cleanup is set, or a call repeats.
	AtCause bool `json:"at_cause,omitempty"`
}

// A Frame is one call in a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// A RestartDecision says whether and why the guard restarts the process.
type RestartDecision struct {
	State RestartState `json:"state"`
	// Resource is the one that calls for a restart.
	Resource Resource `json:"resource"`
	// Reason says why, in a sentence. Its wording may change.
	Reason string `json:"reason"`
	// Time is when this state began.
	Time time.Time `json:"time"`
	// Deadline is the last safe moment to begin shutting down.
	Deadline time.Time `json:"deadline,omitzero"`
	// Unpermitted is set if the restart went ahead at its deadline without
	// the consent of [RestartOptions.Permit].
	Unpermitted bool `json:"unpermitted,omitempty"`
}

// A RestartState is how far a restart has come. Later releases may add states.
type RestartState string

// The states of a restart.
const (
	// RestartPending is the wait for jitter and Permit. If the growth stops or the
	// limit is raised meanwhile, the restart is called off.
	RestartPending RestartState = RestartState(model.RestartPending)
	// RestartLeaving means that readiness is off, and Shutdown is or will soon be called.
	RestartLeaving RestartState = RestartState(model.RestartLeaving)
	// RestartRefused means that the limit is near, but a restart is not allowed or would not help.
	RestartRefused RestartState = RestartState(model.RestartRefused)
	// RestartDryRun means that the guard would have restarted, but for [RestartOptions.DryRun].
	RestartDryRun RestartState = RestartState(model.RestartDryRun)
)

// A Life is an earlier run of the program, as its flight record tells it.
type Life struct {
	Started time.Time `json:"started"`
	// LastSeen is when its record was last written.
	LastSeen time.Time `json:"last_seen"`
	// Ending is empty in the output of "leakguard analyze", which cannot know it.
	Ending Ending `json:"ending,omitempty"`
	// Reason says how it ended, and how near to which limit. Its wording may change.
	Reason string `json:"reason"`
	// LikelyOOMKill is set if it ended abruptly at its memory limit, or if its cgroup
	// has counted an OOM kill since. Only the pod's status can confirm that.
	LikelyOOMKill bool `json:"likely_oom_kill,omitempty"`
	// Findings are its last ones.
	Findings []Finding `json:"findings,omitempty"`
	// Suspects are the likely causes of its end. After an abrupt one they include
	// its heap's largest allocation sites, whose Growth is their whole size.
	Suspects []Suspect `json:"suspects,omitempty"`
	// Bundle is the directory of the evidence that was kept of it, if any.
	Bundle string `json:"bundle,omitempty"`
}

// An Ending is how a [Life] ended. Later releases may add endings.
type Ending string

// The endings.
const (
	// EndingStopped is a call of Stop, or the end of the guard's context.
	EndingStopped Ending = Ending(model.EndingStopped)
	// EndingRestart is a restart by the guard.
	EndingRestart Ending = Ending(model.EndingRestart)
	// EndingAbrupt is anything else: a kill, a crash, or an exit without Stop.
	EndingAbrupt Ending = Ending(model.EndingAbrupt)
)

// Health describes the guard itself. Its counts start with the guard.
type Health struct {
	// Samples counts the samples taken.
	Samples uint64 `json:"samples"`
	// Failures counts the guard's own failures: reads that used to work,
	// writes of evidence, and callbacks that failed, hung or panicked.
	Failures uint64 `json:"failures"`
	// DroppedEvents counts the events and log lines that a stuck listener or logger missed.
	DroppedEvents uint64 `json:"dropped_events"`
	// Bundles counts the evidence bundles written.
	Bundles uint64 `json:"bundles"`
	// RecentRestarts counts the guard's restarts within [RestartOptions.Window],
	// over all the lives recorded in Dir.
	RecentRestarts int `json:"recent_restarts"`
	// Blind lists the resources that could be read once and cannot be now.
	Blind []Resource `json:"blind,omitempty"`
}

// A Point sums up a resource over a stretch of its history.
type Point struct {
	// Time is the middle of the stretch.
	Time time.Time `json:"time"`
	Low  float64   `json:"low"`
	Mean float64   `json:"mean"`
	High float64   `json:"high"`
}
