package detect

import (
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// surprise is how far the next peak may pass those before it, as a share of how much they vary.
	surprise = 0.5
	// A burst is above the recurring peaks by more than this share of the limit.
	burstOfLimit = 0.1
	// longestBurst is a relist, and the collections that clear it away.
	longestBurst = 5 * minute
	// longestDip is the longest time between two collections.
	longestDip = 2 * minute
	// harmlessLimitWait is the time to leave in where the limit has proved harmless: enough for replicas to take turns.
	harmlessLimitWait = 10 * minute
	// dyingAbove is the share of the limit from which the end of a leaking life is put down to the leak.
	dyingAbove = 0.8

	// leastSpeedError widens every forecast: no load stays exactly as it was.
	leastSpeedError = 0.05
	// farthest is where a forecast stops meaning anything.
	farthest = 100 * 365 * day
)

// A peakTrend is where the peaks are heading, from the end of a rise.
type peakTrend struct {
	level, usual float64 // the peaks that recur, and those of most buckets
	speed, bend  float64
	scale        float64 // how many times faster than the floor they grow
	speedError   float64 // of speed, as a share of it
}

// timeTo returns how long the peaks take to rise by room, at a multiple of their pace.
func (c *peakTrend) timeTo(room, pace float64) float64 {
	if room <= 0 {
		return 0
	}
	if pace <= 0 {
		return math.Inf(1)
	}
	room /= pace
	return 2 * room / (c.speed + math.Sqrt(c.speed*c.speed+4*c.bend*room))
}

// forecast returns the time from now until the peaks meet the limit, or +Inf.
// They rise for the given share of the time.
func (d *Detector) forecast(share float64) (at, earliest, latest float64) {
	if d.limit == 0 || d.pause.on {
		return math.Inf(1), 0, 0
	}
	c, passed := &d.current.peaks, d.now-d.current.end
	speedError := leastSpeedError + c.speedError
	at = max(0, c.timeTo(d.limit-c.level, share)-passed)
	earliest = max(0, c.timeTo((1-dangerZone)*d.limit-c.level, 1+speedError)-passed)
	latest = max(0, c.timeTo(d.limit-c.usual, share*(1-speedError))-passed)
	if d.current.reason == slowing && !d.leak.stands {
		latest = math.Inf(1)
	}
	return at, earliest, latest
}

// debounceLimit returns the limit to judge by. One that is computed may dip while
// other memory bursts, so a sharp drop must last, unless the rise leaves no time to wait.
func (d *Detector) debounceLimit(limit float64) float64 {
	if limit == 0 || limit >= (1-resized)*d.limit {
		d.limitHeld = d.now
		return limit
	}
	left := limit - d.value
	urgent := d.current.found && left > 0 && left-dangerZone*limit <= d.speed*(longestDip+d.cfg.Lead+d.gap)
	if !urgent && d.now-d.limitHeld <= longestDip+d.gap {
		return d.limit
	}
	d.limitHeld = d.now
	return limit
}

// debounceValue returns the value to restart by. One far above the recurring
// peaks is a burst, which a restart would not spare the process, until it has lasted.
func (d *Detector) debounceValue() float64 {
	c := &d.current
	expected := c.top + c.peaks.speed*(d.now-c.end)
	if !c.found || d.value <= expected+burstOfLimit*d.limit {
		return d.value
	}
	if d.now-d.burst.last > longestDip+d.gap {
		d.burst.first = d.now
	}
	d.burst.last = d.now
	if d.now-d.burst.first < longestBurst {
		return c.top
	}
	return d.value
}

// swings counts the bursts that have come and gone. The fit takes a long one, which fills several buckets, for one that recurs.
type swings struct {
	falls int
	up    bool
	// turn is the highest value of a burst, or the lowest since the last.
	turn float64
}

func (s *swings) observe(value, height float64) {
	switch {
	case s.up == (value > s.turn):
		s.turn = value
	case math.Abs(value-s.turn) > height:
		if s.up {
			s.falls++
		}
		s.up, s.turn = !s.up, value
	}
}

// room is what is left above the recurring peaks, or above the last sample if that is higher.
// It is measured, not extrapolated, so a rise that stops comes no nearer.
func (d *Detector) room() float64 {
	c := &d.current
	if c.afterJobs && c.evenness() < evenInAnHour {
		return d.limit - d.debounced // a restart for peaks that are only expected takes the clearest evidence
	}
	next := c.top + min(surprise*(c.peaks.level-c.peaks.usual), burstOfLimit*d.limit)
	return d.limit - max(next, c.nextBurst, d.debounced)
}

// timeToLeave is how long shutting down can still be put off.
func (d *Detector) timeToLeave() float64 {
	if respite, ok := d.respite(); ok {
		return respite
	}
	return approach{d.room() - dangerZone*d.limit, d.speed, d.cfg.Lead + d.gap}.timeToLeave()
}

// respite is the time left to a leak whose limit has proved harmless.
func (d *Detector) respite() (left float64, ok bool) {
	if d.verdict != model.Leak || d.threatens(&d.current) {
		return 0, false
	}
	return max(0, harmlessLimitWait-(d.clock-d.since)*d.cfg.Speedup), true
}

func (d *Detector) course() course {
	respite, _ := d.respite()
	return course{
		leaking: d.leak.proven && !d.pause.on, goesOn: d.goesOn(), peak: max(d.current.top, d.current.nextBurst), speed: d.speed * d.cfg.Speedup, respite: respite / d.cfg.Speedup,
		inBurst: d.debounced < d.value, tallBursts: d.swings.falls >= 2 && d.limit-d.room()-d.value > burstOfLimit*d.limit,
	}
}

// goesOn reports whether the rise has kept up to the last sample.
func (d *Detector) goesOn() bool { return !d.current.stalled && !d.pause.on && d.lastHeld == d.now }

// isNear reports whether the series is rising, and so near its limit that waiting leaves no time.
func (d *Detector) isNear() bool {
	c := &d.current
	switch {
	case d.limit == 0:
		return false
	case !c.found:
		return d.spike.on && d.limit-d.value <= restartMargin*d.limit
	case d.pause.on:
		return false
	case d.near && d.room() <= 2*restartMargin*d.limit:
		return true // a wobble of the value or the limit does not call it off
	case !d.goesOn():
		return d.limit-d.debounced <= dangerZone*d.limit
	}
	// The margin is less where a restart would free little, or the growth is barely more than noise.
	beyondChance := c.growth * c.peaks.scale * (1 - leastClarity/c.clarity)
	spare := min(restartMargin*d.limit, beyondChance)
	return d.room()-d.speed*d.gap <= spare || d.timeToLeave() == 0
}

func (d *Detector) dying() bool {
	c := &d.current
	rising := d.near || (!c.stalled && !d.pause.on && c.slowing <= mostSlowing)
	return d.leak.proven && rising && d.limit > 0 && d.room() <= (1-dyingAbove)*d.limit
}
