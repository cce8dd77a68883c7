package sample

import (
	"math"
	"sync/atomic"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// The pace of filling is measured over fillWindow, and a shorter wait than leastStill is no stop. Both are seconds before Speedup.
	fillWindow, leastStill = 120, 60
	// leastRises is how often a length must have risen to be trusted. A copy of a slice's header stays as it was.
	leastRises = 2
	// A slice has stopped once it has been still for stillRatio times as long as ever before.
	stillRatio = 2
)

// A lengthMeter follows the length of a growing array, once a walk of the heap has found the slice that holds it.
type lengthMeter struct {
	slices atomic.Pointer[[]model.SliceReader]

	// length and capacity are the last that were read, in bytes. rises counts those of the length.
	length, capacity float64
	rises            int
	// rose is when the length last did, and longestWait the longest that it had been still before.
	rose, longestWait float64
	// window is where the present fillWindow began, and fastest the highest pace of one, at this capacity or the one before.
	window  step
	fastest [2]float64
}

// WatchSlices gives the slices that were last seen to grow. It is safe for other goroutines.
func (s *Sampler) WatchSlices(slices []model.SliceReader) { s.stepwise.length.slices.Store(&slices) }

// observe reads the slice whose array has that size. It reports whether there is one whose length can be trusted.
func (m *lengthMeter) observe(t, size, speedup float64) bool {
	length, capacity := m.read(size)
	switch {
	case capacity == 0:
		return false
	case capacity != m.capacity:
		m.rose, m.window, m.fastest = t, step{t, length}, [2]float64{0, m.fastest[0]}
	case length > m.length:
		m.rises, m.rose, m.longestWait = m.rises+1, t, max(m.longestWait, t-m.rose)
	}
	m.length, m.capacity = length, capacity
	if took := t - m.window.at; took >= fillWindow/speedup {
		m.window, m.fastest[0] = step{t, length}, max(m.fastest[0], (length-m.window.size)/took)
	}
	return m.rises >= leastRises
}

func (m *lengthMeter) read(size float64) (length, capacity float64) {
	if slices := m.slices.Load(); slices != nil {
		for _, read := range *slices {
			if length, capacity := read(); math.Abs(capacity-size) <= sameSize*size && length <= capacity {
				return length, capacity
			}
		}
	}
	return 0, 0
}

// stopped reports whether the length has been still for longer than its own unevenness explains.
func (m *lengthMeter) stopped(t, speedup float64) bool {
	return t-m.rose > max(leastStill/speedup, stillRatio*m.longestWait)
}

// refine times a fatal step by the room that is left in the array, and not by the clock.
func (m *lengthMeter) refine(t float64, c *model.Stepwise) {
	if room := m.capacity - m.length; c.FatalNext {
		c.Measured, c.FatalAt, c.Earliest = true, t+room/c.Rate, t+soonest*room/max(c.Rate, m.fastest[0], m.fastest[1])
	}
}
