//go:build linux

package mark

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A fake is the memory of a made-up process, laid out as the runtime of one layout would have it.
type fake struct {
	l                                 layout.Layout
	tables                            rt.Tables
	pages                             map[uint64][]byte
	unreadable                        map[uint64]bool // by page
	expiries                          int
	functions                         []string
	types                             map[reflect.Type]uint64
	spans                             map[uint64]uint64 // by the heap's page
	open                              map[spanClass]*rt.Range
	code, rodata, data, heap, offHeap uint64 // where the next of each goes
}

type spanClass struct {
	size   uint64
	noScan bool
}

const (
	fakePage  = 4096
	funcSize  = 64
	textStart = 0x400000
	heapStart = 0xc000000000
	offHeap   = 0x7f0000000000
	word      = rt.WordSize
)

// The binary's code, types and data each fill a part of its image, and a variable's address is taken after the functions.
var (
	image  = rt.Range{Start: textStart, End: textStart + 0x20000}
	mapped = []rt.Range{image, {Start: heapStart, End: heapStart + 1<<rt.ArenaShift}, {Start: offHeap, End: offHeap + 1<<30}}
)

func newFake(l layout.Layout) *fake {
	f := &fake{
		l: l, pages: map[uint64][]byte{}, unreadable: map[uint64]bool{}, types: map[reflect.Type]uint64{},
		spans: map[uint64]uint64{}, open: map[spanClass]*rt.Range{},
		code: textStart + 0x800, rodata: textStart + 0x1008, data: textStart + 0x10000, heap: heapStart, offHeap: offHeap,
	}
	bss := textStart + uint64(0x11000)
	f.tables = rt.Tables{
		Text: rt.Range{Start: textStart, End: textStart + 0x1000}, Types: rt.Range{Start: textStart + 0x1000, End: textStart + 0x4000},
		Globals: [2]rt.Segment{
			{Range: rt.Range{Start: f.data, End: bss}, Mask: take(&f.offHeap, 64)},
			{Range: rt.Range{Start: bss, End: bss + 64}, Mask: take(&f.offHeap, 64)},
		},
		Arenas: take(&f.offHeap, layout.Arenas*word), AllGs: bss, AllPs: bss + 3*word, ArenaList: take(&f.offHeap, 3*word),
		BitmapStart: rt.PageSize - layout.BitmapSize - l.Heap.InlineMarks,
	}
	f.set(f.arenaSlot(), take(&f.offHeap, pagesPerArena*word+l.Heap.ArenaSpans))
	return f
}

func take(next *uint64, size uint64) uint64 {
	addr := *next
	*next += (size + word - 1) &^ (word - 1)
	return addr
}

func (f *fake) arenaSlot() uint64 {
	return f.tables.Arenas + (heapStart-f.l.Heap.ArenaBase)>>rt.ArenaShift*word
}

// Window implements rt.Source. It adds the next page if the load runs into it.
func (f *fake) Window(addr, size uint64) (start uint64, data []byte) {
	if data = f.page(addr); data != nil && addr%fakePage+size > fakePage {
		data = slices.Concat(data, f.page(addr+size))
	}
	return addr &^ (fakePage - 1), data
}

func (f *fake) Expire() { f.expiries++ }

func (f *fake) page(addr uint64) []byte {
	n := addr / fakePage
	if f.unreadable[n] || !slices.ContainsFunc(mapped, func(r rt.Range) bool { return r.Has(addr) }) {
		return nil
	}
	if f.pages[n] == nil {
		f.pages[n] = make([]byte, fakePage)
	}
	return f.pages[n]
}

func (f *fake) write(addr uint64, data ...byte) {
	for len(data) > 0 {
		n := copy(f.page(addr)[addr%fakePage:], data)
		addr, data = addr+uint64(n), data[n:]
	}
}

func (f *fake) setSized(addr, size, value uint64) {
	f.write(addr, binary.LittleEndian.AppendUint64(nil, value)[:size]...)
}

// set writes words from addr on, and returns addr.
func (f *fake) set(addr uint64, words ...uint64) uint64 {
	for i, w := range words {
		f.setSized(addr+uint64(i)*word, word, w)
	}
	return addr
}

func (f *fake) get(addr uint64) uint64 { return rt.NewMemory(f).Word(addr) }

