package rt

import (
	"errors"
	"reflect"
	"runtime"
)

// A Runtime says where the runtime keeps its tables. It does not change once it is found.
type Runtime struct {
	Text, Types Range
	Globals     [2]Segment // data and bss
	image       Range      // from the code to the last global
	noPtrBSS    Range
	arenas      uint64 // mheap.arenas[0]
	allGs       uint64 // the address of the slice allgs
	bitmapStart uint64 // where a page's pointer bitmap starts, for objects of 16 bytes or more
}

// A Segment is a range of package variables.
type Segment struct {
	Range
	mask uint64
}

// PointerBits has a bit for each of the eight words from addr that holds a pointer.
// addr must be a multiple of 64 bytes from the segment's start.
func (s Segment) PointerBits(addr uint64) uint8 { return uint8(load8(s.mask + (addr-s.Start)/64)) }

// A Pause is called often during long work, so that the caller can pace it. It may panic to end the work.
type Pause func()

// landmark is never written. It has no pointers and is not zero, so the linker puts it near moduledata.
var landmark = [2]uint64{1, 2}

const (
	osPage         = 4096
	moduleDistance = 256 << 20 // how far from landmark to look
)

// Locate finds the runtime's tables by their shape, and tests them on objects of its own.
func Locate(pause Pause) (*Runtime, error) {
	r, objects := new(Runtime), newSpecimens()
	defer runtime.KeepAlive(objects)
	var err error
	if !Try(func() { err = r.locate(objects, pause) }) {
		err = errors.New("a load faulted")
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runtime) locate(objects *specimens, pause Pause) error {
	module := findModule(pause)
	if module == 0 {
		return errors.New("the module's data was not found")
	}
	r.Text, r.noPtrBSS = rangeAt(module+moduleText), rangeAt(module+moduleNoPtrBSS)
	r.Types = Range{Word(module + moduleTypes), Word(module + moduleTypesEnd)}
	for i, at := range [2][2]uint64{{moduleData, moduleDataMask}, {moduleBSS, moduleBSSMask}} {
		r.Globals[i] = Segment{rangeAt(module + at[0]), Word(module + at[1] + WordSize)}
		if load32(module+at[1]) != r.Globals[i].Size()/WordSize {
			return errors.New("the pointer masks of package variables were not found")
		}
	}
	r.image = Range{r.Text.Start, r.Globals[1].End}
	if !r.findArenas(AddressOf(objects.small), pause) {
		return errors.New("the heap's arenas were not found")
	}
	if !r.findBitmaps(AddressOf(objects.small)) {
		return errors.New("the heap's pointer bitmaps were not found")
	}
	if !r.findGoroutines(pause) {
		return errors.New("the list of goroutines was not found")
	}
	return r.selfTest(objects)
}

// findModule searches outwards from landmark, a page at a time, until each direction meets unmapped memory.
func findModule(pause Pause) (module uint64) {
	data, code := AddressOf(&landmark), uint64(reflect.ValueOf(findModule).Pointer())
	search := func(page uint64) bool {
		return Try(func() {
			for p := page; p < page+osPage && module == 0; p += WordSize {
				if isModule(p, data, code) {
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

func isModule(p, data, code uint64) (is bool) {
	if !rangeAt(p+moduleNoPtrData).Has(data) || !rangeAt(p+modulePCs).Has(code) || !rangeAt(p+moduleText).Has(code) {
		return false
	}
	Try(func() { is = load32(Word(p+moduleHeader)) == pcHeaderMagic })
	return is
}

// findArenas looks among the package variables for the table that leads to the span of a known object.
func (r *Runtime) findArenas(object uint64, pause Pause) bool {
	for _, within := range []Range{r.noPtrBSS, r.Globals[1].Range} {
		for p := within.Start; p+WordSize <= within.End; p += WordSize {
			if p%osPage == 0 {
				pause()
			}
			r.arenas = Word(p)
			if r.arenas < 1<<24 || r.arenas >= 1<<47 || r.arenas%osPage != 0 {
				continue
			}
			var span Span
			Try(func() { span, _ = r.SpanOf(object) })
			if span.Start == object&^(PageSize-1) && span.ObjectSize == smallSpecimenSize {
				return true
			}
		}
	}
	return false
}

// findBitmaps tells whether the collector keeps its marks after the bitmap, as Green Tea does.
func (r *Runtime) findBitmaps(object uint64) bool {
	for _, r.bitmapStart = range []uint64{PageSize - bitmapSize - inlineMarksSize, PageSize - bitmapSize} {
		if r.Mask(object, smallSpecimenSize) == smallSpecimenMask {
			return true
		}
	}
	return false
}

// findGoroutines looks for a slice whose first element is the main goroutine.
func (r *Runtime) findGoroutines(pause Pause) bool {
	bss := r.Globals[1]
	for p := bss.Start; p+3*WordSize <= bss.End; p += WordSize {
		if p%osPage == 0 {
			pause()
		}
		array, length, capacity := Word(p), Word(p+WordSize), Word(p+2*WordSize)
		if length < 2 || length > capacity {
			continue
		}
		if _, ok := r.SpanOf(array); !ok || array%WordSize != 0 {
			continue
		}
		if g := Word(array); r.isGoroutine(g) && r.FuncName(Word(g+gStartPC)) == "runtime.main" {
			r.allGs = p
			return true
		}
	}
	return false
}
