package main

import (
	"encoding/binary"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

// A corruptSource is this process's memory, with wrong values far more often than any race gives them.
// Its zero value corrupts nothing.
type corruptSource struct {
	mask, state, previous uint64
	corruptions           int
	buffer                [rt.WordSize]byte
}

// corrupt makes one load in every wrong. It must be a power of two.
func (c *corruptSource) corrupt(every, seed uint64) {
	c.mask, c.state = every-1, seed*0x9e3779b97f4a7c15|1
}

// Window is as narrow as the load, so that each has its own chance. A bad address faults as it does with no source.
func (c *corruptSource) Window(addr, size uint64) (start uint64, data []byte) {
	var self rt.Memory
	var value uint64
	switch size {
	case 1:
		value = self.Uint8(addr)
	case 2:
		value = self.Uint16(addr)
	case 4:
		value = self.Uint32(addr)
	default:
		value = self.Word(addr)
	}
	binary.LittleEndian.PutUint64(c.buffer[:], c.spoil(value))
	return addr, c.buffer[:size]
}

func (*corruptSource) Expire() {}

func (c *corruptSource) spoil(v uint64) uint64 {
	c.state ^= c.state << 13
	c.state ^= c.state >> 7
	c.state ^= c.state << 17
	if c.state == 0 || c.state>>8&c.mask != 0 {
		c.previous = v
		return v
	}
	c.corruptions++
	noise := c.state >> 40
	switch c.state % 5 {
	case 0:
		return c.state
	case 1:
		return v ^ 1<<(noise%48)
	case 2:
		return c.previous
	case 3:
		return 0
	}
	return v + noise%64*rt.WordSize
}
