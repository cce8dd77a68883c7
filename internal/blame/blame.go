// Package blame finds what is behind a growing resource, and which line of the
// user's code made it.
//
// An [Investigator] schedules the censuses of the sources in package source, and
// ranks the candidates that they offer. For a candidate that names none of
// the user's code, it runs an execution trace, which package ancestry reads.
package blame

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// Config configures an [Investigator].
type Config struct {
	Target target.Target
	// Offheap, Censuses and Walks are as in [source.Env].
	Offheap  func() (model.OffheapParts, bool)
	Censuses []model.Census
	Walks    source.Walks
	// Modules are more import-path prefixes that count as the user's own.
	Modules []string
	NoTrace bool
	// Allowance is asked before each census and trace.
	Allowance *allowance.Allowance
	// Speedup divides the built-in times; 0 means 1.
	Speedup float64
}

// Rises are the resources that grow.
type Rises = map[model.Resource]source.Rise

// A Situation is what the guard knows at a step.
type Situation struct {
	// With no Rises, a step takes baselines.
	Rises Rises
	// WorkloadChanged voids the earlier censuses, unless a leak stands.
	WorkloadChanged bool
	// LeavingBy is set once a restart has been decided. Unless the cause is known, the
	// step then takes every census that fits in free memory, and waits for them until that time.
	LeavingBy time.Time
}

// A Report is the outcome of a step. It is never changed once returned.
type Report struct {
	// Found has a key for each target.
	Found model.Explanations
	// Notes say why blame is limited.
	Notes []string
	// Settled reports that waiting is unlikely to name a better line.
	Settled bool
	// Next is when to step again if the rises stay the same. It is short
	// while a trace runs, which goes on between steps.
	Next time.Duration
}
