package detect

import (
	"fmt"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Result is what the detector says after a sample. Times are real seconds on
// the axis given to [Detector.Observe]. No field is ever NaN or Inf.
type Result struct {
	Verdict model.Verdict
	Since   float64 // when this verdict began

	HasRate bool
	Onset   float64 // when the growth began
	Rate    float64 // per real second
	Level   float64 // the fitted line at the last sample

	HasForecast bool
	LimitAt     float64 // when the peaks will reach the limit
	Earliest    float64
	Latest      float64 // 0 if the growth may end before the limit

	SuggestedLimit float64 // for Tight

	// Near is set when the series is rising, and so near the limit that waiting
	// leaves no time, whatever the verdict.
	Near bool
	// Restart is set for a Leak that is Near, by this life's own evidence. A [Set]
	// also sets it for memory that climbs to its limit too fast for a verdict.
	Restart bool
	// Stalled is set if the last minute did not show the growth. A restart then waits for more of it.
	Stalled bool
	// Foreseen is set with Restart, and before it for as long as the growth would lead there.
	Foreseen bool
	// Deadline is the last safe moment to begin shutting down. It is set with
	// Foreseen, moves with each sample, and is never before the last one.
	Deadline float64
	// Dying is set if an abrupt end of this life now would be put down to the leak.
	Dying bool
	// StartPeak is the highest value in the first 10 minutes.
	StartPeak float64

	why    facts
	course course
}

// A course is where a series is heading, for the rules that span resources.
type course struct {
	// leaking is set for a Leak by this life's own evidence that has not paused, and goesOn if it has kept up to the last sample.
	leaking, goesOn bool
	// peak is the highest of those that recur, and speed is theirs per real second.
	peak, speed float64
	// respite is the real seconds that are left, whatever the room, under a limit that has proved harmless.
	respite float64
	// inBurst is set while the value is far above its usual peaks, and tallBursts while such peaks recur.
	inBurst, tallBursts bool
}

// A reason picks the sentence that explains a verdict.
type reason uint8

const (
	noSamples reason = iota
	starting
	relearning
	fewSamples
	flat
	levelled
	paused
	pausedLeak
	nearLimit
	racing

	// Why a rise is not a leak.
	slowing
	brief
	uneven
	small
	recurring

	// Why it is.
	usesHeadroom
	multiplied
	old
	repeated

	// What is said of a leak once the reason that made it one no longer holds: while it keeps its pace, and otherwise.
	grown
	stands
)

// A shape says when, in its span, a rise took place.
type shape uint8

const (
	throughout shape = iota
	inBursts
	inPart
)

// facts are what the sentence needs. Their times are real seconds.
type facts struct {
	reason        reason
	bytes         bool
	shape         shape
	pace          float64 // per second
	averaged      bool    // pace is not the rate that is reported
	span          float64 // how long it has lasted, or is still to wait
	amount, limit float64
}

// Reason explains the verdict in a sentence without a subject, in real time.
func (r Result) Reason() string {
	f := r.why
	span, amount, limit := human.Seconds(f.span), human.Amount(f.amount, f.bytes), human.Amount(f.limit, f.bytes)
	switch f.reason {
	case noSamples:
		return "waiting for the first sample"
	case starting:
		return "waiting " + span + " more, since a start-up looks like a leak"
	case relearning:
		return "waiting " + span + " more, since the workload has changed"
	case fewSamples:
		return fmt.Sprintf("waiting for %d samples spread over time, and has %s", fewestPoints, human.Amount(f.amount, false))
	case flat:
		return "no lasting growth in " + span
	case levelled:
		return "rose earlier, but has shown no lasting growth for " + span
	case paused:
		return fmt.Sprintf("rose by %s, but stopped growing %s ago", amount, span)
	case pausedLeak:
		return fmt.Sprintf("rose by %s, and stopped growing %s ago, which is not yet long enough to end the leak", amount, span)
	case nearLimit:
		return fmt.Sprintf("not leaking, but peaks at %s, %.0f%% of the limit of %s; a limit of %s would leave room",
			amount, 100*f.amount/f.limit, limit, human.Amount(r.SuggestedLimit, f.bytes))
	case racing:
		return fmt.Sprintf("rose by %s within %s, which is more than was left below the limit of %s", amount, span, limit)
	}

	var rise string
	switch f.shape {
	case throughout:
		rise = fmt.Sprintf("rose throughout the last %s, by %s, ", span, f.speed())
	case inBursts:
		rise = fmt.Sprintf("rose in bursts over the last %s, by %s, ", span, f.speed())
	case inPart:
		rise = fmt.Sprintf("has risen by %s within the last %s, ", amount, span)
	}
	switch f.reason {
	case slowing:
		return rise + "but may be levelling off"
	case brief:
		return rise + "but not yet for long enough to tell from a change of load"
	case uneven:
		return rise + "but too unevenly, so far, to tell from a change of load"
	case small:
		return rise + "but not yet by enough to tell from a cache that is filling"
	case recurring:
		return rise + "but a rise like it was given back before"
	case usesHeadroom:
		return rise + "is not slowing, and has used up much of the room below the limit"
	case multiplied:
		return rise + "is not slowing, and has more than doubled"
	case grown:
		return rise + "and is not slowing"
	case stands:
		return rise + "and has not been seen to stop"
	case old:
		return rise + "and is not slowing, long after a warm-up would have ended"
	default:
		return rise + "and is not slowing, as in an earlier life that ended at the limit"
	}
}

// isShort reports whether the sentence gives a pace, of a rise that has lasted under a minute.
func (f facts) isShort() bool { return f.reason >= slowing && f.shape != inPart && f.span < minute }

// speed gives the pace per hour, or per second where an hour is out of scale.
func (f facts) speed() string {
	speed := human.Separated(f.pace*hour, f.bytes) + " an hour"
	if f.isShort() {
		speed = human.Separated(f.pace, f.bytes) + " a second"
	}
	if f.averaged || f.shape == inBursts {
		speed += " on average"
	}
	return speed
}
