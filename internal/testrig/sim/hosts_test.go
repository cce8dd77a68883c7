package sim

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/sample"
)

const (
	// leaveTime is the default drain and shutdown.
	leaveTime = 35
	// The healthy hosts peak between these shares of their limit.
	lowestPeak, highestPeak = 0.6, 0.92
	// tellTime is how long before its twin's death a healthy host levels off, at least. Until
	// then the two are the same, and the twin needs about half of that time to leave in.
	tellTime = 2 * minute
)

var hosts = flag.Int("hosts", 40, "how many hosts of each kind to draw")

// A host is a process whose content grows in a line from onset until stop.
type host struct {
	fill                          filling
	limit, trigger, base, garbage float64
	onset, stop, pace             float64
	relist                        relist
	unlucky                       bool
}

// A relist holds more and more for a while, and then lets it all go.
type relist struct{ at, takes, size float64 }

func (r relist) play(p *process) {
	switch {
	case r.size == 0 || p.now < r.at:
	case p.now < r.at+r.takes:
		p.allocate(2*r.size/r.takes, r.size/r.takes)
	case p.now == r.at+r.takes:
		p.reachable -= r.size
	}
}

func (h host) String() string {
	return fmt.Sprintf("limit %.0f MiB, base %.0f, garbage %.1f a minute, growth %.2f a minute from minute %.1f to %.1f",
		h.limit/mib, h.base/mib, h.garbage/mib*minute, h.pace/mib*minute, h.onset/minute, h.stop/minute)
}

// play runs a host until it dies, has long been level, or each returns false.
func (h host) play(each func(*process) bool) *process {
	// What is allocated while a collection marks is taken for live.
	p := newProcess(h.limit, h.trigger, 2*h.garbage/h.limit)
	if h.unlucky {
		p.unlucky = h.garbage * forcedCollection
	}
	p.allocate(h.base, h.base)
	content := func(t float64) float64 { return h.pace * max(0, min(t, h.stop)-h.onset) }
	for p.peak < h.limit && p.now < h.stop+20*minute && (each == nil || each(p)) {
		h.fill(p, content(p.now), content(p.now+1))
		p.allocate(h.garbage, 0)
		h.relist.play(p)
		p.tick()
	}
	return p
}

// guarded plays a host under the guard's sampler and detectors. It returns when a restart was due, or +Inf, and why.
func (h host) guarded() (at float64, why string) {
	var series []detect.Series
	for _, r := range model.Builtin() {
		series = append(series, detect.Series{Resource: r, Unit: r.Unit()})
	}
	set, cadence := detect.NewSet(series, detect.Config{}, time.Unix(0, 0)), sample.Cadence{Interval: 10 * time.Second, Speedup: 1}
	sampler := sample.New(sample.Config{Speedup: 1})
	at, next := math.Inf(1), 0.0
	h.play(func(p *process) bool {
		if p.now == 0 {
			sampler.WatchSlices([]model.SliceReader{func() (float64, float64) { return p.length, p.capacity }})
		}
		if p.now < next {
			return true
		}
		o := detect.Observation{Time: p.now, Wall: time.Unix(int64(p.now), 0), Lead: leaveTime * time.Second}
		figures, usage := p.read()
		sampler.Replay(p.now, figures, usage, &o.Sample)
		next = p.now + cadence.Next(p.now, &o.Sample).Seconds()
		snap := set.Observe(&o)
		for i := range snap.States {
			if r := &snap.States[i].Result; snap.States[i].HasOwnLimit() && r.Due() {
				at, why = p.now, fmt.Sprintf("at %.0f%% of the limit, for %s: %s", 100*p.used()/p.limit, snap.States[i].Resource, snap.Finding(i, nil).Reason)
				return false
			}
		}
		return true
	})
	return at, why
}

