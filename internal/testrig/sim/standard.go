package sim

import (
	"math"
	"slices"
)

// Standard returns twelve families that leak and twelve that are healthy.
func Standard() []Family { return slices.Clone(standard) }

var standard = []Family{
	{"fd-per-reconcile", true, func(g gen) *Trace {
		rate := g.logBetween(100, 1000) / hour
		return g.count(g.oneOf(65536, 1048576), 6*hour, sum(flat(g.between(10, 60)), g.stairs(rate, 1/rate)))
	}},
	{"fd-to-limit", true, func(g gen) *Trace {
		life := g.logBetween(2*hour, 3*day)
		return g.count(1024, 2*life, sum(flat(g.between(10, 200)), g.stairs(900/life, life/900)))
	}},
	{"goroutine-per-event", true, func(g gen) *Trace {
		length, base := g.logBetween(12*hour, 7*day), g.between(50, 600)
		return g.count(0, length, sum(flat(base), g.stairs(base*g.between(10, 50)/length, length/500)))
	}},
	{"memory-in-minutes", true, func(g gen) *Trace { return g.steadyLeak(g.logBetween(20*minute, 2*hour)) }},
	{"memory-in-a-day", true, func(g gen) *Trace { return g.steadyLeak(g.logBetween(12*hour, 3*day)) }},
	{"memory-in-weeks", true, func(g gen) *Trace { return g.steadyLeak(g.between(7*day, 28*day)) }},
	{"memory-in-stairs", true, func(g gen) *Trace {
		life, base := g.logBetween(12*hour, 14*day), g.between(0.15, 0.5)
		return g.memory(2*life, sum(flat(base), g.stairs((1-base)/life, life/g.between(40, 120))))
	}},
	{"memory-under-daily-load", true, func(g gen) *Trace {
		life, base := g.between(7*day, 21*day), g.between(0.15, 0.35)
		return g.memory(1.2*life, sum(flat(base), g.daily(g.between(0.05, 0.15)), ramp((1-base)/life, 0)))
	}},
	{"memory-late-onset", true, func(g gen) *Trace {
		life, base := g.logBetween(6*hour, 2*day), g.between(0.15, 0.5)
		onset := life * g.between(1, 5)
		return g.memory(onset+1.2*life, sum(flat(base), ramp((1-base)/life, onset))).from(onset)
	}},
	{"memory-after-warm-up", true, func(g gen) *Trace {
		life := g.logBetween(day, 14*day)
		return g.memory(1.5*life, sum(flat(0.15), warmUp(g.between(0.1, 0.3), life/g.between(15, 60)), ramp(0.65/life, 0)))
	}},
	{"memory-accelerating", true, func(g gen) *Trace {
		life, base := g.logBetween(2*hour, 5*day), g.between(0.15, 0.4)
		return g.memory(1.2*life, func(t float64) float64 { return base + (1-base)*t*t/life/life })
	}},
	{"memory-with-relists", true, func(g gen) *Trace {
		life, base := g.logBetween(day, 10*day), g.between(0.15, 0.4)
		return g.memory(1.2*life, sum(flat(base), ramp((1-base)/life, 0), g.bursts(0.15, life/60, life/1500)))
	}},

	{"flat", false, func(g gen) *Trace { return g.memory(g.logBetween(day, 28*day), flat(g.between(0.1, 0.7))) }},
	{"flat-near-limit", false, func(g gen) *Trace { return g.memory(g.logBetween(day, 14*day), flat(g.between(0.82, 0.92))) }},
	{"warm-up", false, func(g gen) *Trace {
		tau := g.logBetween(2*minute, day)
		return g.memory(12*tau, sum(flat(g.between(0.15, 0.4)), warmUp(g.between(0.1, 0.4), tau)))
	}},
	{"start-up-spike", false, func(g gen) *Trace {
		rise := g.logBetween(15, 5*minute)
		hold := rise + g.between(0, 4*minute)
		base, peak := g.between(0.08, 0.25), g.between(0.5, 0.85)
		return g.memory(g.between(hour, 8*hour), func(t float64) float64 {
			return base + (peak-base)*min(1, t/rise)*math.Exp(-max(0, t-hold)/minute)
		})
	}},
	{"cluster-grows-in-steps", false, func(g gen) *Trace {
		length, parts := g.logBetween(day, 21*day), []curve{flat(g.between(0.15, 0.35))}
		for range 1 + g.IntN(3) {
			at, height, takes := g.between(0.05, 0.9)*length, g.between(0.05, 0.16), g.logBetween(minute, 20*minute)
			parts = append(parts, func(t float64) float64 { return height * min(1, max(0, t-at)/takes) })
		}
		return g.memory(length, sum(parts...))
	}},
	{"daily-load", false, func(g gen) *Trace {
		return g.memory(g.between(5*day, 21*day), sum(flat(g.between(0.2, 0.5)), g.daily(g.between(0.04, 0.18))))
	}},
	{"relists", false, func(g gen) *Trace {
		return g.memory(g.logBetween(day, 7*day), sum(flat(g.between(0.2, 0.45)), g.bursts(0.4, g.logBetween(30*minute, 10*hour), 3*minute)))
	}},
	{"cache-fills-then-holds", false, func(g gen) *Trace {
		ttl, height := g.logBetween(10*minute, day), g.between(0.03, 0.12)
		return g.memory(10*ttl, sum(flat(g.between(0.15, 0.45)), func(t float64) float64 { return height * min(1, t/ttl) }))
	}},
	{"cache-purged", false, func(g gen) *Trace {
		period, height := g.logBetween(20*minute, 12*hour), g.between(0.03, 0.12)
		return g.memory(20*period, sum(flat(g.between(0.15, 0.45)), func(t float64) float64 { return height * math.Mod(t/period, 1) }))
	}},
	{"wandering-load", false, func(g gen) *Trace {
		tau := g.logBetween(30*minute, 12*hour)
		return g.memory(40*tau, sum(flat(g.between(0.25, 0.5)), g.wander(g.between(0.01, 0.04), tau)))
	}},
	{"connection-pool", false, func(g gen) *Trace {
		level := sum(flat(g.between(10, 60)), warmUp(g.between(20, 150), g.logBetween(minute, 20*minute)), g.bursts(300, 3*hour, 10*minute))
		return g.count(g.oneOf(1024, 65536, 1048576), g.logBetween(6*hour, 7*day), level)
	}},
	{"busy-workers", false, func(g gen) *Trace {
		base := g.between(100, 1500)
		level := sum(flat(base), g.daily(base*g.between(0.1, 0.6)), g.bursts(3*base, 5*hour, 15*minute), g.wander(0.03*base, hour))
		return g.count(0, g.between(2*day, 14*day), level)
	}},
}

// steadyLeak is memory that reaches its limit after about life seconds.
func (g gen) steadyLeak(life float64) *Trace {
	base := g.between(0.15, 0.55)
	return g.memory(1.2*life, sum(flat(base), ramp((1-base)/life, 0)))
}
