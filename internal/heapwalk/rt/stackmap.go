package rt

import "math/bits"

// A StackMap says which words of a function's frame and arguments hold live pointers at one call.
// The zero StackMap says nothing.
type StackMap struct {
	locals, args bitmap
	// objects is the list of the variables whose address is taken. No bitmap says whether those are live.
	objects   uint64
	frameSize uint32
	// interrupts is set for the functions that a signal makes a goroutine call, wherever it is.
	interrupts bool
}

type bitmap struct{ addr, words uint64 }

const (
	maxStackObjects = 1 << 10
	// arm64StackTop is the room above a goroutine's outermost frame, which has no caller to say where it ends.
	arm64StackTop = 48
)

// StackMapAt returns the map for a return address.
func (r *Runtime) StackMapAt(pc uint64) StackMap {
	f, l := r.FunctionAt(pc-1), &r.Layout.Func
	if f.Record == 0 {
		return StackMap{}
	}
	if r.isNamed(f, "runtime.asyncPreempt") || r.isNamed(f, "runtime.sigpanic") {
		return StackMap{interrupts: true}
	}
	index := uint64(max(0, r.PCValue(f, r.PCTable(f, l.MapIndexTable), pc-1)))
	locals, hasLocals := r.bitmapAt(r.FuncData(f, l.LocalsData), index)
	args, hasArgs := r.bitmapAt(r.FuncData(f, l.ArgsData), index)
	size := r.PCValue(f, r.Uint32(f.Record+l.SPTable), pc-1)
	if size <= 0 || !hasLocals || locals.words*WordSize >= uint64(size) || (!hasArgs && r.Uint32(f.Record+l.ArgBytes) != 0) {
		return StackMap{}
	}
	if !r.isARM64() {
		size += WordSize // the return address
	}
	return StackMap{locals: locals, args: args, objects: r.FuncData(f, l.ObjectsData), frameSize: uint32(size)}
}

func (r *Runtime) bitmapAt(maps, index uint64) (bitmap, bool) {
	l := &r.Layout.Func
	if maps == 0 {
		return bitmap{}, false
	}
	words := r.Uint32(maps + l.MapBits)
	return bitmap{maps + l.Maps + index*((words+7)/8), words}, words == 0 || index < r.Uint32(maps+l.MapCount)
}

// A MappedFrame is a frame with the map of its return address.
type MappedFrame struct {
	Frame
	Map *StackMap
}

// fits reports whether a frame has the size that its map is for. It has not if it was stopped in its
// prologue, or has no frame pointer, or if the goroutine moved on while its stack was read.
func (r *Runtime) fits(s *Stack, f MappedFrame) bool {
	if f.Map == nil || f.Map.frameSize == 0 {
		return false
	}
	size := uint64(f.Map.frameSize)
	return f.Size() == size || (r.isARM64() && f.End == s.End && f.Size() == size+arm64StackTop)
}

// FramePointers calls visit with each word of a frame that may hold a live pointer, and says whether a map has it.
// The callee, which is zero for the innermost frame, has its arguments in this one.
func (r *Runtime) FramePointers(s *Stack, f, callee MappedFrame, visit func(at uint64, mapped bool)) {
	if !r.fits(s, f) || (callee.Map != nil && callee.Map.interrupts) {
		eachWord(f.Range, false, visit)
		return
	}
	args, localsEnd := f.Start, f.Start+uint64(f.Map.frameSize)-recordSize
	if r.isARM64() {
		args, localsEnd = args+WordSize, localsEnd+WordSize
	}
	locals := localsEnd - f.Map.locals.words*WordSize
	if r.fits(s, callee) && args+callee.Map.args.words*WordSize <= locals {
		r.eachBit(callee.Map.args, args, visit)
		r.eachStackObject(callee.Map.objects, args, Range{args, locals}, visit)
	} else {
		eachWord(Range{args, locals}, false, visit)
	}
	r.eachBit(f.Map.locals, locals, visit)
	r.eachStackObject(f.Map.objects, localsEnd, Range{args, localsEnd}, visit)
}

func eachWord(words Range, mapped bool, visit func(at uint64, mapped bool)) {
	for at := words.Start &^ (WordSize - 1); at < words.End; at += WordSize {
		visit(at, mapped)
	}
}

func (r *Runtime) eachBit(b bitmap, start uint64, visit func(at uint64, mapped bool)) {
	for i := uint64(0); i < b.words; i += 8 {
		for set := r.Uint8(b.addr + i/8); set != 0; set &= set - 1 {
			visit(start+(i+uint64(bits.TrailingZeros64(set)))*WordSize, true)
		}
	}
}

// eachStackObject takes the objects that lie within a range. The offset of a local is negative, and counts from the
// end of the locals. That of an argument counts from the first argument.
func (r *Runtime) eachStackObject(list, base uint64, within Range, visit func(at uint64, mapped bool)) {
	if list == 0 {
		return
	}
	l := &r.Layout.Func
	for i := range min(r.Word(list), maxStackObjects) {
		record := list + WordSize + i*l.ObjectSize
		if start := base + uint64(int32(r.Uint32(record+l.ObjectOffset))); within.Has(start) {
			eachWord(Range{start, min(start+r.Uint32(record+l.ObjectPtrBytes), within.End)}, true, visit)
		}
	}
}
