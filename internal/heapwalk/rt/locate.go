package rt

import (
	"errors"
	"reflect"
	"runtime"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// inNoPtrData is never written. It has no pointers and is not zero, so the linker puts it near moduledata.
var inNoPtrData = [2]uint64{1, 2}

const moduleDistance = 256 << 20 // how far from inNoPtrData to look

// Locate finds this process's tables by their shape, and tests them on objects of its own.
// The memory must be a view of this process.
func Locate(memory Memory, pause Pause) (*Runtime, error) {
	l, err := ownLayout()
	if err != nil {
		return nil, err
	}
	r := &Runtime{Process: Process{memory, *l, ownFunctions{}, "/proc/self/exe"}, self: true}
	objects := newKnownObjects()
	defer runtime.KeepAlive(objects)
	if !Try(func() { err = r.locate(objects, pause) }) {
		err = errors.New("a load faulted")
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runtime) locate(objects *knownObjects, pause Pause) error {
	module, l := r.findModule(pause), &r.Layout.Module
	if module == 0 {
		return errors.New("the module's data was not found")
	}
	if err := r.ReadModule(module); err != nil {
		return err
	}

	small := AddressOf(objects.small)
	if !r.findArenas(r.rangeIn(module, l.NoPtrBSS, l.NoPtrBSSEnd), small, pause) && !r.findArenas(r.Globals[1].Range, small, pause) {
		return errors.New("the heap's arenas were not found")
	}
	if !r.findBitmaps(small) {
		return errors.New("the heap's pointer bitmaps were not found")
	}
	if r.AllGs = r.findList(pause, r.isMainGoroutine); r.AllGs == 0 {
		return errors.New("the list of goroutines was not found")
	}
	if r.AllPs = r.findList(pause, r.isProcessor); r.AllPs == 0 {
		return errors.New("the list of processors was not found")
	}
	return r.selfTest(objects)
}

// ReadModule sets the tables that the linker's record of the binary has.
func (r *Runtime) ReadModule(module uint64) error {
	l := &r.Layout.Module
	r.Text, r.Types = r.rangeIn(module, l.Text, l.TextEnd), r.rangeIn(module, l.Types, l.TypesEnd)
	data := Segment{r.rangeIn(module, l.Data, l.DataEnd), r.Word(module + l.DataMask)}
	bss := Segment{r.rangeIn(module, l.BSS, l.BSSEnd), r.Word(module + l.BSSMask)}
	if r.Uint32(module+l.DataMaskWords) != data.Size()/WordSize || r.Uint32(module+l.BSSMaskWords) != bss.Size()/WordSize {
		return errors.New("the pointer masks of package variables were not found")
	}
	r.Globals = [2]Segment{data, bss}
	r.Funcs = FuncTable{
		Names: r.Word(module + l.FuncNames), PCValues: r.Word(module + l.PCValues), Records: r.Word(module + l.FuncRecords),
		Entries: r.Word(module + l.FuncEntries), Count: r.Word(module+l.FuncCount) - 1, Data: r.Word(module + l.FuncData),
	}
	return nil
}

// findModule searches outwards from inNoPtrData, a page at a time, until each direction meets unmapped memory.
func (r *Runtime) findModule(pause Pause) (module uint64) {
	data, code := AddressOf(&inNoPtrData), uint64(reflect.ValueOf(Try).Pointer())
	search := func(page uint64) bool {
		return Try(func() {
			for p := page; p < page+osPage && module == 0; p += WordSize {
				if r.isModule(p, data, code) {
					module = p
				}
			}
		})
	}
	start, below, above := data&^(osPage-1), true, true
	for d := uint64(0); d < moduleDistance && module == 0 && (below || above); d += osPage {
		below = below && search(start-d-osPage)
		above = above && search(start+d)
		pause()
	}
	return module
}

func (r *Runtime) isModule(p, data, code uint64) (is bool) {
	l := &r.Layout.Module
	if !r.rangeIn(p, l.NoPtrData, l.NoPtrDataEnd).Has(data) || !r.rangeIn(p, l.MinPC, l.MaxPC).Has(code) || !r.rangeIn(p, l.Text, l.TextEnd).Has(code) {
		return false
	}
	Try(func() { is = r.Uint32(r.Word(p+l.Header)) == l.HeaderMagic })
	return is
}

// findArenas looks among package variables for the table that leads to the span of a known object.
func (r *Runtime) findArenas(within Range, object uint64, pause Pause) bool {
	for p := within.Start; p+WordSize <= within.End; p += WordSize {
		if p%osPage == 0 {
			pause()
		}
		r.Arenas = r.Word(p)
		if r.Arenas < 1<<24 || r.Arenas >= 1<<layout.AddressBits || r.Arenas%osPage != 0 {
			continue
		}
		var span Span
		Try(func() { span, _ = r.SpanOf(object) })
		if span.Start == object&^(PageSize-1) && span.ObjectSize == knownSmallSize {
			r.ArenaList = p - r.Layout.Heap.Arenas + r.Layout.Heap.ArenaList
			return true
		}
	}
	return false
}

// findBitmaps tells whether the collector keeps its marks after the bitmap, as Green Tea does.
func (r *Runtime) findBitmaps(object uint64) bool {
	const atEnd = PageSize - layout.BitmapSize
	for _, r.BitmapStart = range []uint64{atEnd - r.Layout.Heap.InlineMarks, atEnd} {
		if r.Mask(object, knownSmallSize) == knownSmallMask {
			return true
		}
	}
	return false
}

// findList returns the address of the package variable that is a slice whose first element passes a test, or 0.
func (r *Runtime) findList(pause Pause, isFirst func(uint64) bool) uint64 {
	bss := r.Globals[1]
	for p := bss.Start; p+3*WordSize <= bss.End; p += WordSize {
		if p%osPage == 0 {
			pause()
		}
		array, length, capacity := r.Word(p), r.Word(p+WordSize), r.Word(p+2*WordSize)
		if length == 0 || length > capacity || array%WordSize != 0 {
			continue
		}
		if _, ok := r.SpanOf(array); ok && isFirst(r.Word(array)) {
			return p
		}
	}
	return 0
}

func (r *Runtime) isMainGoroutine(g uint64) bool {
	return r.IsGoroutine(g) && r.FuncName(r.Word(g+r.Layout.G.StartPC)) == "runtime.main"
}

func (r *Runtime) isProcessor(p uint64) bool {
	o, _ := r.ObjectAt(p)
	t, _ := r.Header(o)
	return r.Name(t) == "runtime.p"
}
