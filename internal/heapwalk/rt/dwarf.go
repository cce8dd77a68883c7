package rt

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"debug/dwarf"
	"encoding/binary"
	"io"
	"os"
	"reflect"
	"strings"
)

// A Member is a field, and the name of the struct that declares it, with its import path. That is "" if it has no name.
type Member struct{ Struct, Field string }

// Members names the fields on the way from a package variable to a word. The first offset is into the variable, and
// each further one into what the word before it points to. It gives as many as the binary's DWARF does, if it has any.
//
// The linker leaves out the descriptor of a type that only variables have, so nothing else has these names.
func (r *Runtime) Members(symbol string, offsets []uint64, pause Pause) (members []Member) {
	file, err := os.Open(r.Executable)
	if err != nil {
		return nil
	}
	defer file.Close()
	d := newDebugInfo(executable{file, make([]byte, sectionHeaderSize)}, pause)
	t := d.typeOf(d.variable(symbol))
	for i, offset := range offsets {
		if i > 0 {
			if t.tag() != dwarf.TagPointerType {
				break
			}
			t = d.typeOf(t)
		}
		for t.tag() == dwarf.TagStructType && len(members) < maxNesting {
			field, start := t.fieldAt(offset)
			member := Member{Field: nameOf(field)}
			if name := nameOf(t[0]); !strings.HasPrefix(name, "struct {") {
				member.Struct = name
			}
			members, t, offset = append(members, member), d.typeOf(entry{field}), offset-start
		}
	}
	return members
}

func nameOf(e *dwarf.Entry) string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

// An entry is one of the DWARF's, and then its children. It is empty if it could not be read.
type entry []*dwarf.Entry

// goKind is the attribute in which Go's linker gives a type's reflect.Kind. It describes slices and the like as structs.
const goKind = dwarf.Attr(0x2900)

func (e entry) tag() dwarf.Tag {
	if len(e) == 0 || (e[0].Tag == dwarf.TagStructType && (len(e) == 1 || e[0].Val(goKind) != int64(reflect.Struct))) {
		return 0
	}
	return e[0].Tag
}

// fieldAt returns the last field of a struct that starts at or before an offset.
func (e entry) fieldAt(offset uint64) (field *dwarf.Entry, start uint64) {
	field = e[1]
	for _, child := range e[1:] {
		if at, _ := child.Val(dwarf.AttrDataMemberLoc).(int64); uint64(at) <= offset {
			field, start = child, uint64(at)
		}
	}
	return field, start
}

// debugInfo reads single entries of .debug_info through a small window. debug/elf would inflate all of it into the heap.
type debugInfo struct {
	abbreviations []byte
	info          sectionReader
	unit          []byte
}

const (
	windowSize = 16 << 10 // a struct's entry with its fields, unless it has hundreds
	// unitHeader is that of a unit of version 4 and 8-byte addresses, after its length.
	unitHeader = "\x04\x00\x00\x00\x00\x00\x08"
)

func newDebugInfo(e executable, pause Pause) *debugInfo {
	d := &debugInfo{info: sectionReader{file: e.file, pause: pause, window: bufio.NewReaderSize(nil, windowSize), raw: bufio.NewReader(nil)}}
	d.info.open(e.section(".debug_abbrev"))
	d.abbreviations = bytes.Clone(d.info.at(0))
	d.info.open(e.section(".debug_info"))
	return d
}

// variable finds an entry by its name and the start of its location, which follow its one byte of abbreviation.
func (d *debugInfo) variable(symbol string) entry {
	const locationSize, opAddr = "\x09", "\x03"
	pattern := []byte(symbol + "\x00" + locationSize + opAddr)
	for offset := uint64(0); ; {
		window := d.info.at(offset)
		if len(window) <= len(pattern) {
			return nil
		}
		i := bytes.Index(window[1:], pattern)
		if i < 0 {
			offset += uint64(len(window) - len(pattern))
			continue
		}
		if e := d.entryAt(offset + uint64(i)); e.tag() == dwarf.TagVariable && nameOf(e[0]) == symbol {
			return e
		}
		offset += uint64(i) + 1
	}
}

// typeOf returns the type that an entry refers to, behind any typedefs.
func (d *debugInfo) typeOf(e entry) entry {
	for range maxNesting {
		if len(e) == 0 {
			break
		}
		offset, ok := e[0].Val(dwarf.AttrType).(dwarf.Offset)
		if !ok {
			break
		}
		if e = d.entryAt(uint64(offset)); e.tag() != dwarf.TagTypedef {
			return e
		}
	}
	return nil
}

// entryAt makes a unit of the window at an offset. Go's references count from the start of the section, and so stay right.
func (d *debugInfo) entryAt(offset uint64) (e entry) {
	window := d.info.at(offset)
	d.unit = binary.LittleEndian.AppendUint32(d.unit[:0], uint32(len(unitHeader)+len(window)))
	d.unit = append(append(d.unit, unitHeader...), window...)
	data, err := dwarf.New(d.abbreviations, nil, nil, d.unit, nil, nil, nil, nil)
	if err != nil {
		return nil
	}
	for entries := data.Reader(); len(e) == 0 || e[0].Children; {
		next, err := entries.Next()
		if next == nil || err != nil {
			return nil
		}
		if next.Tag == 0 {
			break
		}
		e = append(e, next)
	}
	return e
}

// A sectionReader reads a section that may be compressed. To go back it starts again.
type sectionReader struct {
	file        *os.File
	section     section
	pause       Pause
	raw, window *bufio.Reader
	inflater    io.Reader
	offset      uint64
}

func (s *sectionReader) open(section section) {
	s.section, s.offset = section, 0
	s.raw.Reset(io.NewSectionReader(s.file, int64(section.Start), int64(section.Size())))
	if s.window.Reset(s.raw); !section.compressed {
		return
	}
	_, err := s.raw.Discard(compressionHeaderSize)
	if used, ok := s.inflater.(zlib.Resetter); ok && err == nil {
		err = used.Reset(s.raw, nil)
	} else if err == nil {
		s.inflater, err = zlib.NewReader(s.raw)
	}
	if s.window.Reset(s.inflater); err != nil {
		s.window.Reset(bytes.NewReader(nil))
	}
}

// at returns the window that starts at an offset. It is short at the section's end, or where that cannot be read.
func (s *sectionReader) at(offset uint64) []byte {
	if offset < s.offset {
		s.open(s.section)
	}
	for s.offset < offset {
		s.pause()
		n, err := s.window.Discard(int(min(offset-s.offset, windowSize)))
		if s.offset += uint64(n); err != nil {
			return nil
		}
	}
	window, _ := s.window.Peek(windowSize)
	return window
}
