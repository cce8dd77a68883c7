// Package evidence keeps what a guard knows on disk, where it outlives the process.
//
// A [Writer] does a running guard's work in its directory, when a [Schedule] or an
// incident calls for it. The rest of the package is what it writes with.
//
// A [Store] is one life's share of a directory. It holds a lock for as long as
// the life lasts, which is how other processes tell that it still runs, and
// keeps a flight [Record] and a few profiles up to date. A [Bundle] is one
// incident, written as one directory.
//
// The process may be killed at any moment, so nothing is written under the name
// by which it is read: it is finished first, and then renamed. The process may
// also be out of memory, so each dump asks the allowance first, or out of
// descriptors, so the record's files stay open and all others go through a reserve.
//
// docs/evidence.md describes the formats.
package evidence
