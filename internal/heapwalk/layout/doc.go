// Package layout says where the Go runtime keeps what the walker reads, for each release and architecture.
//
// The values are generated from the DWARF of a tiny program. To add a release, run this in the module's root:
//
//	go run ./internal/heapwalk/layout/gen go1.28.0
//
// It also writes package outside, which has the releases that are too old to build this module.
// It fails if a field is gone or has another width, or if a constant of this package no longer holds. It cannot see
// a change of meaning, so then run the walker's tests with that toolchain.
package layout
