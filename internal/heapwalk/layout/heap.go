package layout

// The heap's geometry is the same in every layout, which the generator checks. It is constant because the walker
// shifts and divides by it for each pointer.
const (
	WordSize   = 8
	PageShift  = 13
	PageSize   = 1 << PageShift
	ArenaShift = 26
	// AddressBits bounds the addresses that the runtime maps.
	AddressBits = 48
	// Arenas is the length of the runtime's table of arenas, which has one level on Linux.
	Arenas = 1 << (AddressBits - ArenaShift)

	// MaxSmall is the largest object whose pointers are in a bitmap at the end of its page. A larger one has a type.
	MaxSmall   = 512
	BitmapSize = PageSize / WordSize / 8
	// HeaderSize is the room for that type before the object's data.
	HeaderSize = 8
	// MaxClassSize is the largest size class. A larger object has a span to itself, which holds its type.
	MaxClassSize = 32 << 10
)

// ClassSize is the size of the object that holds a value with pointers, of at most MaxSmall bytes.
func ClassSize(size uint64) uint64 {
	switch {
	case size <= 32:
		return (size + 7) &^ 7
	case size <= 256:
		return (size + 15) &^ 15
	}
	return (size + 31) &^ 31
}
