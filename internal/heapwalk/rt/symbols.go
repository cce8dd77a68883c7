package rt

import (
	"bytes"
	"encoding/binary"
	"os"
)

// Offsets in a 64-bit ELF file. debug/elf would read the whole table into memory.
const (
	elfSections, elfSectionCount, elfHeaderSize                             = 0x28, 0x3c, 64
	sectionType, sectionOffset, sectionSize, sectionLink, sectionHeaderSize = 4, 24, 32, 40, 64
	symbolInfo, symbolValue, symbolSize, symbolEntrySize                    = 4, 8, 16, 24
	sectionSymbols, symbolObject                                            = 2, 1
	symbolsPerRead                                                          = 256
)

// Symbol returns the name of the package variable that holds addr, or "" if the binary is stripped or unreadable.
func (r *Runtime) Symbol(addr uint64, pause Pause) string {
	file, err := os.Open(r.Executable)
	if err != nil {
		return ""
	}
	defer file.Close()
	e := executable{file, make([]byte, symbolsPerRead*symbolEntrySize)}
	symbols, names := e.symbolTable()

	// A position-independent binary is not where its file says, which runtime.text corrects.
	var bias uint64
	e.eachSymbol(symbols, pause, func(name, value, size uint64, object bool) bool {
		found := size == 0 && !object && value%osPage == r.Text.Start%osPage && e.nameAt(names+name) == "runtime.text"
		if found {
			bias = r.Text.Start - value
		}
		return !found
	})
	var symbol string
	e.eachSymbol(symbols, pause, func(name, value, size uint64, object bool) bool {
		if object && addr-(value+bias) < size {
			symbol = e.nameAt(names + name)
		}
		return symbol == ""
	})
	return symbol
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

// symbolTable returns where the symbols and their names are in the file.
func (e executable) symbolTable() (symbols Range, names uint64) {
	le, b := binary.LittleEndian, e.buffer[:elfHeaderSize]
	e.read(b, 0)
	sections, count := le.Uint64(b[elfSections:]), le.Uint16(b[elfSectionCount:])
	for i := range uint64(count) {
		if e.read(b, sections+i*sectionHeaderSize); le.Uint32(b[sectionType:]) == sectionSymbols {
			symbols.Start = le.Uint64(b[sectionOffset:])
			symbols.End = symbols.Start + le.Uint64(b[sectionSize:])
			e.read(b, sections+uint64(le.Uint32(b[sectionLink:]))*sectionHeaderSize)
			return symbols, le.Uint64(b[sectionOffset:])
		}
	}
	return Range{}, 0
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