func (f *fake) setBit(bitmap, i uint64) { f.page(bitmap + i/8)[(bitmap+i/8)%fakePage] |= 1 << (i % 8) }

// function returns the entry of a function.
func (f *fake) function(name string) uint64 {
	if !slices.Contains(f.functions, name) {
		f.functions = append(f.functions, name)
	}
	return textStart + uint64(slices.Index(f.functions, name))*funcSize
}

// Calls, Entry and Name implement rt.Functions.
func (f *fake) Calls(pc uint64) []rt.Call { return []rt.Call{{Function: f.Name(pc)}} }

func (f *fake) Entry(pc uint64) uint64 { return pc &^ (funcSize - 1) }

func (f *fake) Name(pc uint64) string {
	if i := (pc - textStart) / funcSize; i < uint64(len(f.functions)) {
		return f.functions[i]
	}
	return ""
}

// variable adds a package variable of type any that holds p as a *T, and an instruction that takes its address.
func variable[T any](f *fake, p uint64) {
	addr, data := f.set(take(&f.data, 2*word), f.typeOf(reflect.TypeFor[*T]()), p), f.tables.Globals[0]
	f.setBit(data.Mask, (addr-data.Start)/word+1)
	pc := take(&f.code, 8)
	if pages := addr>>12 - pc>>12; f.l.Arch == "arm64" {
		f.setSized(pc, 4, 0x90000000|pages&3<<29|pages>>2<<5) // ADRP addr, R0
		f.setSized(pc+4, 4, 0x91000000|addr&0xfff<<10)        // ADD $offset, R0
	} else {
		f.write(pc, 0x48, 0x8d, 0x05) // LEAQ addr(RIP), AX
		f.setSized(pc+3, 4, addr-(pc+7))
	}
}

// name writes an abi.Name.
func (f *fake) name(text string) uint64 {
	addr := take(&f.rodata, uint64(2+len(text)))
	f.write(addr, append([]byte{0, byte(len(text))}, text...)...)
	return addr
}

// typeOf returns the descriptor of a type. The types that it is given must have the same size on every platform.
func (f *fake) typeOf(t reflect.Type) uint64 {
	if addr, ok := f.types[t]; ok {
		return addr
	}
	l, s := &f.l.Type, &f.l.Struct
	addr := take(&f.rodata, s.End+s.UncommonSize)
	f.types[t] = addr
	var flags uint64
	switch t.Kind() {
	case reflect.Struct:
		flags = l.FlagNamed | l.FlagUncommon
		f.describeFields(addr, t)
	case reflect.Pointer:
		flags = l.FlagDirect
		f.set(addr+l.PointerElem, f.typeOf(t.Elem()))
	case reflect.Slice:
		f.set(addr+l.SliceElem, f.typeOf(t.Elem()))
	case reflect.Chan:
		f.set(addr+l.ChanElem, f.typeOf(t.Elem()))
	case reflect.Array:
		f.set(addr+l.ArrayElem, f.typeOf(t.Elem()))
		f.set(addr+l.ArrayLen, uint64(t.Len()))
	case reflect.Map:
		f.set(addr+l.MapGroup, f.typeOf(reflect.TypeFor[group]()))
	}
	if f.set(addr+l.Size, uint64(t.Size())); len(pointersOf(t)) > 0 {
		f.set(addr+l.PtrBytes, uint64(t.Size()))
	}
	f.setSized(addr+l.Flags, 1, flags)
	f.setSized(addr+l.Align, 1, word)
	f.setSized(addr+l.FieldAlign, 1, word)
	f.setSized(addr+l.Kind, 1, uint64(t.Kind()))
	f.setSized(addr+l.Name, 4, f.name(t.String())-f.tables.Types.Start)
	return addr
}

func (f *fake) describeFields(addr uint64, t reflect.Type) {
	s, l := &f.l.Struct, &f.l.Field
	fields := take(&f.rodata, uint64(t.NumField())*l.Size)
	f.set(addr+s.Fields, fields)
	f.set(addr+s.FieldCount, uint64(t.NumField()))
	f.setSized(addr+s.End+s.UncommonPackage, 4, f.name("main")-f.tables.Types.Start)
	for i := range t.NumField() {
		field, at := t.Field(i), fields+uint64(i)*l.Size
		f.set(at+l.Name, f.name(field.Name))
		f.set(at+l.Type, f.typeOf(field.Type))
		f.set(at+l.Offset, uint64(field.Offset))
	}
}

