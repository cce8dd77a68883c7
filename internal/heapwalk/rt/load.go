package rt

import (
	"runtime"
	"strings"
	"unsafe"
)

// WordSize is the size of a pointer on the supported platform.
const WordSize = 8

// Word loads the eight bytes at addr.
//
//go:norace
//go:nocheckptr
func Word(addr uint64) uint64 { return corrupt(*(*uint64)(unsafe.Add(nil, addr))) }

//go:norace
//go:nocheckptr
func load32(addr uint64) uint64 {
	return uint64(uint32(corrupt(uint64(*(*uint32)(unsafe.Add(nil, addr))))))
}

//go:norace
//go:nocheckptr
func load16(addr uint64) uint64 {
	return uint64(uint16(corrupt(uint64(*(*uint16)(unsafe.Add(nil, addr))))))
}

//go:norace
//go:nocheckptr
func load8(addr uint64) uint64 {
	return uint64(uint8(corrupt(uint64(*(*uint8)(unsafe.Add(nil, addr))))))
}

// AddressOf returns p as a number, which does not keep its object alive.
func AddressOf[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// Try runs f and reports whether it ended without a memory fault. Any other panic goes on.
func Try(f func()) (ok bool) {
	defer func() {
		if r := recover(); r != nil && !isFault(r) {
			panic(r)
		}
	}()
	f()
	return true
}

func isFault(r any) bool {
	err, ok := r.(runtime.Error)
	return ok && strings.Contains(err.Error(), "invalid memory address")
}

// A Range is the addresses from Start up to, and not including, End.
type Range struct{ Start, End uint64 }

func rangeAt(addr uint64) Range { return Range{Word(addr), Word(addr + WordSize)} }

// Has reports whether addr is in the range.
func (r Range) Has(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Size is the range's length in bytes.
func (r Range) Size() uint64 { return r.End - r.Start }
