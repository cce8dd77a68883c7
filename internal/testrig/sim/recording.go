package sim

import (
	"math"
	"slices"
)

const (
	// roomy is the limit that an operator would pick, as a multiple of the peak.
	roomy = 1.5
	// leastRecorded is the share of a leak's time that must have samples.
	leastRecorded = 0.7
)

// A Recording is the memory of a real process or machine that is taken to be healthy.
type Recording struct {
	Name          string
	Capacity      float64 // 0 if unknown
	Step          float64 // the usual seconds between samples
	Times, Values []float64
}

// A Trial is one way to put a recording before a judge.
type Trial struct {
	Name string
	Leak bool
	// Trace returns nil if the recording does not suit the trial.
	Trace func(r *Recording, seed uint64) *Trace
}

// Trials returns three that play a recording as it is, and three that add a leak to it.
func Trials() []Trial {
	leak := func(name string, within float64) Trial {
		return Trial{name, true, func(r *Recording, seed uint64) *Trace { return r.leaking(within, seed) }}
	}
	return []Trial{
		{"no limit", false, func(r *Recording, _ uint64) *Trace { return r.under(0) }},
		{"roomy limit", false, func(r *Recording, _ uint64) *Trace { return r.under(roomy * slices.Max(r.Values)) }},
		{"real limit", false, func(r *Recording, _ uint64) *Trace {
			if r.Capacity <= slices.Max(r.Values) {
				return nil
			}
			return r.under(r.Capacity)
		}},
		leak("leak of 1 day", day), leak("leak of 3 days", 3*day), leak("leak of 10 days", 10*day),
	}
}

func (r *Recording) under(limit float64) *Trace {
	return &Trace{Bytes: true, Limit: limit, Step: r.Step, Times: r.Times, Values: r.Values}
}

// leaking adds the slowest straight leak that meets a roomy limit within the given time.
func (r *Recording) leaking(within float64, seed uint64) *Trace {
	tr := r.under(roomy * slices.Max(r.Values))
	spare := tr.End() - within
	if spare < -hour || tr.Limit <= 0 {
		return nil
	}
	tr.Onset = max(0, spare) * newGen(seed, r.Name, int(within)).between(0.3, 0.9)
	rate, last, seen := math.Inf(1), 0, 0.0
	for i, t := range r.Times {
		if t > tr.Onset && t <= tr.Onset+within {
			seen += r.Step
			if needed := (tr.Limit - r.Values[i]) / (t - tr.Onset); needed < rate {
				rate, last = needed, i
			}
		}
	}
	if seen < leastRecorded*within {
		return nil
	}
	tr.Times, tr.Values, tr.Died = r.Times[:last+1], slices.Clone(r.Values[:last+1]), true
	for i, t := range tr.Times {
		tr.Values[i] += rate * max(0, t-tr.Onset)
	}
	return tr
}

// Play scores a judge on a recording, adding to each of the scores. It reports
// whether the judge was wrong: a false alarm or restart, or a leak not caught.
func (t Trial) Play(j Judge, r *Recording, seed uint64, scores ...*Score) (wrong bool) {
	tr := t.Trace(r, seed)
	if tr == nil {
		return false
	}
	var own Score
	reports := j.Run(tr)
	own.add(tr, t.Leak, reports)
	for _, s := range scores {
		s.add(tr, t.Leak, reports)
	}
	return own.falseAlarms+own.falseRestarts > 0 || own.caught < own.leaks
}
