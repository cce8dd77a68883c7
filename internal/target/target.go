// Package target is all that the engine knows of the process that it guards.
// Package self has the implementation for this process, and package remote for another.
//
// Every part is safe for concurrent use. Tracer and Holders are nil if the target cannot give them.
package target

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/procstat"
)

// A Target is one life of one process.
type Target struct {
	Kernel
	Runtime Runtime
	Binary  Binary
	Ending  Ending

	Heap       HeapProfiler
	Goroutines GoroutineProfiler
	Tracer     Tracer
	// Holders walks the process's memory.
	Holders model.HolderSearch

	// The rest is only for a process that the guard is outside of.

	Fate Fate
	// Outlook is that of the guard's own memory, if the process's limit does not cover it.
	Outlook func() allowance.Outlook
	// ProcessorTime is what the process has used so far.
	ProcessorTime func() time.Duration
	// NotGo is set unless it is known to be a Go program.
	NotGo bool
	// Notes say what cannot be seen of the process.
	Notes []string
}

// A Fate tells a guard that outlives its process of that process's end.
type Fate interface {
	// Ended reports whether it has exited, or become another program. What was read since it last said no may be false.
	Ended() bool
	// Abrupt reports whether it has ended, and is not known to have stopped cleanly.
	Abrupt() bool
}

// Ended reports whether the guard has outlived the process.
func (t *Target) Ended() bool { return t.Fate != nil && t.Fate.Ended() }

type contextKey struct{}

// NewContext returns a context in which leakguard.Start guards t, and not its own process.
func NewContext(ctx context.Context, t Target) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// FromContext returns the target of [NewContext], if there is one.
func FromContext(ctx context.Context) (Target, bool) {
	t, ok := ctx.Value(contextKey{}).(Target)
	return t, ok
}

// Runtime gives the Go runtime's figures.
type Runtime interface {
	// Read allocates nothing. Its error has a [procstat.MissingError] for each figure that is missing, and the others hold.
	Read() (procstat.Runtime, error)
}

// A Binary is the program that the process runs.
type Binary interface {
	// BuildInfo is never nil, and has at least the Go version.
	BuildInfo() *debug.BuildInfo
	// Name is the same for all versions of the program.
	Name() string
	// ID identifies this build, or is empty if nothing does. It may read the file, so call it early and keep the result.
	ID() string
	// StandardLibrary is the directory in which that was compiled, or "" after -trimpath.
	StandardLibrary() string
	// Symbols returns a new table for the program's code addresses.
	Symbols() *Symbols
}

// An Ending ends a process that has been asked to leave, and has not.
type Ending interface {
	Kill()
}
