package detect_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// These are the shapes that hide a leak, or pass for one.

func plus(a, b curve) curve { return func(t float64) float64 { return a(t) + b(t) } }

// every repeats a curve.
func every(period float64, c curve) curve {
	return func(t float64) float64 { return c(math.Mod(t, period)) }
}

// burst is zero but for a while.
func burst(from, length, height float64) curve {
	return through(0, 0, from, 0, from+1, height, from+length, height, from+length+1, 0)
}

// isSaved checks that a life which ends at its limit is restarted a minute before, and not in its first half.
func (s story) isSaved(t *testing.T, onset float64) {
	t.Helper()
	end := s.last().time
	within(t, "the time of the restart", s.first(t, restarts).time, (onset+end)/2, end-minute)
}

func TestAnEarlierPeakDoesNotHideALeak(t *testing.T) {
	const onset = 30 * hour
	for name, peak := range map[string]curve{
		"a burst":   burst(5*hour, 20*minute, 700*mib),
		"a plateau": burst(5*hour, 8*hour, 720*mib),
		"a job":     plus(burst(20*hour, 3*hour, 400*mib), burst(21*hour, hour, 290*mib)),
	} {
		for _, takes := range []float64{40 * minute, 3 * hour, 2 * day} {
			t.Run(fmt.Sprint(name, ", ", takes/minute, " minutes"), func(t *testing.T) {
				leak := through(0, 250*mib, onset, 250*mib, onset+2*takes, 1750*mib)
				s := life{cfg: inBytes, length: 4 * day, step: 30, limit: constant(1000 * mib), value: garbage(plus(leak, peak))}.play()
				s.isSaved(t, onset)
				within(t, "MiB at the verdict", s.first(t, says(model.Leak)).value/mib, 250, 900)
			})
		}
	}
}

func TestDipsDoNotHideALeak(t *testing.T) {
	for _, share := range []float64{0.002, 0.01, 0.05} {
		for _, step := range []float64{30, 5 * minute} {
			t.Run(fmt.Sprint(share, " of samples ", step, " s apart"), func(t *testing.T) {
				r, level := rand.New(rand.NewPCG(5, 6)), through(0, 400*mib, 6*day, 1120*mib)
				s := life{cfg: inBytes, length: 6 * day, step: step, limit: constant(1000 * mib), value: func(t float64) float64 {
					if r.Float64() < share {
						return level(t) * r.Float64()
					}
					return level(t) + mib*r.NormFloat64()
				}}.play()
				within(t, "the day of the verdict", s.first(t, says(model.Leak)).time/day, 0, 2.5)
				s.isSaved(t, 0)
			})
		}
	}
}

func TestAFewBurstsOnARisingFloor(t *testing.T) {
	for _, bursts := range []float64{4, 5, 6} {
		for _, period := range []float64{hour, 7 * hour, day} {
			for _, length := range []float64{2 * minute, period / 10} {
				t.Run(fmt.Sprint(bursts, " of ", length, " s, ", period, " s apart"), func(t *testing.T) {
					// The last burst is the first to meet the limit, from a floor at 63% of it.
					end := (bursts - 0.2) * period
					value := plus(through(0, 200*mib, 2*end, 1060*mib), every(period, burst(0.8*period, length, 400*mib)))
					life{cfg: inBytes, length: 2 * end, step: 30, limit: constant(1000 * mib), value: value}.play().isSaved(t, 0)
				})
			}
		}
	}
}

func TestAFewBurstsThatGrowWithTheFloor(t *testing.T) {
	for _, bursts := range []float64{4, 5, 6} {
		for _, period := range []float64{hour, 7 * hour, day} {
			t.Run(fmt.Sprint(bursts, ", ", period, " s apart"), func(t *testing.T) {
				// Each relist doubles what is held, and the last is the first to meet the limit.
				end := (bursts - 0.2) * period
				floor, relist := through(0, 120*mib, 2*end, 900*mib), every(period, burst(0.8*period, 2*minute, 1))
				life{cfg: inBytes, length: 2 * end, step: 30, limit: constant(1000 * mib), value: func(t float64) float64 {
					return floor(t) * (1 + relist(t))
				}}.play().isSaved(t, 0)
			})
		}
	}
}

