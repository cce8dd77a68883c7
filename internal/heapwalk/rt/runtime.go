package rt

import "github.com/leakguard/go-leakguard/internal/heapwalk/layout"

// The heap's geometry, for short.
const (
	WordSize   = layout.WordSize
	PageShift  = layout.PageShift
	PageSize   = layout.PageSize
	ArenaShift = layout.ArenaShift
	MaxSmall   = layout.MaxSmall
)

// osPage is the smallest unit in which memory is mapped.
const osPage = 4096

// A Process is what a Runtime reads.
type Process struct {
	Memory
	Layout     layout.Layout
	Functions  Functions
	Executable string // the path of its binary, for the names of package variables
}

// Functions is a binary's table of functions. It is asked only about addresses in the binary's code.
type Functions interface {
	// Entry is the start of the function whose code holds pc, or 0.
	Entry(pc uint64) uint64
	// Name is that of the function at pc, which may be an inlined one, or "".
	Name(pc uint64) string
	// Calls are those that the instruction at pc is in: the inlined ones, innermost first, and then the function's own.
	Calls(pc uint64) []Call
}

// A Call is a line of a function.
type Call struct {
	Function, File string
	Line           int
}

// Tables says where a process keeps what the walk starts from.
type Tables struct {
	Text, Types  Range
	Globals      [2]Segment // data and bss
	Arenas       uint64     // mheap.arenas[0]
	ArenaList    uint64     // the address of the slice mheap.heapArenas
	AllGs, AllPs uint64     // the addresses of the slices allgs and allp
	Funcs        FuncTable
	BitmapStart  uint64 // where a page's pointer bitmap starts, for objects of 16 bytes or more
}

// A Runtime reads the runtime of one process. It does not change once it is made.
type Runtime struct {
	Process
	Tables
	self bool // the reader's own goroutines are among the process's
}

// A Pause is called often during long work, so that the caller can pace it. It may panic to end the work.
type Pause func()

// A Range is the addresses from Start up to, and not including, End.
type Range struct{ Start, End uint64 }

// Has reports whether addr is in the range.
func (r Range) Has(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Size is the range's length in bytes.
func (r Range) Size() uint64 { return r.End - r.Start }

func (r *Runtime) isARM64() bool { return r.Layout.Arch == "arm64" }

// rangeIn reads two fields of the struct at addr.
func (r *Runtime) rangeIn(addr, start, end uint64) Range {
	return Range{r.Word(addr + start), r.Word(addr + end)}
}

// inImage reports whether addr is in the binary, from its code to its last package variable.
func (r *Runtime) inImage(addr uint64) bool { return r.Text.Start <= addr && addr < r.Globals[1].End }

// FuncEntry returns the entry of the function whose code holds pc, or 0.
func (r *Runtime) FuncEntry(pc uint64) uint64 {
	if !r.Text.Has(pc) {
		return 0
	}
	return r.Functions.Entry(pc)
}

// FuncName returns the name of the function at pc, which may be an inlined one, or "".
func (r *Runtime) FuncName(pc uint64) string {
	if !r.Text.Has(pc) {
		return ""
	}
	return r.Functions.Name(pc)
}

// Calls returns the calls that the instruction at pc is in, innermost first.
func (r *Runtime) Calls(pc uint64) []Call {
	if !r.Text.Has(pc) {
		return nil
	}
	return r.Functions.Calls(pc)
}
