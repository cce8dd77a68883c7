package rt

import "sort"

// A FuncTable says where the parts of the binary's pclntab are. Stripping leaves them, since the runtime needs them.
type FuncTable struct {
	Entries, Count uint64 // sorted by address, with one more for the end of the last function
	Records        uint64
	Names          uint64
	PCValues       uint64
	Data           uint64
}

// A Function is some code, and the address of its record. The zero Function stands for none.
type Function struct {
	Range
	Record uint64
}

// Function returns the i-th in the order of their code.
func (r *Runtime) Function(i uint64) Function {
	l := &r.Layout.Func
	return Function{Range{r.functionStart(i), r.functionStart(i + 1)}, r.Funcs.Records + r.Uint32(r.Funcs.Entries+i*l.EntrySize+l.EntryRecord)}
}

func (r *Runtime) functionStart(i uint64) uint64 {
	return r.Text.Start + r.Uint32(r.Funcs.Entries+i*r.Layout.Func.EntrySize+r.Layout.Func.EntryPC)
}

// FunctionAt returns the function whose code holds pc.
func (r *Runtime) FunctionAt(pc uint64) Function {
	i := uint64(sort.Search(int(r.Funcs.Count), func(i int) bool { return r.functionStart(uint64(i)+1) > pc }))
	if i == r.Funcs.Count || pc < r.functionStart(i) {
		return Function{}
	}
	return r.Function(i)
}

func (r *Runtime) nameStarts(f Function, prefix string) bool {
	if f.Record == 0 {
		return false
	}
	start := r.Funcs.Names + r.Uint32(f.Record+r.Layout.Func.Name)
	return r.hasPrefix(name{start, start + maxName}, prefix)
}

func (r *Runtime) isNamed(f Function, name string) bool { return r.nameStarts(f, name+"\x00") }

// PCValue returns what a table of a function says of pc, or -1. A table is pairs of varints: a change
// of the value, in zig-zag form, and how far the new value holds.
func (r *Runtime) PCValue(f Function, table, pc uint64) int64 {
	cursor := r.Funcs.PCValues + table
	next := func() (v uint64) {
		for shift, more := 0, true; more && shift < 35; shift += 7 {
			b := r.Uint8(cursor)
			cursor, v, more = cursor+1, v|b&0x7f<<shift, b >= 0x80
		}
		return v
	}
	value, at, quantum := int64(-1), f.Start, uint64(1)
	if r.isARM64() {
		quantum = 4 // bytes, of an instruction
	}
	for pairs := uint64(0); table != 0 && pairs < min(f.Size(), 1<<20); pairs++ {
		change := next()
		if change == 0 && pairs > 0 {
			break
		}
		value += int64(change>>1) ^ -int64(change&1)
		if at += next() * quantum; pc < at {
			return value
		}
	}
	return -1
}

// offsetSize is the width of the offsets that follow a function's record.
const offsetSize = 4

// PCTable returns the offset of one of a function's numbered tables, or 0.
func (r *Runtime) PCTable(f Function, n uint64) uint64 {
	l := &r.Layout.Func
	if n >= r.Uint32(f.Record+l.TableCount) {
		return 0
	}
	return r.Uint32(f.Record + l.Size + n*offsetSize)
}

// FuncData returns the address of one of a function's numbered pieces of data, or 0.
func (r *Runtime) FuncData(f Function, n uint64) uint64 {
	const absent = 1<<32 - 1
	l := &r.Layout.Func
	if n >= r.Uint8(f.Record+l.DataCount) {
		return 0
	}
	offset := r.Uint32(f.Record + l.Size + (r.Uint32(f.Record+l.TableCount)+n)*offsetSize)
	if offset == absent {
		return 0
	}
	return r.Funcs.Data + offset
}