func TestFewCollections(t *testing.T) {
	// The collector runs when the heap has grown by a share of itself, so ever more seldom.
	for _, growth := range []float64{1.3, 1.5, 2} {
		t.Run(fmt.Sprint("at each ", growth, "-fold"), func(t *testing.T) {
			d := detect.New(inBytes)
			for live := 1120 * mib / math.Pow(growth, 10); live < 1121*mib; live *= growth {
				d.Observe(live/mib*20, live, 1000*mib)
			}
			if r := d.Result(); !r.Restart {
				t.Errorf("at 112%% of the limit: %s: %s", r.Verdict, r.Reason())
			}
		})
	}
	t.Run("above the limit is never stable", func(t *testing.T) {
		s := life{cfg: inBytes, length: 6 * hour, step: 20 * minute, budget: true, limit: constant(1000 * mib),
			value: through(0, 300*mib, 5*hour, 300*mib, 5.5*hour, 1120*mib)}.play()
		s.never(t, func(m moment) bool { return m.value > 1000*mib && m.Verdict == model.Stable })
	})
}

func TestALeakThatStops(t *testing.T) {
	for _, lasts := range []float64{hour, 9 * hour, 3 * day} {
		t.Run(fmt.Sprint("after ", lasts/hour, " hours"), func(t *testing.T) {
			s := life{cfg: inBytes, length: 2 * lasts, limit: constant(gib), value: garbage(through(0, 150*mib, lasts, 750*mib))}.play()
			if m := s.at(lasts); m.Verdict != model.Leak || !m.HasForecast {
				t.Fatalf("%s: %s", m.Verdict, m.Reason())
			}
			s.never(t, restarts, func(m moment) bool {
				return m.time > 1.12*lasts && (m.HasForecast || !strings.Contains(m.Reason(), "stopped growing"))
			}, func(m moment) bool { return m.time > 1.25*lasts && m.Verdict != model.Stable })
		})
	}
	t.Run("under tall bursts, once a restart was due", func(t *testing.T) {
		value := plus(through(0, 150*mib, 10*hour, 290*mib), every(hour, burst(0.8*hour, 2*minute, 600*mib)))
		s := life{cfg: inBytes, length: day, step: minute, limit: constant(1000 * mib), value: value}.play()
		s.first(t, restarts)
		s.never(t, func(m moment) bool { return m.time > 13*hour && (m.Restart || m.HasForecast) })
	})
	t.Run("and goes on", func(t *testing.T) {
		s := life{cfg: inBytes, length: day, limit: constant(gib), value: garbage(through(0, 150*mib, 9*hour, 750*mib, 11*hour, 750*mib, 20*hour, 1350*mib))}.play()
		if m := s.at(12.5 * hour); m.Verdict != model.Leak || !m.HasForecast {
			t.Errorf("%s: %s", m.Verdict, m.Reason())
		}
		s.isSaved(t, 11*hour)
	})
}

func TestGrowthInBurstsHasItsMeanRate(t *testing.T) {
	for _, period := range []float64{minute, 15 * minute, hour, 4 * hour} {
		for _, step := range []float64{10, minute} {
			t.Run(fmt.Sprint("every ", period, " s, sampled every ", step), func(t *testing.T) {
				// Each burst takes a tenth of its period.
				s := life{cfg: inBytes, length: 40 * period, step: step, limit: constant(gib), value: func(t float64) float64 {
					whole, part := math.Modf(t / period)
					return 100*mib + 20*mib*(whole+min(1, 10*part))
				}}.play()
				s.first(t, says(model.Leak))
				s.never(t, func(m moment) bool {
					return m.time > 3*period && m.HasRate && math.Abs(m.Rate*period/(20*mib)-1) > 0.5
				})
			})
		}
	}
}

