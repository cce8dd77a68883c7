package leakguard

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// An Event is something that happened in the guard. Each listener gets its own copy.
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
	// resource that it names, on an [EventSuspects] that only confirms a known cause,
	// on a [Tight] or [Spike] that repeats a warning, and on every [EventReminder].
	// Such events get no bundle. Skip them to be told once for each cause.
	SameCause Resource `json:"same_cause,omitempty"`

	// Bundle is the directory of an [EventEvidence], or of an [EventRestart] if one was written in time.
	Bundle string `json:"bundle,omitempty"`
	// Skipped says what was left out of an [EventEvidence]'s bundle, and why.
	Skipped []string `json:"skipped,omitempty"`
	// Restart is the decision of an [EventRestart], [EventRestartRefused] or [EventRestartDryRun].
	// An [EventReminder] has it if it is of a refusal.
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
	EventVerdict EventKind = EventKind(model.EventVerdict)
	// EventSuspects is a new first suspect for a [Leak] that was already reported.
	EventSuspects EventKind = EventKind(model.EventSuspects)
	// EventReminder repeats a [Leak], a [Tight] or a refused restart that still stands,
	// every 30 minutes. It has the finding as it is now.
	EventReminder EventKind = EventKind(model.EventReminder)
	// EventEvidence is a bundle that has been written.
	EventEvidence EventKind = EventKind(model.EventEvidence)
	// EventRestart is a restart going ahead. It comes before the drain and Shutdown.
	EventRestart EventKind = EventKind(model.EventRestart)
	// EventRestartRefused is a restart that was called for and will not happen.
	// It comes once for each resource and reason.
	EventRestartRefused EventKind = EventKind(model.EventRestartRefused)
	// EventRestartDryRun is the restart that a dry run would have made.
	EventRestartDryRun EventKind = EventKind(model.EventRestartDryRun)
	// EventFailure is a failure of the guard's own, or of a callback. Each kind is
	// reported once, until it has worked again and an hour has passed.
	EventFailure EventKind = EventKind(model.EventFailure)
)
