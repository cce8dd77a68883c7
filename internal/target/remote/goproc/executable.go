package goproc

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
)

// Bounds on what is read of a file. Each is many times what a linker writes.
const (
	maxSegments       = 64
	maxSearched       = 256 << 20 // of a segment, for the build information
	maxBuildInfoBytes = 1 << 20
	maxNoteBytes      = 4 << 10
)

// ErrNotGo is returned for a file that Go did not build.
var ErrNotGo = errors.New("it is not a Go program")

// An Executable is what is needed of a Go program's file.
//
// Only the program headers are read, as the kernel does. Strippers and packagers drop or damage the section
// headers, for which debug/elf and debug/buildinfo refuse a file.
type Executable struct {
	// Arch is as in GOARCH, for those that the runtime can be read on.
	Arch      string
	BuildInfo *debug.BuildInfo
	// BuildID is the linker's, or "".
	BuildID string

	segments []elf.Prog64 // those that are loaded
}

// ReadExecutable reads a file's headers and build information.
func ReadExecutable(file io.ReaderAt) (*Executable, error) {
	var header elf.Header64
	if binary.Read(io.NewSectionReader(file, 0, int64(binary.Size(header))), binary.LittleEndian, &header) != nil ||
		string(header.Ident[:4]) != elf.ELFMAG || header.Phnum > maxSegments {
		return nil, ErrNotGo
	}
	if elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("it is not a program for amd64 or arm64")
	}
	programs := make([]elf.Prog64, header.Phnum)
	if binary.Read(io.NewSectionReader(file, int64(header.Phoff%(1<<62)), int64(binary.Size(programs))), binary.LittleEndian, programs) != nil {
		return nil, ErrNotGo
	}
	machine := elf.Machine(header.Machine)
	e := &Executable{Arch: map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[machine]}
	if e.Arch == "" {
		e.Arch = machine.String()
	}
	for _, p := range programs {
		switch kind := elf.ProgType(p.Type); {
		case max(p.Off, p.Filesz, p.Vaddr, p.Memsz) >= 1<<48:
		case kind == elf.PT_LOAD:
			e.segments = append(e.segments, p)
		case kind == elf.PT_NOTE && e.BuildID == "":
			e.BuildID = buildID(readAt(file, p.Off, min(p.Filesz, maxNoteBytes)))
		}
	}
	budget := uint64(maxSearched)
	for _, p := range slices.Backward(e.segments) {
		if size := min(p.Filesz, budget); isWritable(p) {
			if at, found := searchBuildInfo(file, p.Off, size); found {
				return e, e.readBuildInfo(readAt(file, at, min(p.Off+size-at, maxBuildInfoBytes)))
			}
			budget -= size
		}
	}
	return nil, ErrNotGo
}

func isWritable(p elf.Prog64) bool { return elf.ProgFlag(p.Flags)&elf.PF_W != 0 }

// readAt returns as much as the file has.
func readAt(file io.ReaderAt, offset, size uint64) []byte {
	data := make([]byte, size)
	n, _ := file.ReadAt(data, int64(offset))
	return data[:n]
}

// buildID finds Go's note: the sizes of its name and its text, its type, and then those two.
func buildID(notes []byte) string {
	before, text, found := bytes.Cut(notes, []byte("\x04\x00\x00\x00Go\x00\x00"))
	if !found || len(before) < 4 {
		return ""
	}
	text = text[:min(uint64(len(text)), uint64(binary.LittleEndian.Uint32(before[len(before)-4:])))]
	if !bytes.Contains(text, []byte("/")) { // a real ID is hashes joined by slashes
		return ""
	}
	return string(text)
}

const buildInfoMagic = "\xff Go buildinf:"

// searchBuildInfo returns its offset in the file. The linker aligns it to 16 bytes.
func searchBuildInfo(file io.ReaderAt, offset, size uint64) (at uint64, found bool) {
	const alignment = 16
	chunk := make([]byte, 64<<10)
	for at = (offset + alignment - 1) &^ (alignment - 1); at < offset+size; {
		n, _ := file.ReadAt(chunk[:min(uint64(len(chunk)), offset+size-at)], int64(at))
		if n < alignment {
			break
		}
		for i := 0; i+alignment <= n; i, at = i+alignment, at+alignment {
			if string(chunk[i:i+len(buildInfoMagic)]) == buildInfoMagic {
				return at, true
			}
		}
	}
	return 0, false
}

// readBuildInfo reads a header of 32 bytes, and then the version and the modules, each after its length.
func (e *Executable) readBuildInfo(data []byte) error {
	const headerSize, flags, inline, sentinel = 32, 15, 2, 16
	if len(data) < headerSize {
		return ErrNotGo
	}
	e.BuildInfo = &debug.BuildInfo{GoVersion: "a Go before 1.18"}
	if data[flags]&inline == 0 {
		return nil
	}
	var texts [2][]byte
	data = data[headerSize:]
	for i := range texts {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return fmt.Errorf("%w, or its build information is damaged", ErrNotGo)
		}
		texts[i], data = data[n:][:size], data[n:][size:]
	}
	if modules := texts[1]; len(modules) > 2*sentinel {
		if info, err := debug.ParseBuildInfo(string(modules[sentinel : len(modules)-sentinel])); err == nil {
			e.BuildInfo = info
		}
	}
	const longestVersion = 80
	e.BuildInfo.GoVersion = string(texts[0][:min(len(texts[0]), longestVersion)])
	return nil
}