func TestJobsAreNoLeak(t *testing.T) {
	const limit = 1000 * mib
	t.Run("tall ones on a floor that the load lifts", func(t *testing.T) {
		for seed := range uint64(40) {
			r, floor := rand.New(rand.NewPCG(seed, 7)), through(0, 50*mib, 6*hour, 50*mib, 9*hour, 210*mib, 9.5*hour, 50*mib)
			life{cfg: inBytes, length: 12 * hour, step: 5 * minute, limit: constant(limit), value: func(t float64) float64 {
				v := floor(t) * (0.6 + 0.6*r.Float64())
				if t > 6*hour && t < 9*hour && r.IntN(2) == 0 {
					v += 550*mib + 100*mib*r.Float64()
				}
				return v
			}}.play().never(t, says(model.Leak), restarts)
		}
	})
	t.Run("the first, after a calm day", func(t *testing.T) {
		job := through(0, 20*mib, day, 20*mib, day+15*minute, 120*mib, day+25*minute, 600*mib, day+40*minute, 900*mib, day+hour, 20*mib)
		life{cfg: inBytes, length: 2 * day, step: 5 * minute, limit: constant(limit), value: job}.play().never(t, says(model.Leak), restarts)
	})
}

func TestARiseThatWasGivenBackIsNoLeakAgain(t *testing.T) {
	for name, c := range map[string]struct {
		period float64
		cycle  curve
	}{
		"a nightly job":      {day, through(0, 250*mib, 8*hour, 250*mib, 9.5*hour, 700*mib, 9.51*hour, 250*mib)},
		"one that lingers":   {day, through(0, 100*mib, 5*hour, 100*mib, 7*hour, 800*mib, 8*hour, 800*mib, 9*hour, 100*mib)},
		"a flush at 87%":     {7.8 * hour, through(0, 250*mib, 7.8*hour, 870*mib)},
		"a quick flush":      {1.1 * hour, through(0, 300*mib, 1.1*hour, 850*mib)},
		"a job every 3 days": {3 * day, through(0, 250*mib, 8*hour, 250*mib, 12*hour, 750*mib, 12.1*hour, 250*mib)},
	} {
		t.Run(name, func(t *testing.T) {
			s := life{cfg: inBytes, length: 12 * day, step: 2 * minute, limit: constant(1000 * mib), value: every(c.period, c.cycle)}.play()
			s.never(t, restarts, func(m moment) bool { return m.time > c.period+hour && m.Verdict == model.Leak })
		})
	}
	for _, top := range []float64{600, 870} {
		t.Run(fmt.Sprint("until one goes on past ", top, " MiB"), func(t *testing.T) {
			const pace, onset = 100 * mib / hour, 3 * day
			job := through(0, 250*mib, (top-250)*mib/pace, top*mib, (top-250)*mib/pace+minute, 250*mib)
			life{cfg: inBytes, length: 4 * day, step: minute, limit: constant(1000 * mib), value: func(t float64) float64 {
				if t > onset {
					return 250*mib + pace*(t-onset)
				}
				return every(day, job)(t)
			}}.play().isSaved(t, onset)
		})
	}
}

func TestDriftIsNoLeakUntilItAddsUp(t *testing.T) {
	s := life{cfg: inBytes, length: 30 * day, step: 5 * minute, value: through(0, 2*gib, 30*day, 2.4*gib)}.play()
	within(t, "the day of the verdict", s.first(t, says(model.Leak)).time/day, 14, 20)
}

func TestAFastLeakInANoisyHeap(t *testing.T) {
	// A collection every two minutes gives 15 points before the limit.
	for seed := range uint64(20) {
		r, level := rand.New(rand.NewPCG(seed, 8)), through(0, 20*mib, hour, 180*mib)
		s := life{cfg: inBytes, length: hour, step: 2 * minute, limit: constant(100 * mib), value: func(t float64) float64 {
			return level(t) + 7*mib*r.Float64()
		}}.play()
		within(t, "MiB at the verdict", s.first(t, says(model.Leak)).value/mib, 50, 90)
	}
}
