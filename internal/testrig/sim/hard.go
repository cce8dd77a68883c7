package sim

import (
	"math"
	"slices"
)

// Hard returns families that were written to fool the rules, or to look as Go
// programs and their limits really do.
func Hard() []Family { return slices.Clone(hard) }

var hard = []Family{
	{"from-85-percent", true, func(g gen) *Trace {
		life := g.logBetween(hour, 3*day)
		return g.memory(1.5*life, sum(flat(0.85), ramp(0.15/life, 0)))
	}},
	{"limit-shrunk", true, func(g gen) *Trace {
		life, at := g.logBetween(4*hour, 10*day), g.between(0.12, 0.5)
		tr := g.memory(life, sum(flat(0.3), ramp(0.7/life, 0)))
		shrunk := tr.Limit * (0.3 + 0.7*at) * g.between(1.1, 1.3)
		return tr.under(1, func(t float64) float64 {
			if t < at*life {
				return tr.Limit
			}
			return shrunk
		})
	}},
	{"heap-under-wobbling-limit", true, func(g gen) *Trace {
		life, base := g.logBetween(hour, 3*day), g.between(0.05, 0.4)
		level, wobble := sum(flat(base), ramp((1-base)/life, 0), g.wander(0.004, minute)), g.wander(0.01, minute)
		tr := readCurve(true, 256*mib, 1.1*life, func(t float64) float64 { return 256 * mib * level(t) })
		tr = g.thin(tr, min(hour, life/g.logBetween(25, 300)))
		return tr.under(g.between(0.95, 0.97), func(t float64) float64 { return tr.Limit * (1 + wobble(t)) })
	}},
	{"gc-doubling", true, func(g gen) *Trace {
		life, base := g.logBetween(hour, 3*day), g.between(0.03, 0.2)
		return g.collected(1.2*life, life/g.logBetween(15, 300), sum(flat(base), ramp((0.5-base)/life, 0)))
	}},
	{"fast-after-calm", true, func(g gen) *Trace {
		life, base, onset := g.logBetween(20*minute, 3*hour), g.between(0.15, 0.5), g.between(5*hour, 12*hour)
		return g.memory(onset+1.2*life, sum(flat(base), ramp((1-base)/life, onset))).from(onset)
	}},
	{"quickens-at-the-end", true, func(g gen) *Trace {
		life := g.logBetween(6*hour, 5*day)
		return g.memory(life, sum(flat(0.2), ramp(0.6/life, 0), ramp(g.between(3, 10)/life, g.between(0.3, 0.8)*life)))
	}},
	{"exponential", true, func(g gen) *Trace {
		life, base := g.logBetween(2*hour, 5*day), g.between(0.03, 0.3)
		return g.memory(1.2*life, func(t float64) float64 { return math.Pow(base, 1-t/life) })
	}},
	{"office-hours", true, func(g gen) *Trace {
		life, phase := g.between(5*day, 20*day), g.between(0, day)
		worked := func(t float64) float64 { return math.Floor(t/day)*day + min(day, 2.4*math.Mod(t, day)) }
		return g.memory(1.2*life, func(t float64) float64 { return 0.25 + 0.75*(worked(t+phase)-worked(phase))/life })
	}},
	{"leak-with-a-step", true, func(g gen) *Trace {
		life := g.logBetween(6*hour, 7*day)
		return g.memory(life, sum(flat(0.15), ramp(0.7/life, 0), fill(g.between(0.15, 0.3), g.between(0.1, 0.7)*life, 3*minute)))
	}},
	{"leak-under-wandering-load", true, func(g gen) *Trace {
		life := g.logBetween(12*hour, 10*day)
		return g.memory(1.3*life, sum(flat(0.3), ramp(0.7/life, 0), g.wander(g.between(0.01, 0.03), life/g.between(30, 200))))
	}},
	{"leak-with-gaps", true, func(g gen) *Trace {
		life := g.logBetween(2*hour, 7*day)
		return g.steadyLeak(life).without(g.bursts(1, life/8, life/60))
	}},
	{"probe-leak", true, func(g gen) *Trace {
		return g.count(1048576, hour, sum(flat(g.between(10, 300)), ramp(500/hour, 0)))
	}},

	{"warm-up-to-90-percent", false, func(g gen) *Trace {
		tau, base := g.logBetween(2*minute, day), g.between(0.1, 0.5)
		return g.memory(10*tau, sum(flat(base), warmUp(g.between(0.8, 0.9)-base, tau)))
	}},
	{"two-warm-ups", false, func(g gen) *Trace {
		tau := g.logBetween(2*minute, 2*hour)
		slow := tau * g.between(5, 20)
		return g.memory(8*slow, sum(flat(0.15), warmUp(g.between(0.1, 0.3), tau), warmUp(g.between(0.1, 0.3), slow)))
	}},
	{"late-warm-up", false, func(g gen) *Trace {
		tau := g.logBetween(2*minute, 6*hour)
		at, warm := tau*g.logBetween(0.1, 20), warmUp(g.between(0.1, 0.45), tau)
		return g.memory(at+8*tau, sum(flat(g.between(0.15, 0.4)), func(t float64) float64 { return warm(max(0, t-at)) }))
	}},
	{"logarithmic-cache", false, func(g gen) *Trace {
		length, height := g.logBetween(6*hour, 20*day), g.between(0.2, 0.5)
		return g.memory(length, func(t float64) float64 { return 0.25 + height*math.Log1p(100*t/length)/math.Log1p(100) })
	}},
	{"wins-election", false, func(g gen) *Trace {
		at := g.logBetween(20*minute, 12*hour)
		return g.memory(at+2*hour, sum(flat(g.between(0.05, 0.2)), fill(g.between(0.2, 0.7), at, g.between(minute, 7*minute))))
	}},
	{"five-steps", false, func(g gen) *Trace {
		length, parts := g.logBetween(6*hour, 14*day), []curve{flat(g.between(0.15, 0.35))}
		for range 5 {
			parts = append(parts, fill(g.between(0.03, 0.11), g.between(0.05, 0.9)*length, g.logBetween(minute, 10*minute)))
		}
		return g.memory(length, sum(parts...))
	}},
	{"working-week", false, func(g gen) *Trace {
		load, start := g.daily(g.between(0.05, 0.15)), g.between(0, 7*day)
		return g.memory(21*day, sum(flat(g.between(0.2, 0.5)), func(t float64) float64 {
			if math.Mod(t+start, 7*day) > 5*day {
				return load(t) / 4
			}
			return load(t)
		}))
	}},
	{"heavy-daily-load", false, func(g gen) *Trace {
		return g.memory(4*day, sum(flat(g.between(0.15, 0.5)), g.daily(g.between(0.15, 0.35))))
	}},
	{"wandering-near-limit", false, func(g gen) *Trace {
		tau := g.logBetween(10*minute, 12*hour)
		return g.memory(40*tau, sum(flat(g.between(0.75, 0.87)), g.wander(g.between(0.01, 0.03), tau)))
	}},
	{"nightly-batch", false, func(g gen) *Trace {
		at, takes, height := g.between(3*hour, 20*hour), g.between(10*minute, 40*minute), g.between(0.2, 0.4)
		job := fill(height, at, takes)
		return g.memory(4*day, sum(flat(g.between(0.15, 0.35)), func(t float64) float64 {
			if t = math.Mod(t, day); t < at+2*takes {
				return job(t)
			}
			return 0
		}))
	}},
	{"healthy-gc", false, func(g gen) *Trace {
		period := g.logBetween(20, 5*minute)
		return g.collected(g.logBetween(2*hour, 2*day), period, sum(flat(g.between(0.05, 0.2)), warmUp(g.between(0.02, 0.25), g.logBetween(minute, hour))))
	}},
	{"suspended-warm-up", false, func(g gen) *Trace {
		tau := g.logBetween(2*minute, hour)
		tr := g.memory(10*tau, sum(flat(0.2), warmUp(g.between(0.2, 0.6), tau)))
		pause := g.logBetween(minute, day)
		for i := g.IntN(len(tr.Times) / 5); i < len(tr.Times); i++ {
			tr.Times[i] += pause
		}
		return tr
	}},
	{"threads-warm-up", false, func(g gen) *Trace {
		takes := g.logBetween(minute, 6*hour)
		return readCurve(false, g.oneOf(100, 1024, 10000), 3*takes+hour, sum(flat(5), fill(g.between(10, 25), 0, takes)))
	}},
	{"finalized-files", false, func(g gen) *Trace {
		period, height := g.logBetween(20, 8*minute), g.between(50, 2000)
		return g.count(65536, 12*hour, func(t float64) float64 { return 20 + height*math.Mod(t/period, 1) })
	}},
}

