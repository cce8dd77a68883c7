package model

import (
	"context"
	"errors"
)

// ErrSelfTest is in the error of a walk if no later one can succeed.
var ErrSelfTest = errors.New("the heap walk failed its self-test")

// Holder mirrors the public type.
type Holder struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Entries    float64  `json:"entries,omitempty"`
	Path       []string `json:"path"`
	Informer   bool     `json:"informer,omitempty"`
	SharedWith []string `json:"shared_with,omitempty"`
	AtCause    bool     `json:"at_cause,omitempty"`
}

// A HolderSearch is the heap walker. Only a program that imports heapguard links one.
type HolderSearch interface {
	// NewFinder returns a finder that uses a share of a core, or says why none works here.
	NewFinder(isUser func(pkgPath string) bool, duty float64) (HolderFinder, error)
}

// A HolderFinder compares walks of the heap. It is for one goroutine at a time.
type HolderFinder interface {
	GoroutineReader
	// Cost is what the next walk holds on the Go heap, likely and at worst, and what it is likely to touch outside it.
	Cost() (heapBytes, worstHeapBytes, otherBytes float64)
	// Walk returns what has grown over the latest walks, the most likely leak first. It uses at most duty of
	// a core. Before it touches more memory than its cost, it asks for that, and ends if it is refused.
	Walk(ctx context.Context, duty float64, ask func(bytes float64) error) ([]GrowingHolder, error)
	// Reached is how many bytes of the heap the last walk found.
	Reached() float64
	// Reset forgets the earlier walks.
	Reset()
}

// A GoroutineReader reads the goroutines from the runtime's own tables, with no memory for each and no stop of the world.
type GoroutineReader interface {
	// ReadGoroutines calls visit with each one's return addresses, innermost first, and the
	// keys of its pprof labels. Both slices are used again. Inlined calls have no address.
	ReadGoroutines(ctx context.Context, visit func(returns []uintptr, labelKeys []string)) error
}

// A GrowingHolder is a holder, and what the walks have shown of it.
type GrowingHolder struct {
	Holder
	// Root is set if the runtime keeps it, and no variable or goroutine does.
	Root RuntimeRoot
	// Callback is the finalizer or the cleanup of such a root, and SetAt the calls in which it is set, innermost first, if those were found.
	Callback string
	SetAt    []Frame
	// Referrers are the goroutines with the user's code that refer to it, nearest first, if it may be a queue.
	Referrers []Referrer
	// Queue says that it is a channel, or is named as queues are.
	Queue bool
	// Element is the type of an entry, or "".
	Element string
	// Closure names the user's function whose closures retain most of what it holds, or "".
	Closure string
	// Total is how many of Element it holds now.
	Total float64
	// Growth and Rate are of what it alone retains, in bytes and in bytes a second.
	Growth, Rate float64
	// Size is the bytes that it alone retains.
	Size float64
	// Pins says that it holds small pieces of large arrays.
	Pins bool
	// Stack says that it is the frames of the function Name on goroutines' stacks.
	Stack bool
	// FrameShare is the part of such a holder's bytes that are the frames themselves. The rest is heap that they keep.
	FrameShare float64
	// Paused says that it gained nothing in the last two walks.
	Paused bool
	// Refilling says that it has been seen to empty.
	Refilling bool
	// Slice is set if it is one large slice.
	Slice SliceReader `json:"-"`
	// Sites says where what it retains was allocated, largest first.
	Sites []AllocationSite
}

// A RuntimeRoot is something that the runtime keeps for a program.
type RuntimeRoot uint8

// The roots, and what their entries are.
const (
	Timers           RuntimeRoot = iota + 1 // that have yet to fire
	FinalizerCycles                         // objects that only their own finalizer, or what they point to, refers to
	CleanupCycles                           // objects that only their own cleanup refers to
	RepeatedCleanups                        // the cleanups of live objects, beyond the first of each
	QueuedFinalizers                        // finalizers and cleanups that wait to be run
)

// A Referrer is a goroutine that is not running, and refers to a holder.
type Referrer struct {
	// Stack is innermost first, and the frame at index From is the one that refers to the holder.
	Stack []Frame
	From  int
	// Distance is how many objects lead from that frame to the holder, with the one that has it as a field.
	Distance int
	// Stuck says that it has not run since before the last walk but one.
	Stuck bool
	// Sending says that it waits to send on a channel, perhaps in a select.
	Sending bool
}

// An AllocationSite is a stack of the heap profile, and an estimate of some of the bytes from it.
type AllocationSite struct {
	PCs   []uintptr
	Bytes float64
}
