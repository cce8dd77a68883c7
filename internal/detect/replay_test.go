package detect_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	minute = 60.0
	hour   = 60 * minute
	day    = 24 * hour
	mib    = 1 << 20
	gib    = 1 << 30
)

var inBytes = detect.Config{Bytes: true}

type curve func(t float64) float64

func constant(v float64) curve { return func(float64) float64 { return v } }

// through joins points (t0, v0, t1, v1, ...) with straight lines, and stays at the last.
func through(points ...float64) curve {
	return func(t float64) float64 {
		for i := 2; i < len(points); i += 2 {
			if t < points[i] {
				return points[i-1] + (points[i+1]-points[i-1])*(t-points[i-2])/(points[i]-points[i-2])
			}
		}
		return points[len(points)-1]
	}
}

func warmUp(from, to, tau float64) curve {
	return func(t float64) float64 { return to - (to-from)*math.Exp(-t/tau) }
}

// garbage makes a level the top of a sawtooth with a little noise.
func garbage(level curve) curve {
	r := rand.New(rand.NewPCG(1, 2))
	return func(t float64) float64 {
		return level(t) * (0.9 + 0.1*math.Mod(t/47, 1) + 0.002*r.NormFloat64())
	}
}

// A life is a series to replay. It ends at its length, or at its limit.
type life struct {
	cfg          detect.Config
	length, step float64 // a step of 0 is 10 s
	value, limit curve   // no limit if nil
	budget       bool    // the limit does not end the life
	before       func(d *detect.Detector, t float64)
}

type moment struct {
	detect.Result
	time, value float64
}

type story []moment

func (l life) play() (s story) {
	d := detect.New(l.cfg)
	if l.step == 0 {
		l.step = 10
	}
	if l.limit == nil {
		l.limit = constant(0)
	}
	for t := 0.0; t <= l.length; t += l.step {
		v, limit := l.value(t), l.limit(t)
		if l.before != nil {
			l.before(d, t)
		}
		d.Observe(t, v, limit)
		s = append(s, moment{d.Result(), t, v})
		if limit > 0 && v >= limit && !l.budget {
			break
		}
	}
	return s
}

func (s story) last() moment { return s[len(s)-1] }

func (s story) at(t float64) moment {
	return s[slices.IndexFunc(s, func(m moment) bool { return m.time >= t })]
}

// verdicts lists the verdicts in the order in which they were given.
func (s story) verdicts() (list []model.Verdict) {
	for _, m := range s {
		list = append(list, m.Verdict)
	}
	return slices.Compact(list)
}

type condition func(moment) bool

func says(v model.Verdict) condition { return func(m moment) bool { return m.Verdict == v } }
func restarts(m moment) bool         { return m.Restart }

func (s story) first(t *testing.T, c condition) moment {
	t.Helper()
	i := slices.IndexFunc(s, c)
	if i < 0 {
		t.Fatalf("it never happened; the verdicts were %v, and at the end: %s", s.verdicts(), s.last().Reason())
	}
	return s[i]
}

func (s story) never(t *testing.T, conditions ...condition) {
	t.Helper()
	for _, c := range conditions {
		if i := slices.IndexFunc(s, c); i >= 0 {
			t.Errorf("at %.0f s and %g: %s, restart %v: %s", s[i].time, s[i].value, s[i].Verdict, s[i].Restart, s[i].Reason())
		}
	}
}

func (s story) tells(t *testing.T, want ...model.Verdict) {
	t.Helper()
	if got := s.verdicts(); !slices.Equal(got, want) {
		t.Errorf("the verdicts were %v, want %v", got, want)
	}
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s is %g, want %g to %g", what, got, low, high)
	}
}