// fill rises by height in a straight line, and stays.
func fill(height, from, takes float64) curve {
	return func(t float64) float64 { return height * min(1, max(0, t-from)/takes) }
}

// collected samples the footprint of a Go program whose live heap is the given
// share of the limit. It climbs to twice what was live at the last collection,
// and the runtime gives back none or some of that.
func (g gen) collected(length, period float64, live curve) *Trace {
	const limit = 512 * mib
	keeps := g.oneOf(0, 0.5, 1)
	var cycle, held float64
	marked, next := live(0), period
	return readCurve(true, limit, length, func(t float64) float64 {
		for t >= next {
			held = marked * (1 + keeps)
			marked, cycle, next = live(t), next, next+period*g.between(0.8, 1.2)
		}
		return limit * (0.02 + max(held, marked*(1+(t-cycle)/(next-cycle))))
	})
}

// under gives a trace a limit that moves, and ends it at the fatal share of that.
func (tr *Trace) under(fatal float64, limit curve) *Trace {
	for i, t := range tr.Times {
		if tr.Limits = append(tr.Limits, limit(t)); tr.Values[i] >= fatal*tr.Limits[i] {
			tr.Times, tr.Values, tr.Died = tr.Times[:i+1], tr.Values[:i+1], true
			break
		}
	}
	return tr
}

// without drops the samples at which hidden is not zero, but for the last few.
func (tr *Trace) without(hidden curve) *Trace {
	kept, end := 0, tr.End()
	for i, t := range tr.Times {
		if hidden(t) == 0 || t > 0.97*end {
			tr.Times[kept], tr.Values[kept] = t, tr.Values[i]
			kept++
		}
	}
	tr.Times, tr.Values = tr.Times[:kept], tr.Values[:kept]
	return tr
}

// thin keeps a sample about once in each gap, as collections do.
func (g gen) thin(tr *Trace, gap float64) *Trace {
	next := 0.0
	return tr.without(func(t float64) float64 {
		if t < next {
			return 1
		}
		next = t + gap*g.between(0.5, 1.5)
		return 0
	})
}
