package detect_test

import (
	"math"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// The troubles here were reported by users of real controllers. Each is on its real time scale.

func TestProbeLeak(t *testing.T) {
	for _, base := range []float64{10, 60, 300} {
		for _, c := range []struct{ perCall, limit float64 }{{1, 1048576}, {1, 65536}, {2, 0}} {
			s := life{length: 6 * hour, limit: constant(c.limit), value: func(t float64) float64 {
				return base + c.perCall*math.Floor(500*t/hour) + math.Mod(t, 7)
			}}.play()
			s.tells(t, model.Learning, model.Growing, model.Leak)
			within(t, "the minute of the verdict", s.first(t, says(model.Leak)).time/minute, 10, 55)
			within(t, "calls an hour", s.last().Rate*hour/c.perCall, 490, 510)
			s.never(t, restarts)
		}
	}
}

func TestALeakUnderALimitOfAFew(t *testing.T) {
	s := life{length: hour, limit: constant(20), value: through(0, 2, hour, 20)}.play()
	within(t, "the minute of the verdict", s.first(t, says(model.Leak)).time/minute, 10, 50)
}

func TestWeeksToTheKill(t *testing.T) {
	s := life{cfg: inBytes, length: 30 * day, step: minute, limit: constant(128 * mib), value: garbage(through(0, 20*mib, 28*day, 164*mib))}.play()
	end := s.last().time
	within(t, "the share of the life left", 1-s.first(t, says(model.Leak)).time/end, 0.75, 1)
	within(t, "the share of the life used", s.first(t, restarts).time/end, 0.85, 0.95)
}

func TestThreeTroublesInOneThread(t *testing.T) {
	t.Run("400 to 900 MB in two days", func(t *testing.T) {
		s := life{cfg: inBytes, length: 2 * day, limit: constant(gib), value: garbage(through(0, 400e6, 2*day, 900e6))}.play()
		within(t, "the hour of the verdict", s.first(t, says(model.Leak)).time/hour, 1, 24)
		m, want := s.at(day), 2*day*(gib-400e6)/500e6
		within(t, "the forecast", m.LimitAt/want, 0.95, 1.05)
		within(t, "the true time", want, m.Earliest, m.Latest)
	})
	t.Run("1 GB in 15 s", func(t *testing.T) {
		for _, step := range []float64{0.1, 1, 5} {
			s := life{cfg: inBytes, length: hour, step: step, limit: constant(gib), value: through(0, 20e6, 15, 1e9, 40, 1e9, 60, 200e6)}.play()
			s.tells(t, model.Learning, model.Spike, model.Learning, model.Stable)
			within(t, "the second of the verdict", s.first(t, says(model.Spike)).time, 0, 10)
			within(t, "the start-up peak", s.last().StartPeak, 1e9, 1e9)
		}
	})
	t.Run("83,000 finished Jobs", func(t *testing.T) {
		s := life{length: 2 * day, value: through(0, 500, 2*day, 83000)}.play()
		within(t, "Jobs at the verdict", s.first(t, says(model.Leak)).value, 500, 8300)
	})
}

func TestThreeDaysOfWarmUp(t *testing.T) {
	for limit, want := range map[float64]model.Verdict{0: model.Stable, 256e6: model.Stable, 120e6: model.Tight} {
		s := life{cfg: inBytes, length: 6 * day, step: minute, limit: constant(limit), value: garbage(warmUp(50e6, 107e6, day))}.play()
		s.never(t, says(model.Leak), restarts)
		if day1, end := s.at(day), s.last(); day1.Verdict != model.Growing || end.Verdict != want {
			t.Errorf("limit %g: %s after a day and %s at the end, want growing and %s", limit, day1.Verdict, end.Verdict, want)
		}
		if want == model.Tight {
			within(t, "the suggested limit", s.last().SuggestedLimit, 140e6, 180e6)
		}
	}
}

func TestRunawayScaleUp(t *testing.T) {
	for _, step := range []float64{1, 10, 15, 30} {
		s := life{length: hour, step: step, limit: constant(100), value: func(t float64) float64 { return 10 + math.Floor(max(0, t-step)/20) }}.play()
		within(t, "nodes at the verdict", s.first(t, says(model.Leak)).value, 10, 46)
	}
}

func TestNotLeaks(t *testing.T) {
	limit := constant(gib)
	for name, l := range map[string]life{
		"a relist":                  {cfg: inBytes, limit: limit, value: garbage(through(0, 450*mib, hour, 450*mib, hour+10, 900*mib, hour+70, 900*mib, hour+80, 450*mib))},
		"a start-up peak":           {cfg: inBytes, limit: limit, value: garbage(through(0, 10*mib, 4*minute, 960*mib, 7*minute, 120*mib))},
		"an election":               {cfg: inBytes, limit: limit, value: garbage(through(0, 60*mib, 2*hour, 60*mib, 2*hour+6*minute, 900*mib))},
		"a rollout":                 {cfg: inBytes, limit: limit, value: garbage(through(0, 200*mib, 2*hour, 200*mib, 2.5*hour, 600*mib))},
		"a small heap":              {cfg: inBytes, value: through(0, mib, hour, 6*mib)},
		"a small heap, capped":      {cfg: inBytes, limit: constant(60 * mib), value: through(0, mib, hour, 6*mib)},
		"threads":                   {limit: constant(10000), value: through(0, 5, hour, 30)},
		"pids":                      {limit: constant(100), value: through(0, 5, 20*minute, 30)},
		"threads under a low limit": {limit: constant(100), value: through(0, 40, hour, 62)},
		"a morning's workers":       {value: through(0, 500, 4*hour, 1400)},
		"goroutines":                {value: through(0, 8, 2*hour, 40)},
		"a pool":                    {limit: constant(1024), value: through(0, 10, 20*minute, 160)},
		"finalized files":           {limit: constant(65536), value: func(t float64) float64 { return 12 + 5*math.Mod(t, 2*minute) }},
		"zero":                      {value: constant(0)},
		"a falling gauge":           {limit: constant(100), value: through(0, 50, 4*hour, -5000)},
		"a ratio":                   {value: through(0, 0.001, 4*hour, 0.9)},
	} {
		t.Run(name, func(t *testing.T) {
			l.length = 4 * hour
			l.play().never(t, says(model.Leak), restarts, func(m moment) bool { return m.Dying })
		})
	}
}

func TestLeaksFarFromAnyLimit(t *testing.T) {
	for name, l := range map[string]life{
		"memory":             {cfg: inBytes, length: 20 * hour, step: 5 * minute, value: garbage(through(0, 200*mib, 20*hour, 700*mib))},
		"a creep for days":   {cfg: inBytes, length: 6 * day, step: minute, limit: constant(8 * gib), value: garbage(through(0, 200*mib, 6*day, 230*mib))},
		"a negative gauge":   {length: hour, value: through(0, -100, hour, 900)},
		"a fine-grained one": {cfg: detect.Config{Grain: 0.1}, length: hour, value: through(0, 0, hour, 0.5)},
		"after a calm day":   {length: day + hour, value: through(0, 300, day, 300, day+hour, 1300)},
		"once an hour":       {length: 12 * hour, step: hour, value: through(0, 300, 12*hour, 12300)},
	} {
		t.Run(name, func(t *testing.T) {
			if m := l.play().last(); m.Verdict != model.Leak || m.Restart {
				t.Errorf("%s, restart %v: %s", m.Verdict, m.Restart, m.Reason())
			}
		})
	}
}
