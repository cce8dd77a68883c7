// Package allowance decides how much memory and processor time the guard's
// optional work may use now. Every census, profile, trace and reading of old
// records asks it first.
//
// Room is measured to where the host is heading, since a Go process is always
// about to use more than it does.
package allowance

import (
	"sync"
	"sync/atomic"
	"time"
)

// Conditions are what the guard knows of the host, besides its memory.
type Conditions struct {
	// Rising is set while some resource grows, and Leak while one is called a leak or calls for a restart.
	Rising, Leak bool
	// Starved is set while the host has to wait for the processor.
	Starved bool
	// FewTasks is set while so few tasks are left that a new thread could be fatal.
	FewTasks bool
}

// An Allowance is shared by all of one guard's work. It is safe for concurrent
// use. A nil Allowance grants everything.
type Allowance struct {
	// HostTime, if set before any use, is the processor time of a host that is another process.
	HostTime func() time.Duration

	outlook func() Outlook

	// conditions is not under mu, so that Update never waits for a reading of memory.
	conditions atomic.Pointer[Conditions]

	mu        sync.Mutex
	memory    memoryBudget
	processor processorBudget
}

// New returns an allowance that calls outlook at each request, one call at a time.
func New(outlook func() Outlook) *Allowance {
	a := &Allowance{outlook: outlook}
	a.conditions.Store(new(Conditions))
	return a
}

// Update replaces the conditions.
func (a *Allowance) Update(c Conditions) {
	if c != *a.conditions.Load() {
		a.conditions.Store(new(c))
	}
}

// MayStartThreads reports whether work may make the runtime start a few threads.
func (a *Allowance) MayStartThreads() bool {
	return a == nil || !a.conditions.Load().FewTasks
}
