package rt

import (
	"cmp"
	"math/bits"
	"reflect"
	"slices"
	"sort"
)

// An Index holds what one pass over the binary's code and types can tell about objects that carry no type.
type Index struct {
	r         *Runtime
	shapes    []Shape
	closures  []closure
	variables [2][]uint64 // for each segment, a bit for each word that starts a variable
}

// A Shape is a small named struct type, with its size class and pointers.
type Shape struct {
	mask       uint64
	size, addr uint32
}

type closure struct{ entry, addr uint32 }

// Bounds on what an index keeps. A binary with more loses some names.
const (
	maxShapes   = 1 << 15
	maxClosures = 1 << 15
)

// NewIndex reads the binary's code and type descriptors.
func NewIndex(r *Runtime, pause Pause) *Index {
	x := &Index{r: r}
	for i, s := range r.Globals {
		x.variables[i] = make([]uint64, s.Size()/WordSize/64+1)
	}
	x.readCode(pause)
	x.readData(pause)
	x.readTypes(pause)
	return x
}

func (x *Index) readCode(pause Pause) {
	// The compiler allocates a closure by its type, and stores the address of its code within a few instructions.
	const closureReach = 128
	r := x.r
	var lastType, lastTypePC uint64
	r.References(pause, func(pc, target uint64) {
		switch {
		case r.Types.Has(target):
			lastType, lastTypePC = target, pc
		case r.Text.Has(target):
			if pc-lastTypePC < closureReach && len(x.closures) < maxClosures && r.IsClosure(r.TypeAt(lastType)) {
				x.closures = append(doubled(x.closures), closure{uint32(target - r.Text.Start), uint32(lastType - r.Types.Start)})
			}
			lastTypePC = 0
		default:
			x.noteVariable(target)
		}
	})
	slices.SortFunc(x.closures, func(a, b closure) int { return cmp.Compare(a.entry, b.entry) })
}

// doubled makes room in a full slice. Growing by a quarter, as append does, would allocate five times the final size.
func doubled[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return append(make([]T, 0, max(2*len(s), 64)), s...)
}

// readData notes the values that the linker laid out for initializers such as &T{}, to which only data refers.
func (x *Index) readData(pause Pause) {
	x.r.Globals[0].Pointers(pause, func(addr uint64) { x.noteVariable(Word(addr)) })
}

// Pointers calls visit with the address of each pointer in the segment.
func (s Segment) Pointers(pause Pause, visit func(addr uint64)) {
	for block := s.Start; block < s.End; block += 8 * WordSize {
		if (block-s.Start)%osPage == 0 {
			pause()
		}
		for mask := s.PointerBits(block); mask != 0; mask &= mask - 1 {
			if addr := block + uint64(bits.TrailingZeros8(mask))*WordSize; addr < s.End {
				visit(addr)
			}
		}
	}
}

func (x *Index) noteVariable(addr uint64) {
	for i, s := range x.r.Globals {
		if word := (addr - s.Start) / WordSize; s.Has(addr) && addr%WordSize == 0 {
			x.variables[i][word/64] |= 1 << (word % 64)
		}
	}
}

func (x *Index) readTypes(pause Pause) {
	const uncommonSize = 16
	r := x.r
	for addr := r.Types.Start &^ (WordSize - 1); addr+structUncommon+uncommonSize < r.Types.End; addr += WordSize {
		if addr%osPage == 0 {
			pause()
		}
		// The fields of a named struct follow its descriptor.
		if Word(addr+structFields) != addr+structUncommon+uncommonSize {
			continue
		}
		t := r.TypeAt(addr)
		if t.Kind() != reflect.Struct || !t.Named() || t.Size() > MaxSmall || len(x.shapes) == maxShapes {
			continue
		}
		if mask := r.TypeMask(t); mask != 0 && !r.typeName(t).contains("go.shape.") {
			x.shapes = append(doubled(x.shapes), Shape{mask, uint32(ClassSize(t.Size())), uint32(addr - r.Types.Start)})
		}
	}
	slices.SortFunc(x.shapes, compareShapes)
}

func (n name) contains(text string) bool {
	for ; n.Start < n.End; n.Start++ {
		if n.hasPrefix(text) {
			return true
		}
	}
	return false
}

func compareShapes(a, b Shape) int {
	return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.mask, b.mask))
}

// Shapes returns the named struct types whose objects have this size and these pointers.
func (x *Index) Shapes(size, mask uint64) []Shape {
	want := Shape{mask: mask, size: uint32(size)}
	first, _ := slices.BinarySearchFunc(x.shapes, want, compareShapes)
	rest := x.shapes[first:]
	return rest[:sort.Search(len(rest), func(i int) bool { return compareShapes(rest[i], want) > 0 })]
}

// TypeOf returns a shape's type.
func (x *Index) TypeOf(s Shape) Type { return Type(x.r.Types.Start + uint64(s.addr)) }

// IsClosure reports whether t is the struct that holds a closure's code and captured variables.
func (r *Runtime) IsClosure(t Type) bool { return r.NameHasPrefix(t, "struct { F uintptr;") }

// Closure returns the type of the closures whose code starts at entry, or 0.
func (x *Index) Closure(entry uint64) Type {
	i, ok := slices.BinarySearchFunc(x.closures, uint32(entry-x.r.Text.Start),
		func(c closure, entry uint32) int { return cmp.Compare(c.entry, entry) })
	if !ok {
		return 0
	}
	return Type(x.r.Types.Start + uint64(x.closures[i].addr))
}

// Variable returns the extent of the package variable at addr: from one address that the program names to the next.
func (x *Index) Variable(addr uint64) Range {
	for i, s := range x.r.Globals {
		if s.Has(addr) {
			word := (addr - s.Start) / WordSize
			first, next := lastSet(x.variables[i], word), nextSet(x.variables[i], word+1)
			return Range{s.Start + first*WordSize, min(s.Start+next*WordSize, s.End)}
		}
	}
	return Range{}
}

// lastSet returns the last set bit at or before i, or 0.
func lastSet(set []uint64, i uint64) uint64 {
	at, word := i/64, set[i/64]&(2<<(i%64)-1)
	for word == 0 && at > 0 {
		at--
		word = set[at]
	}
	return at*64 + uint64(max(bits.Len64(word), 1)-1)
}

// nextSet returns the first set bit at or after i, or a bit past the end.
func nextSet(set []uint64, i uint64) uint64 {
	for ; i/64 < uint64(len(set)); i = i/64*64 + 64 {
		if word := set[i/64] >> (i % 64); word != 0 {
			return i + uint64(bits.TrailingZeros64(word))
		}
	}
	return i
}

// Referrer returns the start of an initialized variable that points to addr, or 0.
func (x *Index) Referrer(addr uint64, pause Pause) (variable uint64) {
	x.r.Globals[0].Pointers(pause, func(slot uint64) {
		if variable == 0 && Word(slot) == addr {
			variable = x.Variable(slot).Start
		}
	})
	return variable
}
