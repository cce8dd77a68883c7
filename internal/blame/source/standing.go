package source

import (
	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// These describe a group in the words of a suspect, for a caller that has no history of it.

// GoroutineSuspect describes the goroutines that have a stack.
func GoroutineSuspect(stack *code.Stack) model.Suspect {
	c := Candidate{goroutines: []goroutineGroup{{grownGroup: grownGroup[*code.Stack]{group: stack}}}}
	c.setSite(stack)
	c.What, c.Advice, c.Unit = new(goroutineSource).what(c.goroutines), goroutineAdvice(&c, nil), model.Count
	return c.Suspect
}

// HolderSuspect describes a holder of a program's heap, with the line that allocated most of what it holds.
func HolderSuspect(binary target.Binary, owners *code.Map, h model.GrowingHolder) model.Suspect {
	s := holderSource{env: Env{Code: owners, Target: target.Target{Binary: binary}}}
	return s.candidate(h, 0).Suspect
}

// AllocationSuspect describes the heap that was allocated at a stack.
func AllocationSuspect(stack *code.Stack) model.Suspect {
	var c Candidate
	c.setSite(stack)
	c.What, c.Advice, c.Unit = heapWhat(stack), heapAdvice(stack), model.Bytes
	return c.Suspect
}
