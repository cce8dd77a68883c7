package leakguard

import "time"

const (
	// starvedDelay is a wait for the processor that a machine with time to spare does not impose.
	starvedDelay = 25 * time.Millisecond
	// leavingWaits is about how many times a restart and a shutdown wait for the processor, one after another.
	leavingWaits = 10
	// longestDelay is the most that a late sample counts as. More is a suspended process.
	longestDelay = 5 * time.Second
	// delayDecay lets the longest of the last twenty or so delays stand for the next.
	delayDecay = 0.97
)

// A delayMeter measures how late samples come, which is how long any goroutine
// of a throttled or overloaded host waits for the processor.
type delayMeter struct {
	highest time.Duration
	// worst is the longest recent delay that was not the only one.
	worst time.Duration
}

func (m *delayMeter) observe(delay time.Duration) {
	delay = min(delay, longestDelay)
	m.worst = max(time.Duration(delayDecay*float64(m.worst)), min(delay, m.highest))
	m.highest = max(time.Duration(delayDecay*float64(m.highest)), delay)
}

// lead is the time that leaving takes.
func (s *snapshot) lead(opts *Options) time.Duration {
	return opts.Restart.Drain + s.shutdownTime(opts)
}

// shutdownTime is the user's figure, and the waits for the processor that a starved host adds.
func (s *snapshot) shutdownTime(opts *Options) time.Duration {
	if s.delay < starvedDelay {
		return opts.Restart.ShutdownTime
	}
	return opts.Restart.ShutdownTime + leavingWaits*s.delay
}
