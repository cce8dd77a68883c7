package mark

import (
	"errors"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

const (
	pagesPerArena = 1 << (rt.ArenaShift - rt.PageShift)
	arenaEntries  = 1 << 12
)

var errOutgrown = errors.New("the heap outgrew the memory reserved for the walk")

// heap finds objects and keeps their marks.
//
// The runtime maps the heap in arenas of 64 MiB, and gives out runs of their 8 KiB pages as spans. A span holds
// objects of one size, so an address and its span give the object. The collector's own marks are of no use to a walk,
// since each cycle starts them afresh.
//
// heap copies what it needs of each span into 16 bytes a page, which stay in the processor's cache where the
// runtime's spans would not.
type heap struct {
	rt        *rt.Runtime
	arenas    []arenaEntry // a hash table
	pages     []page
	marks     []uint8
	usedPages uint32
	usedMarks uint32
	cycle     uint16 // never 0; a span is freed only by a collection, so a page read in this cycle is right
}

type arenaEntry struct{ number, firstPage uint32 }

type page struct {
	marks      uint32 // where the span's marks start
	reciprocal uint32 // 2³² / size, rounded up
	size       uint16 // of an object; 0 in a large span
	objects    uint16
	cycle      uint16
	position   uint8 // of the page in its span
	flags      uint8
}

// A page's other flags are those of [rt.Runtime.MaybeSampled], with the first joined to the second.
const pageNoScan = 1

// An object is an allocation and its mark.
type object struct {
	rt.Object
	markByte uint32
	markBit  uint8
	flags    uint8
}

func (o *object) maybeSampled() bool { return o.flags&max(o.markBit, pageNoScan<<1) != 0 }

func (h *heap) setCycle(collections uint64) { h.cycle = uint16(collections%0xffff) + 1 }

func (h *heap) marked(o *object) bool { return h.marks[o.markByte]&o.markBit != 0 }

func (h *heap) mark(o *object) { h.marks[o.markByte] |= o.markBit }

func (h *heap) unmark(o *object) { h.marks[o.markByte] &^= o.markBit }

// find sets o to the object that addr points into.
func (h *heap) find(addr uint64, o *object) bool {
	var p *page
	if a := h.arenas[addr>>rt.ArenaShift%arenaEntries]; uint64(a.number) == addr>>rt.ArenaShift && a.number != 0 {
		p = &h.pages[a.firstPage+uint32(addr>>rt.PageShift%pagesPerArena)]
	} else if p = h.pageOf(addr); p == nil {
		return false
	}
	if p.cycle != h.cycle || p.size == 0 {
		return h.findInSpan(addr, p, o)
	}
	return p.object(addr, o)
}

// object divides by multiplying, as the runtime does. The end of a span, after its last object, is waste or bitmaps.
func (p *page) object(addr uint64, o *object) bool {
	offset := addr%rt.PageSize + uint64(p.position)<<rt.PageShift
	i := offset * uint64(p.reciprocal) >> 32
	o.Base, o.Size, o.NoScan = addr-offset+i*uint64(p.size), uint64(p.size), p.flags&pageNoScan != 0
	o.markByte, o.markBit, o.flags = p.marks+uint32(i/8), 1<<(i%8), p.flags
	return i < uint64(p.objects)
}

// pageOf returns nil outside the heap. An arena gets its pages once a pointer leads to one of its spans.
func (h *heap) pageOf(addr uint64) *page {
	number := addr >> rt.ArenaShift
	if number == 0 || number >= 1<<32 {
		return nil
	}
	for i := number; ; i++ { // the table is at most half full
		a := &h.arenas[i%arenaEntries]
		if a.number == 0 {
			if _, ok := h.rt.SpanOf(addr); !ok {
				return nil
			}
			if int(h.usedPages) == len(h.pages) {
				panic(abort{errOutgrown})
			}
			*a = arenaEntry{uint32(number), h.usedPages}
			h.usedPages += pagesPerArena
		}
		if uint64(a.number) == number {
			return &h.pages[a.firstPage+uint32(addr>>rt.PageShift%pagesPerArena)]
		}
	}
}

// findInSpan asks the runtime, and brings p up to date. A span's first page says where its marks are.
func (h *heap) findInSpan(addr uint64, p *page, o *object) bool {
	s, ok := h.rt.SpanOf(addr)
	if !ok {
		return false
	}
	first := h.pageOf(s.Start)
	if first == nil {
		return false
	}
	now := page{marks: first.marks, objects: uint16(s.Objects), cycle: h.cycle}
	if s.NoScan {
		now.flags |= pageNoScan
	}
	if s.HasSpecials {
		sampled := h.rt.MaybeSampled(s)
		now.flags |= sampled&^pageNoScan | sampled&pageNoScan<<1
	}
	if !s.Large {
		now.size, now.reciprocal = uint16(s.ObjectSize), ^uint32(0)/uint32(s.ObjectSize)+1
	}
	// The sweeper frees an empty span, and its pages may come back as part of another.
	if first.cycle == 0 || first.position != 0 || first.size != now.size || first.objects != now.objects {
		now.marks = h.newMarks(s.Objects)
	}
	*first = now
	if s.Large {
		*o = object{rt.Object{Base: s.Start, Size: s.ObjectSize, NoScan: s.NoScan}, now.marks, 1, now.flags}
		return true
	}
	now.position = uint8((addr - s.Start) >> rt.PageShift)
	*p = now
	return p.object(addr, o)
}

func (h *heap) newMarks(objects uint64) uint32 {
	start := h.usedMarks
	if h.usedMarks += uint32(objects+7) / 8; int(h.usedMarks) > len(h.marks) {
		panic(abort{errOutgrown})
	}
	return start
}
