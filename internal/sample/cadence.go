package sample

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// A start-up can go from nothing to the limit between two ordinary samples,
// so under a memory limit the first minutes are watched closely.
const (
	firstMinute, firstMinuteGap = time.Minute, 100 * time.Millisecond
	warmUp, warmUpGap           = 10 * time.Minute, time.Second

	// Above shortShare of a limit, one burst is enough to reach it.
	shortShare, shortGap = 0.9, 3 * time.Second
	// At the latest pace, this many samples are taken before the limit.
	samplesBeforeLimit = 8
	// closestGap is real time under any Speedup: closer watching would cost too much.
	closestGap = 20 * time.Millisecond

	// longestDelay is the most that a late sample counts as. More is a suspended process.
	longestDelay = 5 * time.Second
	// delayDecay lets the longest of the last twenty or so delays stand for the next.
	delayDecay = 0.97
)

// A Cadence says when to take the next sample, and measures how late samples come.
type Cadence struct {
	Interval time.Duration
	Speedup  model.Speedup

	lastTime float64
	last     [model.BuiltinCount]model.Reading
	// longest is the longest recent delay, and recurring the longest that was not the only one.
	longest, recurring time.Duration
}

// Next returns the wait after a sample that was taken at t seconds.
func (c *Cadence) Next(t float64, s *model.Sample) time.Duration {
	gap, scale := c.Interval, c.Speedup.Scale
	if s.Readings[model.MemoryIndex].Limit > 0 {
		switch age := model.Seconds(t); {
		case age < scale(firstMinute):
			gap = scale(firstMinuteGap)
		case age < scale(warmUp):
			gap = scale(warmUpGap)
		}
	}
	for _, i := range [...]int{model.MemoryIndex, model.FDsIndex, model.ThreadsIndex, model.PIDsIndex} {
		was, is := &c.last[i], &s.Readings[i]
		// Above the limit, it is a budget and nothing is about to be killed.
		if !is.Known || is.Limit == 0 || is.Value > is.Limit {
			continue
		}
		if is.Judged > shortShare*is.Limit {
			gap = min(gap, scale(shortGap))
		}
		if rise := is.Value - was.Value; was.Known && rise > 0 {
			left := (is.Limit - is.Value) / rise * (t - c.lastTime)
			gap = min(gap, max(scale(firstMinuteGap), model.Seconds(left/samplesBeforeLimit)))
		}
	}
	c.lastTime, c.last = t, s.Readings
	return min(c.Interval, max(gap, closestGap))
}

// Late takes in how late a sample is. It returns how long any goroutine of the
// host may have to wait for the processor, or 0 if the host is not starved.
func (c *Cadence) Late(delay time.Duration) time.Duration {
	// starved is a wait that a machine with time to spare does not impose.
	const starved = 25 * time.Millisecond
	delay = min(delay, longestDelay)
	c.recurring = max(time.Duration(delayDecay*float64(c.recurring)), min(delay, c.longest))
	c.longest = max(time.Duration(delayDecay*float64(c.longest)), delay)
	if c.recurring < starved {
		return 0
	}
	return c.recurring
}
