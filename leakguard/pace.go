package leakguard

import (
	"time"

	"github.com/leakguard/go-leakguard/internal/sample"
)

// A start-up can go from nothing to the limit between two ordinary samples,
// so under a memory limit the first minutes are watched closely.
const (
	startUp, startUpGap = time.Minute, 100 * time.Millisecond
	warmUp, warmUpGap   = 10 * time.Minute, time.Second

	// Above shortShare of a limit, one burst is enough to reach it.
	shortShare, shortGap = 0.9, 3 * time.Second
	// At the latest pace, this many samples are taken before the limit.
	samplesBeforeLimit = 8
	// closestGap is real time under any Speedup: closer watching would cost too much.
	closestGap = 20 * time.Millisecond
)

// nextSample returns the wait before the sample after now.
func nextSample(opts *Options, before, now *snapshot) time.Duration {
	gap := opts.Interval
	if now.states[sample.Memory].reading.Limit > 0 {
		switch age := seconds(now.t); {
		case age < opts.scaled(startUp):
			gap = opts.scaled(startUpGap)
		case age < opts.scaled(warmUp):
			gap = opts.scaled(warmUpGap)
		}
	}
	for _, i := range [...]int{sample.Memory, sample.FDs, sample.Threads, sample.PIDs} {
		was, is := &before.states[i].reading, &now.states[i].reading
		// Above the limit, it is a budget and nothing is about to be killed.
		if !is.Known || is.Limit == 0 || is.Value > is.Limit {
			continue
		}
		if is.Judged > shortShare*is.Limit {
			gap = min(gap, opts.scaled(shortGap))
		}
		if rise := is.Value - was.Value; was.Known && rise > 0 {
			left := (is.Limit - is.Value) / rise * (now.t - before.t)
			gap = min(gap, max(opts.scaled(startUpGap), seconds(left/samplesBeforeLimit)))
		}
	}
	return min(opts.Interval, max(gap, closestGap))
}
