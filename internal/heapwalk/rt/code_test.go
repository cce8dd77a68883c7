package rt

import (
	"encoding/binary"
	"slices"
	"testing"
)

func TestReferencesOnARM64(t *testing.T) {
	const start = 0x10ff8
	var code []byte
	for _, instruction := range []uint32{
		0xb0000000, 0x91004000, // ADRP 4096(PC), R0; ADD $16, R0
		0xf0fffffb, 0xf9400b61, // ADRP -4096(PC), R27; MOVD 16(R27), R1
		0x9000003b, 0xf9000761, // ADRP 16384(PC), R27; MOVD R1, 8(R27)
		0x9000001b, 0xb9400761, // a load of four bytes
		0x90000000, 0x91004021, // an ADD to another register
	} {
		code = binary.LittleEndian.AppendUint32(code, instruction)
	}
	var r Runtime
	r.Memory, r.Layout.Arch, r.Text = NewMemory(&copySource{start: start, live: code}), "arm64", Range{start, start + uint64(len(code))}
	var got []uint64
	r.References(func() {}, func(_, target uint64) { got = append(got, target) })
	if want := []uint64{0x11010, 0x10010, 0x15008}; !slices.Equal(got, want) {
		t.Errorf("got %#x, want %#x", got, want)
	}
}
