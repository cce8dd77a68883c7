package goproc

import (
	"errors"
	"fmt"
	"go/version"
	"io"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// Bounds on a binary's parts, since tables are made in proportion to them. Kubernetes has a tenth of each at most.
const (
	maxCode, maxTypes, maxVariables = 1 << 30, 1 << 30, 1 << 30
	maxFunctions                    = 1 << 22
)

// ErrUnsupported is in the error for a program whose runtime has no layout. Any other may be that of one that is still starting.
var ErrUnsupported = errors.New("is not one that can be read")

// A Runtime reads the runtime of another process. It is for one goroutine at a time, as its memory is.
type Runtime struct {
	*rt.Runtime
	// Constants are the addresses that never change: code, types and the pclntab.
	Constants rt.Range

	outside *outside.Layout
	globals [len(outside.Globals)]uint64
	// units and files are the pclntab's tables of file names.
	units, files uint64
}

// Through returns the same runtime, read through another view of the memory.
func (r *Runtime) Through(memory rt.Memory) *Runtime {
	other := *r
	other.Runtime = &rt.Runtime{Process: r.Process, Tables: r.Tables}
	other.Memory, other.Functions = memory, functions{&other}
	return &other
}

// An Image is an executable, and where a process has it.
type Image struct {
	*Executable
	// Start is the address of the file's first byte.
	Start uint64
}

// bias is what to add to an address of the file's. It is 0 unless the program is position-independent.
func (m Image) bias() uint64 { return m.Start - (m.segments[0].Vaddr - m.segments[0].Off) }

// ReadConstant fills data from the file, and reports whether that is what the process has at addr.
func (m Image) ReadConstant(file io.ReaderAt, data []byte, addr uint64) bool {
	for _, p := range m.segments {
		if offset := addr - m.bias() - p.Vaddr; !isWritable(p) && offset < p.Filesz && uint64(len(data)) <= p.Filesz-offset {
			_, err := file.ReadAt(data, int64(p.Off+offset))
			return err == nil
		}
	}
	return false
}

// layoutOf refuses the experiments that change the heap's structures within a release.
func layoutOf(e *Executable) (layout.Layout, *outside.Layout, error) {
	release := e.BuildInfo.GoVersion
	l, rest, ok := outside.For(release, e.Arch)
	if !ok || strings.Contains(release, "noswissmap") || strings.Contains(release, "noallocheaders") {
		all := outside.All()
		return l, nil, fmt.Errorf("its runtime, of %s on %s, %w: those are the releases of Go %s to %s on amd64 and arm64", release, e.Arch, ErrUnsupported,
			strings.TrimPrefix(version.Lang(all[0].Release), "go"), strings.TrimPrefix(version.Lang(all[len(all)-1].Release), "go"))
	}
	return l, rest, nil
}

// Attach finds the runtime in a process's memory. path leads to the executable, for the names of its variables.
func Attach(image Image, memory rt.Memory, path string) (*Runtime, error) {
	l, rest, err := layoutOf(image.Executable)
	if err != nil {
		return nil, err
	}
	r := (&Runtime{Runtime: &rt.Runtime{Process: rt.Process{Layout: l, Executable: path}}, outside: rest}).Through(memory)
	if !rt.Try(func() { err = r.attach(image) }) {
		err = errors.New("a part of it cannot be read")
	}
	if err != nil {
		return nil, fmt.Errorf("its runtime is not as that of %s should be: %w", l.Release, err)
	}
	return r, nil
}

func (r *Runtime) attach(image Image) error {
	module := r.findModule(image)
	if module == 0 {
		return errors.New("the module's data was not found")
	}
	variables, err := r.readModule(module)
	if err != nil {
		return err
	}
	code := r.runtimeFunctions()
	for i, witnesses := range r.outside.Witnesses {
		if r.globals[i] = r.vote(witnesses, code, variables); r.globals[i] == 0 {
			return fmt.Errorf("runtime.%s was not found", outside.Globals[i])
		}
	}
	heap, l := r.globals[outside.Heap], &r.Layout.Heap
	r.AllGs, r.AllPs, r.Arenas, r.ArenaList = r.globals[outside.AllGs], r.globals[outside.AllPs], r.Word(heap+l.Arenas), heap+l.ArenaList
	// Green Tea, which a build can switch on or off, keeps its marks after a page's bitmap.
	if r.BitmapStart = rt.PageSize - layout.BitmapSize; code["scanSpan"].Size() > 0 {
		r.BitmapStart -= l.InlineMarks
	}
	return r.check()
}

// findModule looks in the initialized data for a pointer to the pclntab's header, and then one to the names that follow that.
func (r *Runtime) findModule(image Image) uint64 {
	const headerSize = 256 // at most
	l, budget := &r.Layout.Module, uint64(maxSearched)
	for _, p := range slices.Backward(image.segments) {
		if !isWritable(p) {
			continue
		}
		start, size := image.bias()+p.Vaddr, min(p.Filesz, budget)
		budget -= size
		for at := (start + rt.WordSize - 1) &^ (rt.WordSize - 1); at+l.BSSMask < start+size; at += rt.WordSize {
			if header := r.Word(at + l.Header); header != 0 && r.Word(at+l.FuncNames)-header-1 < headerSize {
				found := false
				if rt.Try(func() { found = r.Uint32(header) == l.HeaderMagic }); found {
					return at
				}
			}
		}
	}
	return 0
}

// readModule returns the extent of all package variables.
func (r *Runtime) readModule(module uint64) (variables rt.Range, err error) {
	if err := r.ReadModule(module); err != nil {
		return variables, err
	}
	l := &r.Layout.Module
	r.units, r.files = r.Word(module+r.outside.Lines.Units), r.Word(module+r.outside.Lines.Files)
	// An external linker puts the variables with pointers first.
	variables = rt.Range{Start: min(r.Word(module+l.NoPtrData), r.Globals[0].Start), End: r.Word(module + l.NoPtrBSSEnd)}
	r.Constants = rt.Range{Start: r.Text.Start, End: min(variables.Start, module)}
	if r.Text.Size() > maxCode || r.Types.Size() > maxTypes || r.Types.End < rt.PageSize || r.Funcs.Count > maxFunctions ||
		max(r.Globals[0].Size(), r.Globals[1].Size()) > maxVariables || max(r.Text.Start, r.Types.Start, r.Globals[0].Start, r.Globals[1].Start) >= 1<<layout.AddressBits {
		return variables, errors.New("its parts are larger than any program's")
	}
	return variables, nil
}

// runtimeFunctions returns the code of package runtime by name. Its assembly, and the wrappers that have the names of its functions, come last.
func (r *Runtime) runtimeFunctions() map[string]rt.Range {
	const most, longest = 1 << 13, 64 << 10
	code := map[string]rt.Range{}
	for i := uint64(0); i < r.Funcs.Count && len(code) < most; i++ {
		f := r.Function(i)
		name, ofRuntime := strings.CutPrefix(r.name(f), "runtime.")
		if name == "goexit" {
			break
		}
		if _, known := code[name]; ofRuntime && !known && f.Size() <= longest {
			code[name] = f.Range
		}
	}
	return code
}

// vote returns the address that more of a variable's witnesses point to than any other, or 0.
func (r *Runtime) vote(witnesses []outside.Witness, code map[string]rt.Range, variables rt.Range) (winner uint64) {
	votes, function := map[uint64]int{}, *r.Runtime
	for _, w := range witnesses {
		voted := map[uint64]bool{}
		function.Text = code[w.Function]
		function.References(func() {}, func(_, target uint64) {
			if addr := target - w.Offset; variables.Has(addr) && !voted[addr] {
				voted[addr], votes[addr] = true, votes[addr]+1
			}
		})
	}
	most := 0
	for addr, n := range votes {
		if n > most {
			winner, most = addr, n
		} else if n == most {
			winner = 0
		}
	}
	return winner
}

// check takes the main goroutine for a known object: the spans must lead to it, and the bitmap must have its pointers.
func (r *Runtime) check() error {
	g, l := r.Goroutine(0), &r.Layout.G
	if g == 0 || r.FuncName(r.Word(g+l.StartPC)) != "runtime.main" {
		return errors.New("the main goroutine was not found")
	}
	o, _ := r.ObjectAt(g)
	isPointer := func(offset uint64) bool { return r.Mask(o.Base, o.Size)>>(offset/rt.WordSize)&1 != 0 }
	if o.Size > rt.MaxSmall || isPointer(l.StackLo) || isPointer(l.StartPC) || !isPointer(l.Defer) || !isPointer(l.Labels) {
		return errors.New("the heap's pointer bitmaps were not found")
	}
	return nil
}