// pointersOf lists the offsets that the collector scans.
func pointersOf(t reflect.Type) (offsets []uint64) {
	add := func(part reflect.Type, at uintptr) {
		for _, offset := range pointersOf(part) {
			offsets = append(offsets, uint64(at)+offset)
		}
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.String, reflect.Map, reflect.Chan, reflect.UnsafePointer:
		return []uint64{0}
	case reflect.Interface:
		return []uint64{word}
	case reflect.Array:
		for i := range t.Len() {
			add(t.Elem(), uintptr(i)*t.Elem().Size())
		}
	case reflect.Struct:
		for field := range t.Fields() {
			add(field.Type, field.Offset)
		}
	}
	return offsets
}

// allocate returns an object. Unlike the runtime's, every size up to the largest is a class.
func (f *fake) allocate(size uint64, noScan bool) uint64 {
	class := spanClass{size, noScan}
	if free := f.open[class]; free == nil || free.Size() < size {
		f.open[class] = f.newSpan(class)
	}
	addr := take(&f.open[class].Start, size)
	span := f.spans[addr>>rt.PageShift]
	f.setSized(span+f.l.Span.FreeIndex, 2, (addr-f.get(span+f.l.Span.Start))/size+1)
	return addr
}

func (f *fake) newSpan(c spanClass) *rt.Range {
	l, pages := &f.l.Span, (c.size+rt.PageSize-1)/rt.PageSize
	span, start := take(&f.offHeap, 256), take(&f.heap, pages*rt.PageSize)
	room, class := pages*rt.PageSize, uint64(2)
	if c.size <= rt.MaxSmall {
		room = f.tables.BitmapStart
	} else if c.size > layout.MaxClassSize {
		class = 0
	}
	if c.noScan {
		class++
	}
	f.set(span+l.Start, start)
	f.set(span+l.Pages, pages)
	f.set(span+l.ObjectSize, c.size)
	f.set(span+l.AllocBits, take(&f.offHeap, 128))
	f.setSized(span+l.Objects, 2, room/c.size)
	f.setSized(span+l.Class, 1, class)
	f.setSized(span+l.State, 1, l.InUse)
	for page := start >> rt.PageShift; page < start>>rt.PageShift+pages; page++ {
		f.spans[page] = span
		f.set(f.get(f.arenaSlot())+f.l.Heap.ArenaSpans+page%pagesPerArena*word, span)
	}
	return &rt.Range{Start: start, End: start + room}
}

// freeSpan gives back the span that addr is in, as the sweeper does once it is empty.
func (f *fake) freeSpan(addr uint64) { f.setSized(f.spans[addr>>rt.PageShift]+f.l.Span.State, 1, 0) }

// shaped allocates a small object with pointers.
func (f *fake) shaped(s layout.Shape) uint64 {
	addr := f.allocate(s.Size, false)
	for i := range s.Size / word {
		if s.Mask>>i&1 != 0 {
			f.setBit(addr&^(rt.PageSize-1)+f.tables.BitmapStart, addr%rt.PageSize/word+i)
		}
	}
	return addr
}

// array allocates n values, and returns the address of the first.
func array[T any](f *fake, n uint64) uint64 {
	t := reflect.TypeFor[T]()
	size, pointers := n*uint64(t.Size()), pointersOf(t)
	switch {
	case size > layout.MaxClassSize-layout.HeaderSize:
		addr := f.allocate((size+rt.PageSize)&^(rt.PageSize-1), len(pointers) == 0)
		f.set(f.spans[addr>>rt.PageShift]+f.l.Span.LargeType, f.typeOf(t))
		return addr
	case len(pointers) == 0:
		return f.allocate(size, true)
	case size > rt.MaxSmall:
		return f.set(f.allocate(size+layout.HeaderSize, false), f.typeOf(t)) + layout.HeaderSize
	}
	shape := layout.Shape{Size: layout.ClassSize(size)}
	for i := range n {
		for _, offset := range pointers {
			shape.Mask |= 1 << ((i*uint64(t.Size()) + offset) / word)
		}
	}
	return f.shaped(shape)
}

