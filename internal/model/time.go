package model

import "time"

// Forever is a wait that no process outlives.
const Forever = 100 * 365 * 24 * time.Hour

// Seconds converts seconds to a duration, without overflow.
func Seconds(s float64) time.Duration {
	return time.Duration(max(-Forever.Seconds(), min(s, Forever.Seconds())) * float64(time.Second))
}

// A Speedup divides built-in times, for demos and tests. Real work, such as a
// write to disk or a trace, is no faster, so its times are not divided.
type Speedup float64

// Scale applies the speedup to a built-in time.
func (s Speedup) Scale(d time.Duration) time.Duration { return time.Duration(float64(d) / float64(s)) }