// peak is the share of its limit that a host reaches. One that lives only by luck is not healthy.
func (h host) peak() float64 { return max(h.play(nil).peak, h.withBadLuck().play(nil).peak) / h.limit }

func (h host) withBadLuck() host {
	h.unlucky = true
	return h
}

// A kind is a way to grow.
type kind struct {
	fill func(gen) filling
	pace func(gen, *host)
	// shortestLife is the least time from the onset to the limit that the guard is meant to meet.
	shortestLife float64
}

// draw returns a healthy host, the same host if it did not level off, and when that would die.
func (k kind) draw(g gen) (healthy, leaking host, death float64) {
	for {
		h := host{fill: k.fill(g), limit: g.oneOf(128, 256, 512, 2048) * mib, trigger: g.between(0.9, 1), stop: math.Inf(1)}
		h.base, h.garbage = g.between(0.03, 0.3)*h.limit, g.logBetween(0.003, 1)*h.limit/minute
		k.pace(g, &h)
		healthy, leaking, death = h, h, h.play(nil).now
		healthy.stop = min(death, h.withBadLuck().play(nil).now) - tellTime - (death-h.onset)*g.logBetween(0.01, 0.5)
		if peak := healthy.peak(); death-h.onset >= k.shortestLife && peak >= lowestPeak && peak <= highestPeak {
			return healthy, leaking, death
		}
	}
}

func TestOnlyTheTwinThatWouldDieIsRestarted(t *testing.T) {
	fromTheStart := func(g gen, h *host) { h.pace = h.limit / g.logBetween(hour, 8*hour) }
	lateAndFast := func(g gen, h *host) {
		h.onset, h.pace = g.between(20*minute, hour), h.limit/g.logBetween(8*minute, 40*minute)
	}
	always := func(f filling) func(gen) filling { return func(gen) filling { return f } }
	for name, k := range map[string]kind{
		"cache":           {always(fillCache), fromTheStart, 20 * minute},
		"informer":        {always(fillInformer), fromTheStart, 20 * minute},
		"slice":           {always(fillSlice), fromTheStart, 25 * minute},
		"map":             {func(g gen) filling { return fillMap(g.logBetween(1, 2) * 64 * 1024) }, fromTheStart, 40 * minute},
		"late, fast fill": {always(fillCache), lateAndFast, 5 * minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for run := range *hosts {
				healthy, leaking, death := k.draw(newGen(1, name, run))
				if at, why := healthy.guarded(); why != "" {
					t.Errorf("run %d: a host that peaks at %.0f%% (%v) is restarted in minute %.1f, %s",
						run, 100*healthy.peak(), healthy, at/minute, why)
				}
				if at, why := leaking.guarded(); at > death-leaveTime {
					t.Errorf("run %d: a host that dies in minute %.1f (%v) is restarted in minute %.1f, %s", run, death/minute, leaking, at/minute, why)
				}
			}
		})
	}
}

func TestARelistThatFitsRestartsNoSlowLeak(t *testing.T) {
	t.Parallel()
	for run := range *hosts {
		g := newGen(1, "relist", run)
		var h host
		for peak := 0.0; peak < lowestPeak || peak > highestPeak; peak = h.peak() {
			h = host{fill: fillCache, limit: 512 * mib, trigger: g.between(0.9, 1)}
			h.base, h.garbage, h.pace = g.between(0.03, 0.2)*h.limit, g.logBetween(0.003, 3)*h.limit/minute, h.limit/g.logBetween(4*hour, day)
			h.relist = relist{math.Round(g.between(20*minute, 2*hour)), math.Round(g.logBetween(5, 3*minute)), g.between(0.05, 0.4) * h.limit}
			h.stop = h.relist.at + 10*minute
		}
		if at, why := h.guarded(); why != "" {
			t.Errorf("run %d: a host that peaks at %.0f%% (%v; %+v) is restarted in minute %.1f, %s", run, 100*h.peak(), h, h.relist, at/minute, why)
		}
	}
}
