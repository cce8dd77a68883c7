package rt

const (
	maxStack     = 2 << 30
	runningDepth = 64 << 10 // how much to read of a stack whose pointer is in a register

	// A frame pointer points to a frame record: the caller's frame pointer, and then the return address.
	// On amd64 that is the end of a frame. On arm64 the return address is a frame's first word.
	recordSize = 2 * WordSize
)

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
	l, is := &r.Layout.G, &r.Layout.Status
	status := r.Uint32(g+l.Status) &^ is.ScanBit
	s := Stack{Range: r.rangeIn(g, l.StackLo, l.StackHi), sp: r.Word(g + l.SP), bp: r.Word(g + l.BP), pc: r.Word(g + l.PC)}
	if status < is.Runnable || status == is.Dead || status > is.Leaked || s.Size() > maxStack || !r.HasArena(s.Start) {
		return Stack{}, false
	}
	if status == is.Syscall {
		s.sp, s.bp, s.pc = r.Word(g+l.SyscallSP), r.Word(g+l.SyscallBP), r.Word(g+l.SyscallPC)
		if l.SyscallBP == 0 { // Go 1.22 does not save it
			s.bp = r.framePointer(s.sp, s.pc)
		}
	}
	if s.Running = status == is.Running || !s.Has(s.sp); s.Running {
		s.sp, s.bp, s.pc = s.End-min(s.Size(), runningDepth), 0, r.Word(g+l.StartPC)+1
	}
	return s, true
}

// framePointer is that of the frame which starts at sp, and has made a call that returns to pc.
func (r *Runtime) framePointer(sp, pc uint64) uint64 {
	if f := r.FunctionAt(pc - 1); f.Record != 0 && !r.isARM64() {
		sp += uint64(r.PCValue(f, r.Uint32(f.Record+r.Layout.Func.SPTable), pc-1))
	}
	return sp - WordSize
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
		buffer[i] = r.unwind(s)
	}
	return buffer[i:]
}

// unwind returns the frame that s is at, and moves s to its caller. If there is none, the frame is the rest of the stack.
func (r *Runtime) unwind(s *Stack) Frame {
	f, record := Frame{Range{s.sp, s.End}, s.pc}, s.bp
	s.bp, s.pc = 0, 0
	switch arm64 := r.isARM64(); {
	case record > s.End-recordSize:
	case arm64 && record+WordSize >= s.sp:
		s.bp, s.pc = r.Word(record), r.Word(record+WordSize)
		if callerStart := s.bp + WordSize; callerStart > f.Start && callerStart < f.End {
			f.End = callerStart
		}
	case !arm64 && record >= s.sp:
		f.End, s.bp, s.pc = record+recordSize, r.Word(record), r.Word(record+WordSize)
	}
	s.sp = f.End
	return f
}

// guessFrames follows the frame pointers of a running goroutine from the outside in.
// The innermost frames that it finds may be of calls that have returned.
func (r *Runtime) guessFrames(s *Stack, buffer []Frame) []Frame {
	if s.sp >= s.End {
		return nil
	}
	frames, end, bp, pc := buffer[:0], s.End, uint64(0), s.pc
	for p := s.End - recordSize; p >= s.sp && p < s.End && len(frames) < len(buffer)-1; p -= WordSize {
		if r.Word(p) != bp || !r.Text.Has(r.Word(p+WordSize)) {
			continue
		}
		// The record is a callee's, and its return address names the frame before it.
		returnsTo, start := r.Word(p+WordSize), p+recordSize
		if r.isARM64() {
			if bp == 0 { // the first record comes after locals, where a zero and a function would look like one
				if r.FuncName(returnsTo) == "runtime.goexit" {
					bp = p
				}
				continue
			}
			start = bp + WordSize
		}
		frames = append(frames, Frame{Range{start, end}, returnsTo})
		end, bp, pc = start, p, returnsTo
	}
	frames = append(frames, Frame{Range{s.sp, end}, pc})
	s.sp = s.End
	return frames
}

// ReturnAddresses appends a goroutine's to pcs, innermost first, up to its capacity. A
// goroutine that is running, has not begun, or moved on meanwhile gives only its start.
func (r *Runtime) ReturnAddresses(g uint64, pcs []uintptr) []uintptr {
	s, ok := r.StackOf(g)
	if !ok {
		return pcs
	}
	start, all := r.Word(g+r.Layout.G.StartPC), pcs
	for at := s; !s.Running && at.pc != start && r.Text.Has(at.pc) && len(all) < cap(all); {
		all = append(all, uintptr(r.unwind(&at).PC))
	}
	if now, _ := r.StackOf(g); now == s && len(all) > len(pcs) {
		return all
	}
	return append(pcs, uintptr(start+1))
}
