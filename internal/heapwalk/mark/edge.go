package mark

import (
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// An Edge says how a node is reached from its parent: a step, a subject of 32 bits and a position of 28.
// It means the same in every walk of a process.
type Edge uint64

// A Step is a kind of edge.
type Step uint8

// The position of a field is its offset. In other steps it tells apart the pointers of a parent that has no type.
const (
	StepNone     Step = iota
	StepVariable      // a package variable; the subject is its address
	StepFrame         // the stack frames of a function; the subject is its entry
	StepField         // a pointer in a value; the subject is the value's type
	StepValue         // a value whose type was in an interface or a header, or was guessed; the subject is that type
	StepClosure       // a closure; the subject is its code
	StepShape         // an object of unknown type; the subject is a hash of its size and pointers
	StepFound         // a container that was known by its shape; the subject is what it holds
	StepRoot          // something that the runtime keeps for the program; the position is its model.RuntimeRoot, and the subject the code to call

	// These are only keys of the table.
	keyType
	keyPackage
	keyPC
	keyGuess
)

const positionBits = 28

func newEdge(step Step, subject, position uint64) Edge {
	return Edge(uint64(step)<<60 | subject&(1<<32-1)<<positionBits | position&(1<<positionBits-1))
}

// addressEdge makes an edge whose subject is an address in the binary, or 0.
func (w *Walker) addressEdge(step Step, addr, position uint64) Edge {
	if addr != 0 {
		addr -= w.rt.Text.Start - 1
	}
	return newEdge(step, addr, position)
}

// Step is the edge's kind.
func (e Edge) Step() Step { return Step(e >> 60) }

// Address is the subject of an edge, where that is an address in the binary.
func (e Edge) Address(r *rt.Runtime) uint64 {
	if subject := uint64(uint32(e >> positionBits)); subject != 0 {
		return subject + r.Text.Start - 1
	}
	return 0
}

// Offset is the offset of a StepField's pointer in its type.
func (e Edge) Offset() uint64 { return uint64(e) & (1<<positionBits - 1) &^ (rt.WordSize - 1) }

// Root is that of a StepRoot, and 0 for any other edge.
func (e Edge) Root() model.RuntimeRoot {
	if e.Step() != StepRoot {
		return 0
	}
	return model.RuntimeRoot(e)
}

// repeats reports whether two edges are the same step of a recursive structure.
func (e Edge) repeats(other Edge) bool {
	return e == other || (e.Step() != StepField && e>>positionBits == other>>positionBits)
}
