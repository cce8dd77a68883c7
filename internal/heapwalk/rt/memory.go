package rt

import (
	"encoding/binary"
	"runtime"
	"strings"
	"unsafe"
)

// A Memory is the address space of a process. The zero Memory is this process's, and loads from it directly.
// Any other is for one goroutine at a time.
type Memory struct{ window *window }

// A Source supplies the bytes of a Memory that cannot be loaded directly.
type Source interface {
	// Window returns a run of memory that includes the size bytes at addr, and the address where it starts.
	// Loads are served from it until one falls outside. It returns no data if those bytes cannot be read.
	Window(addr, size uint64) (start uint64, data []byte)

	// Expire drops any copy of memory that can change. A new pointer must not lead to an old copy of its object.
	Expire()
}

// A Batcher is a Source for which many places cost less together than one by one.
type Batcher interface {
	// Want notes that some bytes will soon be loaded.
	Want(addr, size uint64)
}

// A window is the last answer of a Source.
type window struct {
	source  Source
	batcher Batcher // the source, if it is one
	start   uint64
	data    []byte
}

// NewMemory returns the Memory that a source supplies.
func NewMemory(source Source) Memory {
	batcher, _ := source.(Batcher)
	return Memory{&window{source: source, batcher: batcher}}
}

// Batches reports whether Want may be called.
func (m Memory) Batches() bool { return m.window != nil && m.window.batcher != nil }

// Want is [Batcher.Want].
func (m Memory) Want(addr, size uint64) { m.window.batcher.Want(addr, size) }

// Word loads the eight bytes at addr. It and the narrower loads are just small enough to be inlined.
//
//go:norace
//go:nocheckptr
func (m Memory) Word(addr uint64) uint64 {
	if m.window == nil {
		return *(*uint64)(unsafe.Add(nil, addr))
	}
	return m.window.load(addr, 8)
}

// Uint32 loads the four bytes at addr.
//
//go:norace
//go:nocheckptr
func (m Memory) Uint32(addr uint64) uint64 {
	if m.window == nil {
		return uint64(*(*uint32)(unsafe.Add(nil, addr)))
	}
	return m.window.load(addr, 4)
}

// Uint16 loads the two bytes at addr.
//
//go:norace
//go:nocheckptr
func (m Memory) Uint16(addr uint64) uint64 {
	if m.window == nil {
		return uint64(*(*uint16)(unsafe.Add(nil, addr)))
	}
	return m.window.load(addr, 2)
}

// Uint8 loads the byte at addr.
//
//go:norace
//go:nocheckptr
func (m Memory) Uint8(addr uint64) uint64 {
	if m.window == nil {
		return uint64(*(*uint8)(unsafe.Add(nil, addr)))
	}
	return m.window.load(addr, 1)
}

// Prefetch brings the word at addr into the processor's cache, if this is the process's own memory. It may fault.
// The caller must use the result, or the compiler drops the load.
//
//go:norace
//go:nocheckptr
func (m Memory) Prefetch(addr uint64) uint64 {
	if m.window == nil {
		return *(*uint64)(unsafe.Add(nil, addr))
	}
	return 0
}

// constantString returns text that never changes. It allocates nothing for this process.
func (m Memory) constantString(addr, size uint64) string {
	if m.window == nil {
		return unsafe.String((*byte)(unsafe.Add(nil, addr)), size)
	}
	text := make([]byte, size)
	for i := range size {
		text[i] = byte(m.Uint8(addr + i))
	}
	return string(text)
}

// Expire makes later loads see memory as it is now. A reader calls it at each pause.
func (m Memory) Expire() {
	if m.window != nil {
		m.window.data = nil
		m.window.source.Expire()
	}
}

func (w *window) load(addr, size uint64) uint64 {
	if !w.has(addr, size) {
		if w.start, w.data = w.source.Window(addr, size); !w.has(addr, size) {
			panic(unreadable{})
		}
	}
	switch b := w.data[addr-w.start:]; size {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	default:
		return uint64(b[0])
	}
}

func (w *window) has(addr, size uint64) bool {
	offset, length := addr-w.start, uint64(len(w.data))
	return offset < length && size <= length-offset
}

// unreadable is the panic of a load that a Source cannot serve.
type unreadable struct{}

func (unreadable) Error() string { return "the memory cannot be read" }

// Try runs f and reports whether it ended without a memory fault. Any other panic goes on.
func Try(f func()) (ok bool) {
	defer func() {
		if r := recover(); r != nil && !isMemoryFault(r) {
			panic(r)
		}
	}()
	f()
	return true
}

func isMemoryFault(recovered any) bool {
	err, ok := recovered.(runtime.Error)
	return recovered == unreadable{} || (ok && strings.Contains(err.Error(), "invalid memory address"))
}
