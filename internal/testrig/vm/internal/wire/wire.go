// Package wire is what the host and the guest's init say to each other: a
// [Spec] in the initial RAM disk, and a [Message] a line on a serial port.
// Both sides are built from the same source at each run.
package wire

import "time"

// SpecFile is the name of the JSON [Spec] at the root of the initial RAM disk.
const SpecFile = "spec.json"

// A Spec is vm.Config with its defaults applied; see there for the fields.
type Spec struct {
	Argv, Env, Sidecar []string

	V1             bool
	Namespace      string
	Container, Pod Limits
	Resizes        []Resize
	Swap           int64
	Sandboxed      bool
	NoFile         uint64
	User           int
	SharePIDs      bool
	Cold           bool

	Lives   int
	Timeout time.Duration
}

// The values of Spec.Namespace.
const (
	Private = "private"
	Host    = "host"
	Bare    = "bare"
)

// The variables that init adds to the program's environment.
const (
	EnvLife    = "VM_LIFE"
	EnvSidecar = "VM_SIDECAR"
)

// Limits are one cgroup's. Zero is no limit.
type Limits struct {
	Memory, MemoryHigh, PIDs int64
	CPU                      time.Duration
}

// A Resize changes the container's memory limit when the program prints On.
type Resize struct {
	On     string
	Memory int64
}

// A Message has exactly one field set.
type Message struct {
	Stdout    []byte `json:",omitempty"`
	Stderr    []byte `json:",omitempty"`
	Exit      *Exit  `json:",omitempty"` // ends a life
	KernelLog string `json:",omitempty"`
	Failure   string `json:",omitempty"` // of init, not of the program
	Done      bool   `json:",omitempty"` // the disk is clean, and nothing follows
}

// An Exit is how a life ended; see vm.Life for the fields.
type Exit struct {
	Code, Signal       int
	TimedOut           bool
	Duration           time.Duration
	OOMKills           int64
	PeakBytes          int64
	PIDsDenied         int64
	MajorFaults        int64
	Periods, Throttled int64
	TerminationMessage string
}
