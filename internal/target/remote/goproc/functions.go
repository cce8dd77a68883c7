package goproc

import (
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A longer name is cut, and so is a deeper chain of inlined calls.
const maxName, maxInlined = 512, 64

// functions is the process's pclntab, as [rt.Functions].
type functions struct{ *Runtime }

func (r functions) Entry(pc uint64) uint64 { return r.FunctionAt(pc).Start }

func (r functions) Name(pc uint64) string {
	if f := r.FunctionAt(pc); f.Record != 0 {
		name, _ := r.innermost(f, pc)
		return name
	}
	return ""
}

func (r functions) Calls(pc uint64) (calls []rt.Call) {
	r.eachCall(pc, func(_ uint64, call rt.Call) bool {
		calls = append(calls, call)
		return true
	})
	return calls
}

// eachCall visits the calls that an instruction is in, innermost first, each with an instruction that is directly in it.
func (r *Runtime) eachCall(pc uint64, visit func(pc uint64, call rt.Call) (more bool)) {
	f, l := r.FunctionAt(pc), &r.outside.Lines
	for depth := 0; depth < maxInlined && f.Has(pc); depth++ {
		name, parent := r.innermost(f, pc)
		call := rt.Call{Function: name, Line: int(max(0, r.PCValue(f, r.Uint32(f.Record+l.LineTable), pc)))}
		if file := r.PCValue(f, r.Uint32(f.Record+l.FileTable), pc); file >= 0 {
			const offsetSize = 4
			call.File = r.text(r.files + r.Uint32(r.units+(r.Uint32(f.Record+l.Unit)+uint64(file))*offsetSize))
		}
		if !visit(pc, call) {
			return
		}
		pc = parent
	}
}

// innermost names the function at pc. If that was inlined, parent is an instruction of the call to it, and else 0.
func (r *Runtime) innermost(f rt.Function, pc uint64) (name string, parent uint64) {
	l := &r.outside.Lines
	index, tree := r.PCValue(f, r.PCTable(f, l.InlineTable), pc), r.FuncData(f, l.InlineData)
	if index < 0 || tree == 0 {
		return withoutShapes(r.name(f)), 0
	}
	call := tree + uint64(index)*l.InlinedSize
	return withoutShapes(r.text(r.Funcs.Names + r.Uint32(call+l.InlinedName))), f.Start + r.Uint32(call+l.InlinedParent)
}

func (r *Runtime) name(f rt.Function) string {
	return r.text(r.Funcs.Names + r.Uint32(f.Record+r.Layout.Func.Name))
}

// withoutShapes writes type arguments as the runtime does.
func withoutShapes(name string) string {
	before, _, generic := strings.Cut(name, "[")
	if !generic {
		return name
	}
	if end := strings.LastIndexByte(name, ']'); end > len(before) && len(name) < maxName {
		return before + "[...]" + name[end+1:]
	}
	return before + "[...]"
}

// text reads up to a zero byte. It keeps to the binary's constants, so that no damaged table leads it to the program's data.
func (r *Runtime) text(addr uint64) string {
	var buffer [maxName]byte
	text := buffer[:0]
	for ; len(text) < maxName && r.Constants.Has(addr) && r.Uint8(addr) != 0; addr++ {
		text = append(text, byte(r.Uint8(addr)))
	}
	return string(text)
}
