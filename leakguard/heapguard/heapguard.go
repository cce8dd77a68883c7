// Package heapguard finds what holds a growing heap: the field or variable that
// keeps the memory, where a profile shows only the line that allocated it.
//
//	guard, err := leakguard.Start(ctx, leakguard.Options{Holders: heapguard.New()})
//
// While the heap grows, the guard then walks it now and then, as the collector
// does but only reading, and compares the walks. A walk stops no world, forces no
// collection, and uses a tenth of a core. It reports types and field names, and
// never a key or a value.
//
// The walk reads the runtime's private structures. On a Go version or a platform
// that it was not tested on, or if its self-test fails, it is off, and
// [leakguard.Status.Notes] says so. LEAKGUARD_HOLDERS=false switches it off too.
// A program that imports neither this package nor leaktest links none of it.
package heapguard

import (
	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/leakguard"
)

// New returns the search for [leakguard.Options.Holders]. Several guards may share it.
func New() leakguard.HolderSearch { return heapwalk.Search{} }
