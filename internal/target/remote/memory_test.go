package remote

import (
	bytesorder "encoding/binary"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// TestASourceGivesWhatMemoryHolds loads at random from memory that has holes and changes, through caches that are too small.
func TestASourceGivesWhatMemoryHolds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the caches are mapped only on Linux")
	}
	const base, size, constants, page = 1 << 30, 256 << 10, 30 << 10, 4096
	random, memory := rand.New(rand.NewPCG(1, 2)), make([]byte, size+8)
	for i := range memory {
		memory[i] = byte(random.Uint32())
	}
	mapped := func(addr uint64) bool { return addr-base < size && addr/page%7 != 3 }
	s := &source{size: 16 << 10, space: &addressSpace{
		constants: rt.Range{Start: base + 100, End: base + constants},
		readFile:  func(run) bool { return false },
		read: func(runs []run) (n int) {
			if len(runs) > maxRuns {
				t.Fatalf("%d runs in one call", len(runs))
			}
			for _, r := range runs {
				if !mapped(r.addr) {
					break
				}
				n += copy(r.data, memory[r.addr-base:])
			}
			return n
		},
	}}
	defer s.release()
	m, addr := rt.NewMemory(s), uint64(base)
	for range 100_000 {
		switch random.IntN(20) {
		case 0:
			memory[constants+random.IntN(size-constants)]++
			m.Expire()
		case 1, 2:
			s.Want(base+random.Uint64N(size+page), 1+random.Uint64N(600))
		case 3, 4, 5:
			addr = base - page + random.Uint64N(size+2*page)
		}
		addr += random.Uint64N(200)
		var got uint64
		if ok := rt.Try(func() { got = m.Word(addr) }); ok != (mapped(addr) && mapped(addr+7)) {
			t.Fatalf("%#x was read: %t", addr, ok)
		} else if ok && got != bytesorder.LittleEndian.Uint64(memory[addr-base:]) {
			t.Fatalf("%#x reads as %#x", addr, got)
		}
	}
}