// value allocates a T that starts with some words.
func value[T any](f *fake, words ...uint64) uint64 { return f.set(array[T](f, 1), words...) }

// slice returns the three words of a slice of pointers.
func slice[T any](f *fake, pointers ...uint64) []uint64 {
	n := uint64(len(pointers))
	return []uint64{f.set(array[*T](f, n), pointers...), n, n}
}

// A group is that of every fake map.
type group struct {
	Control uint64
	Keys    [8]uint64
	Values  [8]*leaf
}

// newMap has a table of one group for each eight values. With more than eight, it has a directory, whose length
// must come to a power of two.
func (f *fake) newMap(values ...uint64) uint64 {
	l := &f.l.Map
	header := f.shaped(l.Header)
	f.set(header+l.Used, uint64(len(values)))
	var tables []uint64
	for eight := range slices.Chunk(values, 8) {
		g := value[group](f)
		if f.set(g+9*word, eight...); len(values) <= 8 {
			f.set(header+l.Directory, g)
			return header
		}
		tables = append(tables, f.set(f.shaped(l.Table)+l.TableGroups, g)-l.TableGroups)
	}
	f.set(header+l.Directory, slice[byte](f, tables...)[0])
	f.set(header+l.Tables, uint64(len(tables)))
	return header
}

func (f *fake) newChan(values ...uint64) uint64 {
	l, buffer := &f.l.Chan, slice[leaf](f, values...)
	c := f.shaped(l.Header)
	f.set(c+l.Buffer, buffer[0])
	f.set(c+l.Len, buffer[1])
	f.set(c+l.Cap, buffer[2])
	f.set(c+l.Elem, f.typeOf(reflect.TypeFor[*leaf]()))
	f.setSized(c+l.ElemSize, 2, word)
	return c
}

// newSyncMap returns a branch with one child, whose entries overflow into each other.
func (f *fake) newSyncMap(values ...uint64) uint64 {
	l := &f.l.SyncMap
	root := f.shaped(l.Branch)
	link := root + l.Children + (l.FanOut-1)*word
	for _, v := range values {
		entry := f.shaped(l.Entry)
		f.setSized(entry+l.IsEntry, 1, 1)
		f.set(entry+l.Value-word, f.typeOf(reflect.TypeFor[*leaf]()), v)
		f.set(link, entry)
		link = entry + l.Overflow
	}
	return root
}

// A call is a frame of a fake goroutine. It has an even number of locals.
type call struct {
	function string
	locals   []uint64
}

// goroutine adds one in some status, with calls from the outermost in, and returns its g.
func (f *fake) goroutine(status uint64, calls ...call) uint64 {
	const gSize, maxGs = 480, 8
	l, g := &f.l.G, f.shaped(layout.Shape{Size: gSize})
	low := take(&f.heap, rt.PageSize)
	sp, bp, pc := low+rt.PageSize-4*word, uint64(0), f.function("runtime.goexit")+4
	for _, c := range calls {
		if sp -= uint64(len(c.locals)+2) * word; f.l.Arch == "arm64" {
			bp = f.set(sp-word, append([]uint64{bp, pc}, c.locals...)...)
		} else {
			bp = f.set(f.set(sp, c.locals...)+uint64(len(c.locals))*word, bp, pc)
		}
		pc = f.function(c.function) + 8
	}
	f.set(g+l.StackLo, low)
	f.set(g+l.StackHi, low+rt.PageSize)
	f.set(g+l.Self, g)
	f.set(g+l.StartPC, f.function(calls[0].function))
	f.setSized(g+l.Status, 4, status)
	switch status {
	case f.l.Status.Running: // its position is in registers
	case f.l.Status.Syscall:
		f.set(g+l.SyscallSP, sp)
		f.set(g+l.SyscallBP, bp)
		f.set(g+l.SyscallPC, pc)
	default:
		f.set(g+l.SP, sp)
		f.set(g+l.BP, bp)
		f.set(g+l.PC, pc)
	}

	list, n := f.get(f.tables.AllGs), f.get(f.tables.AllGs+word)
	if list == 0 {
		list = array[*byte](f, maxGs)
	}
	f.set(list+n*word, g)
	f.set(f.tables.AllGs, list, n+1, maxGs)
	return g
}
