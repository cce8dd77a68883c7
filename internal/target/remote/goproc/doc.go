// Package goproc finds and reads the Go runtime of another process, with no symbols, sections or DWARF.
//
// The file and the memory may hold anything. So no loop or allocation trusts a bound that it read, and every load
// goes through an rt.Memory, whose failure is a panic that rt.Try recovers.
package goproc
