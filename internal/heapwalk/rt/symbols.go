package rt

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
)

// Offsets in a 64-bit ELF file. debug/elf would read the whole table into memory.
const (
	elfSections, elfSectionCount, elfSectionNames, elfHeaderSize = 0x28, 0x3c, 0x3e, 64
	sectionFlags, flagCompressed, compressionHeaderSize          = 8, 0x800, 24
	sectionOffset, sectionSize, sectionHeaderSize                = 24, 32, 64
	symbolInfo, symbolValue, symbolSize, symbolEntrySize         = 4, 8, 16, 24
	symbolObject                                                 = 1
	symbolsPerRead                                               = 256
)

// Symbol returns the name and the extent of the package variable that holds addr, or "" if the binary is stripped or unreadable.
func (r *Runtime) Symbol(addr uint64, pause Pause) (symbol string, extent Range) {
	file, err := os.Open(r.Executable)
	if err != nil {
		return "", Range{}
	}
	defer file.Close()
	e := executable{file, make([]byte, symbolsPerRead*symbolEntrySize)}
	symbols, names := e.section(".symtab").Range, e.section(".strtab").Start

	// A position-independent binary is not where its file says, which runtime.text corrects.
	var bias uint64
	e.eachSymbol(symbols, pause, func(name, value, size uint64, object bool) bool {
		found := size == 0 && !object && value%osPage == r.Text.Start%osPage && e.nameAt(names+name) == "runtime.text"
		if found {
			bias = r.Text.Start - value
		}
		return !found
	})
	e.eachSymbol(symbols, pause, func(name, value, size uint64, object bool) bool {
		if object && addr-(value+bias) < size {
			symbol, extent = e.nameAt(names+name), Range{value + bias, value + bias + size}
		}
		return symbol == ""
	})
	return symbol, extent
}

type executable struct {
	file   *os.File
	buffer []byte
}

// read fills b, with zeros where the file cannot be read.
func (e executable) read(b []byte, offset uint64) bool {
	n, _ := e.file.ReadAt(b, int64(offset))
	clear(b[n:])
	return n == len(b)
}

// A section is a part of the file.
type section struct {
	Range
	compressed bool
}

// section returns the one of a name, which is empty if there is none.
func (e executable) section(name string) section {
	le, b := binary.LittleEndian, e.buffer[:elfHeaderSize]
	e.read(b, 0)
	sections, count := le.Uint64(b[elfSections:]), le.Uint16(b[elfSectionCount:])
	e.read(b, sections+uint64(le.Uint16(b[elfSectionNames:]))*sectionHeaderSize)
	names := le.Uint64(b[sectionOffset:])
	for i := range uint64(count) {
		if e.read(b, sections+i*sectionHeaderSize); e.nameAt(names+uint64(le.Uint32(b))) == name {
			start := le.Uint64(b[sectionOffset:])
			return section{Range{start, start + le.Uint64(b[sectionSize:])}, le.Uint64(b[sectionFlags:])&flagCompressed != 0}
		}
	}
	return section{}
}

func (e executable) eachSymbol(symbols Range, pause Pause, visit func(name, value, size uint64, object bool) bool) {
	le := binary.LittleEndian
	for at := symbols.Start; at < symbols.End; at += uint64(len(e.buffer)) {
		b := e.buffer[:min(uint64(len(e.buffer)), symbols.End-at)]
		if pause(); !e.read(b, at) {
			return
		}
		for ; len(b) >= symbolEntrySize; b = b[symbolEntrySize:] {
			if !visit(uint64(le.Uint32(b)), le.Uint64(b[symbolValue:]), le.Uint64(b[symbolSize:]), b[symbolInfo]&0xf == symbolObject) {
				return
			}
		}
	}
}

func (e executable) nameAt(offset uint64) string {
	var b [maxName]byte
	e.read(b[:], offset)
	name, _, _ := bytes.Cut(b[:], []byte{0})
	return string(name)
}

// ShortName drops the directories from the name of a function or a variable.
func ShortName(symbol string) string {
	name, _, _ := strings.Cut(symbol, "[") // type arguments may hold paths
	return symbol[strings.LastIndexByte(name, '/')+1:]
}

// PackageOf returns the import path in the name of a function or a variable.
func PackageOf(symbol string) string {
	short := ShortName(symbol)
	pkg, _, _ := strings.Cut(short, ".")
	return strings.ReplaceAll(symbol[:len(symbol)-len(short)+len(pkg)], "%2e", ".")
}
