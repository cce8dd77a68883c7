package rt

import "testing"

// A copySource serves a copy of some bytes, and takes a new one after Expire.
type copySource struct {
	start      uint64
	live, copy []byte
	calls      int
}

func (s *copySource) Window(uint64, uint64) (uint64, []byte) {
	if s.calls++; s.copy == nil {
		s.copy = append(s.copy, s.live...)
	}
	return s.start, s.copy
}

func (s *copySource) Expire() { s.copy = nil }

func TestASourceIsAskedOnceForAWindow(t *testing.T) {
	source := &copySource{start: 0x1000, live: []byte("\x01\x02\x03\x04\x05\x06\x07\x08key")}
	m := NewMemory(source)
	got := [...]uint64{m.Word(0x1000), m.Uint32(0x1001), m.Uint16(0x1006), m.Uint8(0x1002)}
	if want := [...]uint64{0x0807060504030201, 0x05040302, 0x0807, 3}; got != want || m.constantString(0x1008, 3) != "key" || source.calls != 1 {
		t.Errorf("got %#x in %d calls, want %#x in one", got, source.calls, want)
	}
	source.live[0] = 9
	if m.Expire(); m.Uint8(0x1000) != 9 {
		t.Error("a load after Expire saw the old copy")
	}
}

func TestALoadOutsideTheSourceIsAFault(t *testing.T) {
	m := NewMemory(&copySource{start: 0x1000, live: make([]byte, 16)})
	for addr, readable := range map[uint64]bool{0: false, 0xfff: false, 0x1000: true, 0x1008: true, 0x1009: false, 1<<64 - 4: false} {
		if Try(func() { m.Word(addr) }) != readable {
			t.Errorf("%#x: want readable %v", addr, readable)
		}
	}
}
