package model

import (
	"context"
	"errors"
)

// ErrSelfTest is in the error of a walk if no later one can succeed.
var ErrSelfTest = errors.New("the heap walk failed its self-test")

// Holder mirrors the public type.
type Holder struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Entries  float64  `json:"entries,omitempty"`
	Path     []string `json:"path"`
	Informer bool     `json:"informer,omitempty"`
}

// A HolderSearch is the heap walker. Only a program that imports heapguard links one.
type HolderSearch interface {
	// NewFinder returns a finder that uses a share of a core, or says why none works here.
	NewFinder(isUser func(pkgPath string) bool, duty float64) (HolderFinder, error)
}

// A HolderFinder compares walks of the heap. It is for one goroutine at a time.
type HolderFinder interface {
	// Cost is what the next walk allocates on the Go heap, likely and at worst, and outside it.
	Cost() (heapBytes, worstHeapBytes, otherBytes float64)
	// Economize lowers the cost, if the heap has few enough types.
	Economize()
	// Walk returns what has grown over the latest walks, the most likely leak first.
	Walk(context.Context) ([]GrowingHolder, error)
	// Reset forgets the earlier walks.
	Reset()
}

// A GrowingHolder is a holder, and what the walks have shown of it.
type GrowingHolder struct {
	Holder
	// Element is the type of an entry, or "".
	Element string
	// Closure is the user's function whose closures retain most of what it holds, or "".
	Closure string
	// Total is how many of Element it holds now.
	Total float64
	// Growth and Rate are of what it alone retains, in bytes and in bytes a second.
	Growth, Rate float64
	// Pins says that it holds small pieces of large arrays.
	Pins bool
	// Stack says that it is the frames of the function Name on goroutines' stacks.
	Stack bool
	// Paused says that it gained nothing in the last two walks.
	Paused bool
	// Refilling says that it has been seen to empty.
	Refilling bool
	// Sites says where what it retains was allocated, largest first.
	Sites []AllocationSite
}

// An AllocationSite is a stack of the heap profile, and an estimate of some of the bytes from it.
type AllocationSite struct {
	PCs   []uintptr
	Bytes float64
}
