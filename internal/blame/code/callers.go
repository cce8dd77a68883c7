package code

import (
	"slices"
	"strings"
)

// chainLength is how many of the user's frames tell one use of a line from another.
const chainLength = 3

// Chain returns the user's innermost frames: the site, and its nearest callers.
func (s *Stack) Chain() []Frame { return s.Callers[:min(len(s.Callers), chainLength)] }

// noteCallers learns which functions have several callers. It is bounded by the functions in the binary.
func (m *Map) noteCallers(chain []Frame) {
	for i := 1; i < len(chain); i++ {
		callee, caller := chain[i-1].Function, chain[i].Function
		switch first, seen := m.callers[callee]; {
		case callee == caller:
		case !seen:
			m.callers[strings.Clone(callee)] = strings.Clone(caller)
		case first != caller && first != "":
			m.callers[strings.Clone(callee)] = ""
		}
	}
}

// CallersOfShared returns the functions in a chain that call a helper which was seen with other callers too.
func (m *Map) CallersOfShared(chain []Frame) (callers []string) {
	for i := 1; i < len(chain); i++ {
		callee, caller := chain[i-1].Function, chain[i].Function
		if first, seen := m.callers[callee]; seen && first == "" && callee != caller {
			callers = append(callers, caller)
		}
	}
	return callers
}

// CommonChain returns the frames that two chains begin with alike.
func CommonChain(a, b []Frame) []Frame {
	n := 0
	for n < min(len(a), len(b)) && a[n].Function == b[n].Function {
		n++
	}
	return slices.Clip(a[:n])
}
