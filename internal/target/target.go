// Package target is all that the engine knows of the process that it guards.
// Package self has the implementation for this process.
//
// Every part is safe for concurrent use. A part that is nil is one that the target cannot give.
package target

import (
	"runtime/debug"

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
