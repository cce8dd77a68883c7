package model

import (
	"math"
	"time"
)

// Status mirrors the public type.
type Status struct {
	Time     time.Time        `json:"time,omitzero"`
	Started  time.Time        `json:"started,omitzero"`
	Findings []Finding        `json:"findings"`
	Restart  *RestartDecision `json:"restart,omitempty"`
	Bundle   string           `json:"bundle,omitempty"`
	Lives    []Life           `json:"lives,omitempty"`
	Notes    []string         `json:"notes,omitempty"`
	Health   Health           `json:"health,omitzero"`
}

// Finding mirrors the public type.
type Finding struct {
	Name            string    `json:"name,omitempty"`
	Resource        Resource  `json:"resource"`
	Unit            Unit      `json:"unit"`
	Verdict         Verdict   `json:"verdict"`
	Reason          string    `json:"reason,omitempty"`
	Remark          string    `json:"remark,omitempty"`
	VerdictSince    time.Time `json:"verdict_since,omitzero"`
	LastSeen        time.Time `json:"last_seen,omitzero"`
	Value           *float64  `json:"value,omitempty"`
	Limit           *float64  `json:"limit,omitempty"`
	LimitKind       LimitKind `json:"limit_kind,omitempty"`
	SuggestedLimit  *float64  `json:"suggested_limit,omitempty"`
	RatePerHour     *float64  `json:"rate_per_hour,omitempty"`
	ShortRise       bool      `json:"short_rise,omitempty"`
	Onset           time.Time `json:"onset,omitzero"`
	Fitted          *float64  `json:"fitted,omitempty"`
	LimitAt         time.Time `json:"limit_at,omitzero"`
	LimitAtEarliest time.Time `json:"limit_at_earliest,omitzero"`
	LimitAtLatest   time.Time `json:"limit_at_latest,omitzero"`
	Suspects        []Suspect `json:"suspects,omitempty"`
	Unexplained     float64   `json:"unexplained,omitempty"`
	SearchNote      string    `json:"search_note,omitempty"`
}

// LimitKind mirrors the public type.
type LimitKind string

// The kinds of limit.
const (
	LimitBudget         LimitKind = "budget"
	LimitFromMemory     LimitKind = "from_memory"
	LimitFromGOMEMLIMIT LimitKind = "from_gomemlimit"
)

// Suspect mirrors the public type.
type Suspect struct {
	What     string  `json:"what"`
	Growth   float64 `json:"growth"`
	Unit     Unit    `json:"unit"`
	Share    float64 `json:"share,omitempty"`
	Function string  `json:"function,omitempty"`
	File     string  `json:"file,omitempty"`
	Line     int     `json:"line,omitempty"`
	Stack    []Frame `json:"stack,omitempty"`
	Holder   *Holder `json:"holder,omitempty"`
	Advice   string  `json:"advice,omitempty"`
	Weak     bool    `json:"weak,omitempty"`
}

// Frame mirrors the public type.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// RestartDecision mirrors the public type.
type RestartDecision struct {
	State       RestartState `json:"state"`
	Resource    Resource     `json:"resource"`
	Reason      string       `json:"reason"`
	Time        time.Time    `json:"time"`
	Deadline    time.Time    `json:"deadline,omitzero"`
	Unpermitted bool         `json:"unpermitted,omitempty"`
}

// RestartState mirrors the public type.
type RestartState string

// The states of a restart.
const (
	RestartPending RestartState = "pending"
	RestartLeaving RestartState = "leaving"
	RestartRefused RestartState = "refused"
	RestartDryRun  RestartState = "dry_run"
)

// Life mirrors the public type.
type Life struct {
	Started       time.Time `json:"started"`
	LastSeen      time.Time `json:"last_seen"`
	Ending        Ending    `json:"ending,omitempty"`
	Reason        string    `json:"reason"`
	LikelyOOMKill bool      `json:"likely_oom_kill,omitempty"`
	Findings      []Finding `json:"findings,omitempty"`
	Suspects      []Suspect `json:"suspects,omitempty"`
	Bundle        string    `json:"bundle,omitempty"`
}

// Series returns the name of the recorded series that a life is of, or "" for a guard's life.
func (l Life) Series() string {
	if len(l.Findings) == 0 {
		return ""
	}
	return l.Findings[0].Name
}

// Ending mirrors the public type.
type Ending string

// The endings.
const (
	EndingStopped Ending = "stopped"
	EndingRestart Ending = "restart"
	EndingAbrupt  Ending = "abrupt"
)

// Health mirrors the public type.
type Health struct {
	Samples        uint64     `json:"samples"`
	Failures       uint64     `json:"failures"`
	DroppedEvents  uint64     `json:"dropped_events"`
	Bundles        uint64     `json:"bundles"`
	RecentRestarts int        `json:"recent_restarts"`
	Blind          []Resource `json:"blind,omitempty"`
}

// Point mirrors the public type.
type Point struct {
	Time time.Time `json:"time"`
	Low  float64   `json:"low"`
	Mean float64   `json:"mean"`
	High float64   `json:"high"`
}

// Finite reports whether JSON can hold the point, and a chart can draw it.
func (p Point) Finite() bool { return Finite(p.Low) && Finite(p.Mean) && Finite(p.High) }

// Finite reports whether v is neither NaN nor infinite.
func Finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// Event mirrors the public type.
type Event struct {
	Kind      EventKind        `json:"kind"`
	Time      time.Time        `json:"time"`
	Message   string           `json:"message"`
	Finding   Finding          `json:"finding,omitzero"`
	Previous  Verdict          `json:"previous,omitempty"`
	SameCause Resource         `json:"same_cause,omitempty"`
	Bundle    string           `json:"bundle,omitempty"`
	Skipped   []string         `json:"skipped,omitempty"`
	Restart   *RestartDecision `json:"restart,omitempty"`
	Err       error            `json:"-"`
}

// EventKind mirrors the public type.
type EventKind string

// The kinds of event.
const (
	EventVerdict        EventKind = "verdict"
	EventSuspects       EventKind = "suspects"
	EventReminder       EventKind = "reminder"
	EventEvidence       EventKind = "evidence"
	EventRestart        EventKind = "restart"
	EventRestartRefused EventKind = "restart_refused"
	EventRestartDryRun  EventKind = "restart_dry_run"
	EventFailure        EventKind = "failure"
)

// Finding returns the finding for a resource, or a zero one.
func (s Status) Finding(r Resource) Finding {
	for _, f := range s.Findings {
		if f.Resource == r {
			return f
		}
	}
	return Finding{}
}

// ShareOfLimit is the part of the limit that is used, or 0 if that is unknown.
func (f Finding) ShareOfLimit() float64 {
	if f.Value == nil || f.Limit == nil || *f.Limit <= 0 {
		return 0
	}
	return *f.Value / *f.Limit
}

// Tally mirrors the public type.
type Tally struct {
	Group          string
	Amount         float64
	Detail, Advice string
}
