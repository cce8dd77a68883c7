package detect_test

import (
	"math"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// steadyLeak reaches its limit of 1000 MiB after ten hours.
func steadyLeak() life {
	return life{cfg: inBytes, length: 11 * hour, limit: constant(1000 * mib), value: garbage(through(0, 200*mib, 20*hour, 1800*mib))}
}

// resizedAt is steadyLeak's limit, until it is changed in place.
func resizedAt(at, limit float64) curve {
	return through(0, 1000*mib, at, 1000*mib, at+1, limit)
}

func TestRestartLeavesRoomAndHolds(t *testing.T) {
	s := steadyLeak().play()
	s.tells(t, model.Learning, model.Stable, model.Growing, model.Leak)
	m, end := s.first(t, restarts), s.last().time
	within(t, "the share of the life used", m.time/end, 0.88, 0.94)
	within(t, "minutes until the deadline", (m.Deadline-m.time)/minute, 10, 40)
	s.never(t, func(l moment) bool {
		return l.time > m.time && (!l.Restart || !l.Near || !l.Dying || l.Deadline < l.time)
	})
	due := s.first(t, func(l moment) bool { return l.Restart && l.Deadline <= l.time })
	within(t, "minutes from the deadline to the kill", (end-due.time)/minute, 15, 45)
}

func TestLeadBringsTheRestartForward(t *testing.T) {
	l := steadyLeak()
	l.cfg.Lead = 2 * hour
	s := l.play()
	within(t, "hours left", (s.last().time-s.first(t, restarts).time)/hour, 2, 2.6)
}

func TestLeakFromAHighLevel(t *testing.T) {
	for _, calm := range []float64{0, 6 * hour} {
		for _, takes := range []float64{20 * minute, 2 * hour, day} {
			s := life{cfg: inBytes, length: 2 * day, limit: constant(1000 * mib), value: through(0, 850*mib, calm, 850*mib, calm+takes, 1000*mib)}.play()
			within(t, "MiB at the restart", s.first(t, restarts).value/mib, 920, 962)
		}
	}
}

func TestABudgetLongPassedIsNoEmergency(t *testing.T) {
	t.Run("a change of load", func(t *testing.T) {
		s := life{length: 6 * hour, budget: true, limit: constant(1000), value: through(0, 1200, 2*hour, 1200, 2.25*hour, 1320)}.play()
		s.never(t, says(model.Leak), restarts)
	})
	t.Run("a leak", func(t *testing.T) {
		s := life{length: day, budget: true, limit: constant(1000), value: through(0, 1200, 2*hour, 1200, day, 12000)}.play()
		m := s.first(t, restarts)
		due := s.first(t, func(l moment) bool { return l.Restart && l.Deadline <= l.time })
		within(t, "minutes to take turns in", (due.time-m.time)/minute, 9, 11)
	})
}

func TestLimitResizedInPlace(t *testing.T) {
	t.Run("shrunk on a leak", func(t *testing.T) {
		l := steadyLeak()
		l.limit = resizedAt(2*hour, 390*mib)
		s := l.play()
		within(t, "minutes left", (s.last().time-s.first(t, restarts).time)/minute, 10, 25)
	})
	t.Run("raised on a leak", func(t *testing.T) {
		l := steadyLeak()
		l.length, l.limit = 20*hour, resizedAt(9.5*hour, 8*gib)
		s := l.play()
		if !s.at(9.5 * hour).Restart {
			t.Error("no restart before the limit was raised")
		}
		s.never(t, func(m moment) bool { return m.time > 9.5*hour && (m.Restart || m.Verdict != model.Leak) })
	})
	t.Run("shrunk and raised on a healthy process", func(t *testing.T) {
		s := life{cfg: inBytes, length: 3 * hour, value: garbage(constant(500 * mib)),
			limit: through(0, gib, hour, gib, hour+1, 520*mib, 2*hour, 520*mib, 2*hour+1, gib)}.play()
		s.tells(t, model.Learning, model.Stable, model.Tight, model.Stable)
		s.never(t, restarts)
	})
}

func TestBurstsAndDipsDoNotRestartASlowLeak(t *testing.T) {
	const at = 120 * hour
	slow := through(0, 200*mib, 200*hour, 280*mib)
	during := func(from, length, by float64, c curve) curve {
		return func(t float64) float64 {
			if t >= from && t < from+length {
				return by * c(t)
			}
			return c(t)
		}
	}
	l := life{cfg: inBytes, length: at + day, step: 30, value: slow, limit: constant(512 * mib)}
	for _, from := range []float64{at - minute, at + 7*minute} { // the first straddles two buckets of each tier
		relist, dip := l, l
		relist.value, dip.limit = during(from, 3*minute, 2, slow), during(from, 90, 0.45, l.limit)
		for _, s := range []story{relist.play(), dip.play()} {
			within(t, "the hour of the verdict", s.first(t, says(model.Leak)).time/hour, 0, 110)
			s.never(t, restarts)
		}
	}
	l.value = during(at, day, 2, slow)
	within(t, "minutes until a level that stays is restarted", (l.play().first(t, restarts).time-at)/minute, 4, 6)
}

func TestPlateauAtNinetyPercent(t *testing.T) {
	for _, takes := range []float64{10, 5 * minute, 20 * minute, 3 * hour} {
		for _, level := range []curve{warmUp(0.1*gib, 0.9*gib, takes/3), through(0, 0.1*gib, takes, 0.9*gib)} {
			s := life{cfg: inBytes, length: 2*takes + 20*minute, limit: constant(gib), value: garbage(level)}.play()
			s.never(t, restarts)
			if m := s.last(); m.Verdict != model.Tight || m.SuggestedLimit < 1.2*gib || m.Dying {
				t.Errorf("after a rise of %.0f s: %s, doomed %v: %s", takes, m.Verdict, m.Dying, m.Reason())
			}
		}
	}
}

func TestLeakIsWithdrawn(t *testing.T) {
	for name, value := range map[string]curve{
		"levels off": through(0, 200*mib, 5*hour, 600*mib),
		"is freed":   through(0, 200*mib, 5*hour, 600*mib, 5*hour+1, 200*mib),
	} {
		s := life{cfg: inBytes, length: 8 * hour, limit: constant(gib), value: garbage(value)}.play()
		if before, end := s.at(5*hour), s.last(); before.Verdict != model.Leak || end.Verdict != model.Stable || end.HasForecast {
			t.Errorf("%s: %s, then %s", name, before.Verdict, end.Verdict)
		}
	}
}

func TestFreeingTheLeakCallsOffTheRestart(t *testing.T) {
	l := steadyLeak()
	l.value = through(0, 200*mib, 9.5*hour, 960*mib, 9.5*hour+1, 250*mib)
	s := l.play()
	s.first(t, restarts)
	s.never(t, func(m moment) bool { return m.time > 9.5*hour+3*minute && (m.Restart || m.Verdict == model.Leak) })
}

func TestAStraightLineHasAnExactForecast(t *testing.T) {
	for _, step := range []float64{10, minute, 5 * minute, 7 * minute} {
		s := life{cfg: inBytes, length: 14 * hour, step: step, limit: constant(gib), value: through(0, 100*mib, 14*hour, gib)}.play()
		s.never(t, func(m moment) bool { return m.time > 2*hour && math.Abs(m.LimitAt-14*hour) > 0.005*m.time+step })
		within(t, "the hour of the onset", s.at(11*hour).Onset/hour, 0, 1)
	}
}

func TestForecastFollowsGrowthThatSpeedsUp(t *testing.T) {
	s := life{cfg: inBytes, length: 11 * hour, limit: constant(gib), value: garbage(func(t float64) float64 {
		return gib * (0.2 + 0.8*t*t/(100*hour*hour))
	})}.play()
	within(t, "the hour forecast", s.at(6*hour).LimitAt/hour, 9.6, 10.4) // a straight line gives 11.3
}

func TestRelearn(t *testing.T) {
	relearnAt := func(at float64) func(*detect.Detector, float64) {
		return func(d *detect.Detector, t float64) {
			if t == at {
				d.Relearn(t)
			}
		}
	}
	t.Run("forgets a rise", func(t *testing.T) {
		l := steadyLeak()
		l.before = relearnAt(2 * hour)
		s := l.play()
		s.never(t, func(m moment) bool {
			return m.time >= 2*hour && (m.time < 2*hour+10*minute && m.Verdict != model.Learning || m.HasRate && m.Onset < 2*hour)
		})
		s.first(t, restarts)
	})
	t.Run("does not mend a leak", func(t *testing.T) {
		l := steadyLeak()
		l.before = relearnAt(9.5 * hour)
		l.play().never(t, func(m moment) bool { return m.time >= 9.5*hour && !m.Restart })
	})
}

func TestPrecedent(t *testing.T) {
	t.Run("brings the verdict forward, but not the restart", func(t *testing.T) {
		first, l := steadyLeak().play(), steadyLeak()
		l.before = func(d *detect.Detector, _ float64) { d.SetDiedBefore(first.last().Dying) }
		second := l.play()
		within(t, "the time of the verdict", second.first(t, says(model.Leak)).time/first.first(t, says(model.Leak)).time, 0.4, 0.7)
		within(t, "the time of the restart", second.first(t, restarts).time/first.first(t, restarts).time, 1, 1)
	})
	t.Run("is not set by warm-ups", func(t *testing.T) {
		cfg := inBytes
		for n := range 10 {
			s := life{cfg: cfg, length: float64(n+1) * 30 * minute, limit: constant(gib), value: garbage(warmUp(0.2*gib, 0.9*gib, hour))}.play()
			s.never(t, says(model.Leak))
			cfg.DiedBefore = cfg.DiedBefore || s.last().Dying
		}
		if cfg.DiedBefore {
			t.Error("a warm-up became a precedent")
		}
	})
}

func TestCautionDelaysTheVerdictButSavesTheProcess(t *testing.T) {
	before := 0.0
	for _, caution := range []float64{0.5, 1, 2, 4} {
		l := steadyLeak()
		l.cfg.Caution = caution
		s := l.play()
		at := s.first(t, says(model.Leak)).time
		within(t, "the time of the verdict", at, before+30*minute, 8*hour)
		within(t, "the hour of the restart", s.first(t, restarts).time/hour, 8.8, 9.4)
		before = at
	}
}

func TestSpike(t *testing.T) {
	for name, c := range map[string]struct {
		value    curve
		step, by float64
	}{
		"at the start":             {through(0, 5*mib, 3, gib), 0.1, 2},
		"late in life":             {through(0, 200*mib, hour, 200*mib, hour+40, gib), 10, hour + 30},
		"below a start-up peak":    {through(0, 980*mib, 60, 200*mib, hour, 200*mib, hour+40, gib), 10, hour + 30},
		"over a couple of minutes": {through(0, 200*mib, hour, 200*mib, hour+120, gib), 10, hour + 90},
	} {
		t.Run(name, func(t *testing.T) {
			s := life{cfg: inBytes, length: 2 * hour, step: c.step, limit: constant(gib), value: c.value}.play()
			within(t, "the time of the verdict", s.first(t, says(model.Spike)).time, 0, c.by)
			s.never(t, restarts, says(model.Leak))
		})
	}
	t.Run("not for garbage", func(t *testing.T) {
		s := life{cfg: inBytes, length: hour, step: 1, limit: constant(gib), value: func(t float64) float64 { return gib * (0.4 + 0.4*math.Mod(t/20, 1)) }}.play()
		s.never(t, func(m moment) bool { return m.time > 3*minute && m.Verdict == model.Spike })
	})
}

func TestReasons(t *testing.T) {
	leak := life{cfg: inBytes, length: 12 * hour, limit: constant(gib), value: through(0, 200*mib, 20*hour, 700*mib)}.play()
	full := life{cfg: inBytes, length: hour, step: 1, limit: constant(gib), value: through(0, 0, 10, 900*mib)}.play()
	sparse := life{length: 9 * hour, step: hour, value: constant(5)}.play()
	for _, c := range [][2]string{
		{detect.New(inBytes).Result().Reason(), "waiting for the first sample"},
		{leak.at(3 * minute).Reason(), "waiting 7m more, since a start-up looks like a leak"},
		{leak.at(3 * hour).Reason(), "rose throughout the last 2h57m, by 25 MiB an hour, but not yet by enough to tell from a cache that is filling"},
		{leak.last().Reason(), "rose throughout the last 12h, by 25 MiB an hour, is not slowing, and has used up much of the room below the limit"},
		{full.at(10).Reason(), "rose by 900 MiB within 10s, which is more than was left below the limit of 1 GiB"},
		{full.last().Reason(), "not leaking, but peaks at 900 MiB, 88% of the limit of 1 GiB; a limit of 1.4 GiB would leave room"},
		{sparse.at(2 * hour).Reason(), "waiting for 8 samples spread over time, and has 3"},
		{sparse.last().Reason(), "no lasting growth in 9h"},
	} {
		if c[0] != c[1] {
			t.Errorf("got  %q\nwant %q", c[0], c[1])
		}
	}
}
