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

// A function is some code, and the address of its record. The zero function stands for none.
type function struct {
	Range
	record uint64
}

func (r *Runtime) functionAt(pc uint64) function {
	l := &r.Layout.Func
	entry := func(i int) uint64 { return r.Funcs.Entries + uint64(i)*l.EntrySize }
	start := func(i int) uint64 { return r.Text.Start + r.Uint32(entry(i)+l.EntryPC) }
	i := sort.Search(int(r.Funcs.Count), func(i int) bool { return start(i+1) > pc })
	if i == int(r.Funcs.Count) || pc < start(i) {
		return function{}
	}
	return function{Range{start(i), start(i + 1)}, r.Funcs.Records + r.Uint32(entry(i)+l.EntryRecord)}
}

func (r *Runtime) nameStarts(f function, prefix string) bool {
	if f.record == 0 {
		return false
	}
	start := r.Funcs.Names + r.Uint32(f.record+r.Layout.Func.Name)
	return r.hasPrefix(name{start, start + maxName}, prefix)
}

func (r *Runtime) isNamed(f function, name string) bool { return r.nameStarts(f, name+"\x00") }

// pcValue returns what a table of a function says of pc, or -1. A table is pairs of varints: a change
// of the value, in zig-zag form, and how far the new value holds.
func (r *Runtime) pcValue(f function, table, pc uint64) int64 {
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

// pcTable returns the offset of one of a function's numbered tables, or 0.
func (r *Runtime) pcTable(f function, n uint64) uint64 {
	l := &r.Layout.Func
	if n >= r.Uint32(f.record+l.TableCount) {
		return 0
	}
	return r.Uint32(f.record + l.Size + n*offsetSize)
}

// funcData returns the address of one of a function's numbered pieces of data, or 0.
func (r *Runtime) funcData(f function, n uint64) uint64 {
	const absent = 1<<32 - 1
	l := &r.Layout.Func
	if n >= r.Uint8(f.record+l.DataCount) {
		return 0
	}
	offset := r.Uint32(f.record + l.Size + (r.Uint32(f.record+l.TableCount)+n)*offsetSize)
	if offset == absent {
		return 0
	}
	return r.Funcs.Data + offset
}
