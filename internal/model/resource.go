// Package model has the types that the guard's parts exchange. It imports none of them.
//
// Package leakguard declares public structs of the same shape, and documents their fields.
package model

import "strings"

// A Resource is something that is watched.
type Resource string

// The built-in resources.
const (
	Memory     Resource = "memory"
	Heap       Resource = "heap"
	Offheap    Resource = "offheap"
	FDs        Resource = "fds"
	Goroutines Resource = "goroutines"
	Threads    Resource = "threads"
	PIDs       Resource = "pids"
)

// The positions of the built-in resources in samples, snapshots and findings. Gauges follow them.
const (
	MemoryIndex = iota
	HeapIndex
	OffheapIndex
	FDsIndex
	GoroutinesIndex
	ThreadsIndex
	PIDsIndex
	BuiltinCount
)

// Builtin lists the built-in resources by position.
func Builtin() [BuiltinCount]Resource {
	return [...]Resource{Memory, Heap, Offheap, FDs, Goroutines, Threads, PIDs}
}

// GaugePrefix begins the resource of an application's gauge.
const GaugePrefix = "app:"

// IsGauge reports whether r is one of the application's own numbers.
func (r Resource) IsGauge() bool { return strings.HasPrefix(string(r), GaugePrefix) }

// Unit is that of a built-in resource.
func (r Resource) Unit() Unit {
	if r == Memory || r == Heap || r == Offheap {
		return Bytes
	}
	return Count
}

// A Unit says what an amount is measured in.
type Unit string

// The units.
const (
	Count Unit = "count"
	Bytes Unit = "bytes"
)

// A Verdict is the conclusion about one resource.
type Verdict string

// The verdicts.
const (
	Learning    Verdict = "learning"
	Stable      Verdict = "stable"
	Growing     Verdict = "growing"
	Leak        Verdict = "leak"
	Tight       Verdict = "tight"
	Spike       Verdict = "spike"
	Unavailable Verdict = "unavailable"
)

// Rising reports whether the verdict says that the resource grows, and so has a cause to look for.
func (v Verdict) Rising() bool { return v == Growing || v == Leak || v == Spike }
