// Package blame finds what is behind a growing resource, and which line of the
// user's code made it.
//
// It works in three steps. Censuses count goroutines, descriptors, heap and
// children by group, and a ledger ranks the groups that grew throughout. For a
// group that names none of the user's code, an execution trace shows who left
// its members behind. Then the groups that lead to one line are told as one
// story, with advice if the pattern is known.
package blame

import (
	"context"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/procstat"
)

// Config configures an [Investigator].
type Config struct {
	// Process is nil where there is no /proc.
	Process *procstat.Process
	// Offheap, if set, returns the parts of the memory outside the Go runtime.
	Offheap func() (OffheapParts, bool)
	// Modules are more import-path prefixes that count as the user's own.
	Modules []string
	NoTrace bool
	// Allowance is asked before each census and trace.
	Allowance *allowance.Allowance
	// Speedup divides the built-in times; 0 means 1.
	Speedup  float64
	Censuses []Census
}

// OffheapParts is what the memory outside the Go runtime is made of, in bytes.
type OffheapParts struct {
	Kernel, Tmpfs, OtherProcesses, Mappings float64
}

// A Census is one of the user's own.
type Census struct {
	Name string
	// Resources are those that it may explain: heap and memory if empty.
	Resources []string
	// Take must neither panic nor block for long.
	Take func(context.Context) ([]Tally, error)
}

// SeriesCensus is the name of promguard's census, whose items are metric series.
const SeriesCensus = "metric series"

// A Tally is one group of a census.
type Tally struct {
	Group          string
	Amount         float64
	Detail, Advice string
}

// A Situation is what the guard knows at a step.
type Situation struct {
	// Targets are the resources that grow. With none, a step takes baselines.
	Targets []Target
	// Rebase says that the workload changed, so earlier censuses are void,
	// unless a leak stands.
	Rebase bool
}

// A Target is a resource that grows.
type Target struct {
	// Resource is memory, heap, offheap, fds, goroutines, threads, pids or app:NAME.
	Resource string
	// Leak is set for a leak, and not for a resource that is only growing.
	Leak bool
	// Rate is per real second.
	Value, Rate float64
}

// The names of the resources.
const (
	memory     = "memory"
	heap       = "heap"
	offheap    = "offheap"
	fds        = "fds"
	goroutines = "goroutines"
	threads    = "threads"
	pids       = "pids"
)

func isGauge(resource string) bool { return strings.HasPrefix(resource, "app:") }

// A Report is the outcome of a step. It is never changed once returned.
type Report struct {
	// Suspects has a key for each target, and the most likely first.
	Suspects map[string][]Suspect
	// Notes say why blame is limited.
	Notes []string
	// Settled reports that waiting is unlikely to name a better line.
	Settled bool
	// Next is when to step again if the targets stay the same. It is short
	// while a trace runs, which goes on between steps.
	Next time.Duration
}

// A Suspect is something that grew. Suspects of different resources with the
// same Function, File and Line are one story.
type Suspect struct {
	What string
	// Growth is in bytes if Bytes is set, and else a count.
	Growth float64
	Bytes  bool
	// Share is its part of the growth, from 0 to 1.
	Share          float64
	Function, File string
	Line           int
	Stack          []Frame
	Advice         string
	// Weak is set when the evidence is too thin to rely on.
	Weak bool
}

// A Frame is one call in a stack.
type Frame = code.Frame
