package leakguard

import "time"

// An Event is something that happened in the guard. Its slices and pointers
// are shared between listeners, and must not be changed.
type Event struct {
	Kind EventKind `json:"kind"`
	Time time.Time `json:"time"`
	// Message says it in a sentence, of under 1 kB. Its wording may change.
	Message string `json:"message"`

	// Finding is the resource concerned. It is zero if there is none.
	Finding Finding `json:"finding,omitzero"`
	// Previous is the verdict before an [EventVerdict].
	Previous Verdict `json:"previous,omitempty"`
	// SameCause is set on a [Leak] whose line was already reported for the
	// resource that it names. Skip such events to be told once for each cause.
	SameCause Resource `json:"same_cause,omitempty"`

	// Bundle is the directory of an [EventEvidence], or of an [EventRestart] if one was written in time.
	Bundle string `json:"bundle,omitempty"`
	// Skipped says what was left out of an [EventEvidence]'s bundle, and why.
	Skipped []string `json:"skipped,omitempty"`
	// Restart is the decision of an [EventRestart], [EventRestartRefused] or [EventRestartDryRun].
	Restart *RestartDecision `json:"restart,omitempty"`
	// Err is the cause of an [EventFailure]. Message includes its text.
	Err error `json:"-"`
}

// An EventKind says what an [Event] is about. Later releases may add kinds.
type EventKind string

// The kinds of event.
const (
	// EventVerdict is a change of verdict. A [Leak] is held back for a
	// short while if that lets it name the line.
	EventVerdict EventKind = "verdict"
	// EventSuspects is a new first suspect for a [Leak] that was already reported.
	EventSuspects EventKind = "suspects"
	// EventEvidence is a bundle that has been written.
	EventEvidence EventKind = "evidence"
	// EventRestart is a restart going ahead. It comes before the drain and Shutdown.
	EventRestart EventKind = "restart"
	// EventRestartRefused is a restart that was called for and will not happen.
	EventRestartRefused EventKind = "restart_refused"
	// EventRestartDryRun is the restart that a dry run would have made.
	EventRestartDryRun EventKind = "restart_dry_run"
	// EventFailure is a failure of the guard's own, or of a callback.
	EventFailure EventKind = "failure"
)
