package main

import (
	"debug/buildinfo"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

const probeSource = "testdata/probe"

// A probe is the DWARF of the tiny program, as one toolchain builds it for one architecture.
type probe struct {
	release, arch string
	data          *dwarf.Data
	code          *code
	constants     map[string]uint64
	structs       map[string]dwarf.Offset
}

// buildProbe takes a toolchain as GOTOOLCHAIN does.
func buildProbe(source, toolchain, arch string) (*probe, error) {
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Outside the module, a release that is older than go.mod asks for builds it too.
	if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module probe\n\ngo 1.22\n"), 0o600); err != nil {
		return nil, err
	}
	build := exec.Command("go", "build", "-trimpath", "-o", "probe")
	build.Dir = dir
	build.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain, "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=", "GOEXPERIMENT=")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the probe with %s for %s: %w\n%s", toolchain, arch, err, out)
	}
	return readProbe(filepath.Join(dir, "probe"), arch)
}

func readProbe(path, arch string) (*probe, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &probe{release: version.Lang(info.GoVersion), arch: arch, constants: map[string]uint64{}, structs: map[string]dwarf.Offset{}}
	if p.code, err = readCode(file); err != nil {
		return nil, err
	}
	if p.data, err = file.DWARF(); err != nil {
		return nil, err
	}
	for entries := p.data.Reader(); ; {
		e, err := entries.Next()
		if e == nil || err != nil {
			return p, err
		}
		name, _ := e.Val(dwarf.AttrName).(string)
		if value, ok := e.Val(dwarf.AttrConstValue).(int64); ok && e.Tag == dwarf.TagConstant {
			p.constants[name] = uint64(value)
		} else if e.Tag == dwarf.TagStructType {
			p.structs[name] = e.Offset
		}
	}
}

func (p *probe) constant(name string) (uint64, error) {
	value, ok := p.constants[name]
	if !ok {
		return 0, fmt.Errorf("there is no constant %s", name)
	}
	return value, nil
}

func (p *probe) structType(name string) (dwarf.Type, error) {
	offset, ok := p.structs[name]
	if !ok {
		return nil, fmt.Errorf("there is no struct %s", name)
	}
	return p.data.Type(offset)
}

// offset follows a path such as sched.sp from a struct to a field, which must have so many bytes.
func (p *probe) offset(of, path string, bytes int64) (offset uint64, err error) {
	t, err := p.structType(of)
	if err != nil {
		return 0, err
	}
	for name := range strings.SplitSeq(path, ".") {
		var fields []*dwarf.StructField
		if s, ok := underlying(t).(*dwarf.StructType); ok {
			fields = s.Field
		}
		i := slices.IndexFunc(fields, func(f *dwarf.StructField) bool { return f.Name == name })
		if i < 0 {
			return 0, fmt.Errorf("%s has no field %s", of, path)
		}
		t, offset = fields[i].Type, offset+uint64(fields[i].ByteOffset)
	}
	if size := underlying(t).Size(); size != bytes {
		return 0, fmt.Errorf("%s.%s has %d bytes, and the walker reads %d", of, path, size, bytes)
	}
	return offset, nil
}

func (p *probe) size(name string) (uint64, error) {
	t, err := p.structType(name)
	if err != nil {
		return 0, err
	}
	return uint64(t.Size()), nil
}

func (p *probe) shape(name string) (layout.Shape, error) {
	t, err := p.structType(name)
	if err != nil {
		return layout.Shape{}, err
	}
	if t.Size() > layout.MaxSmall {
		return layout.Shape{}, fmt.Errorf("%s has %d bytes, and so has no bitmap", name, t.Size())
	}
	return layout.Shape{Size: layout.ClassSize(uint64(t.Size())), Mask: pointerMask(t)}, nil
}

// pointerMask has a bit for each word of t that the collector scans.
func pointerMask(t dwarf.Type) (mask uint64) {
	switch t := underlying(t).(type) {
	case *dwarf.PtrType, *dwarf.FuncType:
		return 1
	case *dwarf.ArrayType:
		for i := range t.Count {
			mask |= pointerMask(t.Type) << (i * t.Type.Size() / layout.WordSize)
		}
	case *dwarf.StructType:
		if t.StructName == "runtime.eface" || t.StructName == "runtime.iface" { // the first word is never in the heap
			return 0b10
		}
		for _, f := range t.Field {
			mask |= pointerMask(f.Type) << (f.ByteOffset / layout.WordSize)
		}
	}
	return mask
}

func underlying(t dwarf.Type) dwarf.Type {
	for {
		named, ok := t.(*dwarf.TypedefType)
		if !ok {
			return t
		}
		t = named.Type
	}
}
