package sim

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
)

const (
	minute = 60.0
	hour   = 60 * minute
	day    = 24 * hour
	mib    = 1 << 20
)

// A Trace is one resource of one process, from its start. Times are in seconds.
type Trace struct {
	Bytes         bool
	Limit         float64   // 0 is none
	Limits        []float64 // at each sample, where the limit moves
	Step          float64   // between samples
	Times, Values []float64
	Onset         float64 // when the leak began
	Died          bool    // the last sample is the one that killed the process
}

// End returns the time of the last sample.
func (tr *Trace) End() float64 { return tr.Times[len(tr.Times)-1] }

// LimitAt returns the limit at sample i.
func (tr *Trace) LimitAt(i int) float64 {
	if tr.Limits != nil {
		return tr.Limits[i]
	}
	return tr.Limit
}

// A Family draws traces that share a mechanism, and so a right answer.
type Family struct {
	Name string
	Leak bool
	draw func(g gen) *Trace
}

// Draw returns one of the family's traces, always the same for a seed and a run.
func (f Family) Draw(seed uint64, run int) *Trace { return f.draw(newGen(seed, f.Name, run)) }

// A curve gives a resource's level at a time. It is called with rising times.
type curve func(t float64) float64

type gen struct{ *rand.Rand }

func newGen(seed uint64, name string, run int) gen {
	h := fnv.New64a()
	h.Write([]byte(name))
	return gen{rand.New(rand.NewPCG(seed, h.Sum64()+uint64(run)))}
}

func (g gen) between(lo, hi float64) float64    { return lo + (hi-lo)*g.Float64() }
func (g gen) logBetween(lo, hi float64) float64 { return lo * math.Pow(hi/lo, g.Float64()) }
func (g gen) oneOf(xs ...float64) float64       { return xs[g.IntN(len(xs))] }

// wander is mean-reverting noise with the given deviation and correlation time.
func (g gen) wander(sd, tau float64) curve {
	x, last := 0.0, 0.0
	return func(t float64) float64 {
		a := math.Exp(-(t - last) / tau)
		x, last = a*x+sd*math.Sqrt(1-a*a)*g.NormFloat64(), t
		return x
	}
}

// stairs rises at random moments by random amounts, at the given mean rate.
func (g gen) stairs(rate, gap float64) curve {
	level, next := 0.0, gap*g.ExpFloat64()
	return func(t float64) float64 {
		for ; next <= t; next += gap * g.ExpFloat64() {
			level += rate * gap * g.between(0.3, 1.7)
		}
		return level
	}
}

// bursts is zero except during random episodes of about the given length.
func (g gen) bursts(height, gap, length float64) curve {
	start, stop, h := 0.0, 0.0, 0.0
	return func(t float64) float64 {
		for t >= stop {
			start = stop + gap*g.ExpFloat64()
			stop, h = start+length*g.between(0.5, 1.5), height*g.between(0.4, 1)
		}
		if t >= start {
			return h
		}
		return 0
	}
}

// daily swings between zero and height once a day.
func (g gen) daily(height float64) curve {
	phase := g.between(0, day)
	return func(t float64) float64 { return height * (1 - math.Cos(2*math.Pi*(t+phase)/day)) / 2 }
}

func flat(level float64) curve { return func(float64) float64 { return level } }

func ramp(rate, from float64) curve {
	return func(t float64) float64 { return rate * max(0, t-from) }
}

func warmUp(height, tau float64) curve {
	return func(t float64) float64 { return height * (1 - math.Exp(-t/tau)) }
}

func sum(parts ...curve) curve {
	return func(t float64) (y float64) {
		for _, p := range parts {
			y += p(t)
		}
		return y
	}
}

// memory samples a level, given as a share of the limit, as a garbage-collected
// process shows it: the level is the top of a sawtooth, and start-up is quick.
func (g gen) memory(length float64, level curve) *Trace {
	limit := g.oneOf(128, 300, 512, 1024, 2048, 6144) * mib
	depth, period := g.between(0.02, 0.25), g.logBetween(20, 120)
	noise, boot := g.wander(g.between(0.002, 0.012), g.logBetween(minute, 30*minute)), g.between(3, 20)
	phase, last := 0.0, 0.0
	return readCurve(true, limit, length, func(t float64) float64 {
		phase, last = math.Mod(phase+(t-last)/period*g.between(0.7, 1.3), 1), t
		return limit * level(t) * (1 - depth*(1-phase)) * (1 + noise(t)) * (1 - 0.7*math.Exp(-t/boot))
	})
}

// count samples a level with short-lived work on top of it.
func (g gen) count(limit, length float64, level curve) *Trace {
	busy := g.between(1, 8)
	return readCurve(false, limit, length, func(t float64) float64 {
		return max(3, level(t)+busy*g.ExpFloat64())
	})
}

// readCurve reads a curve at a usual scrape interval until it ends or meets the limit.
func readCurve(bytes bool, limit, length float64, c curve) *Trace {
	tr := &Trace{Bytes: bytes, Limit: limit}
	for _, tr.Step = range []float64{1, 5, 10, 15, 30, 60, 120, 300, 600} {
		if length/tr.Step <= 6000 {
			break
		}
	}
	for t := 0.0; t <= length && !tr.Died; t += tr.Step {
		v := math.Round(c(t))
		if limit > 0 && v >= limit {
			v, tr.Died = limit, true
		}
		tr.Times, tr.Values = append(tr.Times, t), append(tr.Values, v)
	}
	return tr
}

func (tr *Trace) from(onset float64) *Trace {
	tr.Onset = onset
	return tr
}
