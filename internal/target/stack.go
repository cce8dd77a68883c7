package target

import (
	"sync"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A Stack is a call stack. Its frames are looked up when they are wanted, since a profile has many and few are.
type Stack struct {
	locations []uintptr
	symbols   *Symbols
}

// Symbols turns a profile's locations into frames, and remembers them. It is meant to last for one census.
type Symbols struct {
	lookup func(location uintptr) model.Frame

	mu    sync.Mutex
	known map[uintptr]model.Frame
}

// NewSymbols returns a table that calls lookup once for each location. A frame with no function is left out of its stack.
func NewSymbols(lookup func(location uintptr) model.Frame) *Symbols {
	return &Symbols{lookup: lookup, known: map[uintptr]model.Frame{}}
}

// Stack keeps locations, which have one for each call, inlined or not, innermost first.
func (s *Symbols) Stack(locations []uintptr) Stack { return Stack{locations, s} }

// Depth is the number of calls.
func (s Stack) Depth() int { return len(s.locations) }

// Frames returns the calls, innermost first, in the space of buffer.
func (s Stack) Frames(buffer []model.Frame) []model.Frame {
	buffer = buffer[:0]
	if s.symbols == nil {
		return buffer
	}
	s.symbols.mu.Lock()
	defer s.symbols.mu.Unlock()
	for _, location := range s.locations {
		f, ok := s.symbols.known[location]
		if !ok {
			f = s.symbols.lookup(location)
			s.symbols.known[location] = f
		}
		if f.Function != "" {
			buffer = append(buffer, f)
		}
	}
	return buffer
}
