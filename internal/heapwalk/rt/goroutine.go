package rt

import (
	"runtime"
	"unsafe"
)

const (
	maxGoroutines = 1 << 26
	maxStack      = 2 << 30
	runningDepth  = 64 << 10 // how much to read of a stack whose pointer is in a register
)

// Goroutines is the length of the runtime's list of goroutines, which includes dead ones.
func (r *Runtime) Goroutines() uint64 {
	array, ok := r.ObjectAt(Word(r.allGs))
	if !ok {
		return 0
	}
	return min(Word(r.allGs+WordSize), array.Size/WordSize, maxGoroutines)
}

// GoroutineList is the address of the list's array. The runtime replaces it as it grows.
func (r *Runtime) GoroutineList() uint64 { return Word(r.allGs) }

// Goroutine returns the address of the i-th g, or 0.
func (r *Runtime) Goroutine(i uint64) uint64 {
	if g := Word(r.GoroutineList() + i*WordSize); r.isGoroutine(g) {
		return g
	}
	return 0
}

func (r *Runtime) isGoroutine(g uint64) bool {
	o, ok := r.ObjectAt(g)
	return ok && g+gStartPC < o.End() && Word(g+gSelf) == g
}

// IsWaiter reports whether o is a sudog, which points for a moment to whatever its goroutine waits for.
func (r *Runtime) IsWaiter(o Object) bool {
	return o.Size == sudogSize && !o.NoScan && r.isGoroutine(Word(o.Base))
}

// A Stack is a goroutine's stack, and a position in it.
type Stack struct {
	Range
	Running    bool
	sp, bp, pc uint64
}

// A Frame is the part of a stack that one call uses.
type Frame struct {
	Range
	PC uint64
}

// StackOf returns the stack of a goroutine that is alive.
func (r *Runtime) StackOf(g uint64) (Stack, bool) {
	if g == 0 {
		return Stack{}, false
	}
	status := load32(g+gStatus) &^ gScanBit
	s := Stack{Range: rangeAt(g + gStack), sp: Word(g + gSP), bp: Word(g + gBP), pc: Word(g + gPC)}
	if status < gRunnable || status == gDead || status > gLeaked || s.Size() > maxStack || !r.HasArena(s.Start) {
		return Stack{}, false
	}
	if status == gSyscall {
		s.sp, s.bp, s.pc = Word(g+gSyscallSP), Word(g+gSyscallBP), Word(g+gSyscallPC)
	}
	if s.Running = status == gRunning || !s.Has(s.sp); s.Running {
		s.sp, s.bp, s.pc = s.End-min(s.Size(), runningDepth), 0, Word(g+gStartPC)+1
	}
	return s, true
}

// Unused is the number of bytes below the innermost frame.
func (s *Stack) Unused() uint64 { return s.sp - s.Start }

// NextFrames fills buffer with the innermost frames that are not yet read, and returns them, outermost first.
func (r *Runtime) NextFrames(s *Stack, buffer []Frame) []Frame {
	if s.Running {
		return r.guessFrames(s, buffer)
	}
	i := len(buffer)
	for i > 0 && s.sp < s.End {
		i--
		if s.bp < s.sp || s.bp > s.End-2*WordSize {
			buffer[i], s.sp = Frame{Range{s.sp, s.End}, s.pc}, s.End
			break
		}
		// A frame ends with the caller's frame pointer and the return address.
		buffer[i] = Frame{Range{s.sp, s.bp + 2*WordSize}, s.pc}
		s.sp, s.bp, s.pc = s.bp+2*WordSize, Word(s.bp), Word(s.bp+WordSize)
	}
	return buffer[i:]
}

// guessFrames follows the frame pointers of a running goroutine from the outside in.
// The innermost frames that it finds may be of calls that have returned.
func (r *Runtime) guessFrames(s *Stack, buffer []Frame) []Frame {
	if s.sp >= s.End {
		return nil
	}
	frames, end, bp, pc := buffer[:0], s.End, uint64(0), s.pc
	for p := s.End - 2*WordSize; p >= s.sp && p < s.End && len(frames) < len(buffer)-1; p -= WordSize {
		if Word(p) == bp && r.Text.Has(Word(p+WordSize)) {
			pc = Word(p + WordSize)
			frames = append(frames, Frame{Range{p + 2*WordSize, end}, pc})
			end, bp = p+2*WordSize, p
		}
	}
	frames = append(frames, Frame{Range{s.sp, end}, pc})
	s.sp = s.End
	return frames
}

// FuncEntry returns the entry of the function whose code holds pc, or 0.
func (r *Runtime) FuncEntry(pc uint64) uint64 {
	if !r.Text.Has(pc) {
		return 0
	}
	if f := runtime.FuncForPC(uintptr(pc)); f != nil {
		return uint64(f.Entry())
	}
	return 0
}

// FuncName returns the name of the function at pc, which may be an inlined one, or "".
func (r *Runtime) FuncName(pc uint64) string {
	if !r.Text.Has(pc) {
		return ""
	}
	return runtime.FuncForPC(uintptr(pc)).Name()
}

// ReturnAddresses appends a goroutine's to pcs, innermost first, up to its capacity. A
// goroutine that is running, has not begun, or moved on meanwhile gives only its start.
func (r *Runtime) ReturnAddresses(g uint64, pcs []uintptr) []uintptr {
	s, ok := r.StackOf(g)
	if !ok {
		return pcs
	}
	start, all := Word(g+gStartPC), pcs
	// A frame ends with the caller's frame pointer and the return address.
	for sp, bp, pc := s.sp, s.bp, s.pc; !s.Running && pc != start && r.Text.Has(pc) && len(all) < cap(all); {
		if all = append(all, uintptr(pc)); bp < sp || bp > s.End-2*WordSize {
			break
		}
		sp, bp, pc = bp+2*WordSize, Word(bp), Word(bp+WordSize)
	}
	if now, _ := r.StackOf(g); now == s && len(all) > len(pcs) {
		return all
	}
	return append(pcs, uintptr(start+1))
}

// LabelKeys appends the keys of a goroutine's pprof labels, up to the capacity of keys. It takes only
// those that are constants of the program, so a list that is freed meanwhile gives away nothing of the heap.
func (r *Runtime) LabelKeys(g uint64, keys []string) []string {
	if g == 0 {
		return keys
	}
	set := Word(g + gLabels)
	if set == 0 {
		return keys
	}
	const longest = 128
	constants := Range{r.Text.End, r.Globals[0].Start}
	for i := range min(Word(set+WordSize), uint64(cap(keys)-len(keys))) {
		label := Word(set) + i*labelSize
		if text, n := Word(label), Word(label+WordSize); n <= longest && constants.Has(text) && constants.Has(text+n) {
			keys = append(keys, unsafe.String((*byte)(unsafe.Add(nil, text)), n))
		}
	}
	return keys
}
