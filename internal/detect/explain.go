package detect

import (
	"cmp"
	"math"

	"github.com/leakguard/go-leakguard/internal/model"
)

// wordingSlack is the share by which the data may differ from what a reason says of them.
const wordingSlack = 0.25

// explain picks the reason for the verdict, and the figures that it quotes.
func (d *Detector) explain() facts {
	f := facts{bytes: d.cfg.Bytes, limit: d.limit}
	switch {
	case !d.started:
		f.reason = noSamples
	case d.verdict == model.Spike:
		f.reason, f.span, f.amount, f.limit = racing, d.spike.took, d.spike.gained, d.spike.limit
	case d.verdict == model.Tight:
		f.reason, f.amount, f.limit = nearLimit, d.tightness.peak, cmp.Or(d.burstLimit, d.limit)
	case d.pause.on && d.verdict != model.Learning:
		if f.reason, f.span, f.amount = paused, d.now-d.pause.since, d.pause.rose; d.verdict == model.Leak {
			f.reason = pausedLeak
		}
	case d.verdict.Rising():
		d.explainRise(&f)
	case d.verdict == model.Stable && d.lastRose > 0:
		f.reason, f.span = levelled, d.now-d.lastRose
	case d.verdict == model.Stable:
		f.reason, f.span = flat, d.now-d.learnFrom
	case !d.settling():
		f.reason, f.amount = fewSamples, float64(d.points+1)
	case d.learnFrom > 0:
		f.reason, f.span = relearning, d.learnFrom+settlingTime-d.now
	default:
		f.reason, f.span = starting, settlingTime-d.now
	}
	return f
}

// explainRise gives the reason that decided, if that is true of the rise that is reported.
// Caution, a raised limit, a change of pace or a fall can make it untrue.
func (d *Detector) explainRise(f *facts) {
	c := &d.current
	start, first, share := c.start, c.first, d.burstShare()
	switch {
	case share < 1:
		f.shape, start, first = inBursts, d.previous.start, d.previous.from
	case c.length < (1-wordingSlack)*c.span(), c.earlyPace < keptUp, c.first > c.from+wordingSlack*c.growth:
		f.shape = inPart
	}
	f.reason, f.span, f.amount, f.pace = c.reason, d.now-start, c.last-first, share*c.rate
	// The rate is that of the moment, which a bend or a step can put far from the average.
	if average := (1 + c.peaks.scale) / 2 * f.amount / (c.end - start); f.amount > 0 && math.Abs(f.pace-average) > wordingSlack*average {
		f.pace, f.averaged = average, true
	}
	if d.verdict == model.Leak {
		f.reason = d.leak.reason
	}
	switch {
	case f.reason == slowing, c.stalled, c.flatEnd, c.slowing > mostSlowing, c.asFloor(d.value) < c.last-wordingSlack*c.growth/2:
		if f.reason, f.shape = slowing, inPart; d.verdict == model.Leak {
			f.reason = stands
		}
	case f.reason == multiplied && (first < 0 || f.amount <= first),
		f.reason == usesHeadroom && (d.limit == 0 || f.amount*c.peaks.scale < wordingSlack*(d.limit-c.top)):
		f.reason = grown
	}
}
