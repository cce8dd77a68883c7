package code

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A Frame is one call in a stack.
type Frame = model.Frame

// maxFrames bounds a kept stack. It shows the way from a system call up
// through an HTTP client to the caller, and several callers above that.
const maxFrames = 32

// A Stack is a call stack, innermost call first, and the frame in it to blame.
// It is never changed once made.
type Stack struct {
	Frames []Frame
	// Owner says whose code Site is.
	Owner Owner
	// Entry is what the goroutine was started to run: the outermost function, or the one that a group's Go was given.
	Entry string
	// Grouped says that a sync.WaitGroup or an errgroup started it.
	Grouped bool
	// Rest is the innermost frame outside the machinery of waiting. Profiles
	// and traces cut a stack at different depths, but agree on this frame.
	Rest Frame
	// Callers are the user's frames, innermost first.
	Callers []Frame

	site int
}

// Site returns the innermost frame in the user's code, or else the innermost
// outside the standard library that a person wrote. It is the zero Frame if there is no library's either.
func (s *Stack) Site() Frame {
	if s == nil || s.Owner == Standard || s.Owner == Guard {
		return Frame{}
	}
	return s.Frames[s.site]
}

// Inner returns the frames that Site called, or all of them if there is no site.
func (s *Stack) Inner() []Frame {
	if s.Owner == Standard || s.Owner == Guard {
		return s.Frames
	}
	return s.Frames[:s.site]
}

// Calls reports whether the name of some function in the stack contains part.
func (s *Stack) Calls(part string) bool {
	return s != nil && slices.ContainsFunc(s.Frames, func(f Frame) bool { return strings.Contains(f.Function, part) })
}

// Stack judges frames, which it copies.
func (m *Map) Stack(frames []Frame) *Stack {
	s := &Stack{Owner: Standard, Rest: Rest(frames)}
	kept := make([]Frame, 0, len(frames))
	for _, f := range frames {
		if f.Function == "runtime.goexit" || f.Function == "runtime.main" {
			continue
		}
		owner := m.Owner(f)
		// Whichever of the user and the guard is innermost has the stack: a
		// hook's work is the user's, and the work of Start is the guard's.
		if s.Owner < User && (owner > s.Owner || (owner == Library && isWrittenBehind(kept[s.site], f))) {
			s.Owner, s.site = owner, len(kept)
		}
		if owner == User && len(s.Callers) < maxFrames/2 {
			s.Callers = append(s.Callers, f)
		}
		if s.Grouped = startsForGroup(f.Function); !s.Grouped || s.Entry == "" {
			s.Entry = f.Function
		}
		kept = append(kept, f)
	}
	// A site too deep to keep takes the place of calls in the middle.
	const callersKept, calleesKept = 4, 8
	if over := s.site + callersKept - maxFrames; over > 0 && len(kept) > maxFrames {
		kept = slices.Delete(kept, s.site-calleesKept-over, s.site-calleesKept)
		s.site -= over
	}
	s.Frames = slices.Clone(kept[:min(len(kept), maxFrames)])
	m.noteCallers(s.Chain())
	return s
}

// Key identifies the place that frames are blamed on, without making a Stack.
// It takes in the site's nearest callers, since a helper may have several.
func (m *Map) Key(frames []Frame) (key uint64, owner Owner) {
	var space [chainLength]Frame
	chain := space[:0]
	for _, f := range frames {
		switch o := m.Owner(f); {
		case o == Guard && owner < User:
			return 0, Guard
		case (o > owner && o != Guard) || (o == Library && owner == Library && isWrittenBehind(chain[0], f)):
			owner, chain = o, append(chain[:0], f)
		case o == owner && len(chain) < len(space) && Package(f.Function) != "runtime":
			chain = append(chain, f)
		}
	}
	if owner == User {
		m.noteCallers(chain)
	}
	return Hash("", chain...), owner
}

// Rest returns what [Stack.Rest] would be, without making a Stack.
func Rest(frames []Frame) Frame {
	for _, f := range frames {
		if !waits(Package(f.Function)) {
			return f
		}
	}
	return Frame{}
}

// startsForGroup reports whether a function is the one in which a sync.WaitGroup or an errgroup runs another.
func startsForGroup(function string) bool {
	return strings.HasPrefix(function, "sync.(*WaitGroup).Go.") || strings.Contains(function, "errgroup.(*Group).") && Enclosing(function) != function
}

// waits reports whether pkg holds only the means of blocking, not a reason to.
func waits(pkg string) bool {
	switch pkg {
	case "runtime", "sync", "syscall", "time", "golang.org/x/sys/unix":
		return true
	}
	return strings.HasPrefix(pkg, "internal/")
}

// Hash identifies a name and a list of frames.
func Hash(name string, frames ...Frame) uint64 {
	var space [256]byte
	text := append(space[:0], name...)
	for _, f := range frames {
		text = append(append(append(text, 0), f.Function...), 0)
		text = strconv.AppendInt(text, int64(f.Line), 10)
	}
	h := fnv.New64a()
	_, _ = h.Write(text) // a hash never fails
	return h.Sum64()
}
