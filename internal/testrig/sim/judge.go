// Package sim scores leak detectors on simulated traces, whose right answers are known
// by construction, and on recordings. The command in ./scoreboard prints the scores.
package sim

import (
	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A Report is what a judge says at one time. It holds until the next one.
type Report struct {
	Time    float64
	Verdict model.Verdict
	LimitAt float64 // 0 is no forecast
	Restart bool
}

// A Judge reads a trace in order, and reports on what it has read so far.
type Judge struct {
	Name string
	Run  func(tr *Trace) []Report
}

// Leakguard is the detector that the guard runs, at the given caution.
func Leakguard(caution float64) Judge {
	return Judge{"leakguard", func(tr *Trace) []Report {
		d := detect.New(detect.Config{Bytes: tr.Bytes, Caution: caution})
		reports := make([]Report, len(tr.Times))
		for i, t := range tr.Times {
			d.Observe(t, tr.Values[i], tr.LimitAt(i))
			r := d.Result()
			reports[i] = Report{Time: t, Verdict: r.Verdict, LimitAt: r.LimitAt, Restart: r.Restart}
		}
		return reports
	}}
}

// Play scores a judge on runs traces of a family, adding to each of the scores.
func Play(j Judge, f Family, seed uint64, runs int, scores ...*Score) {
	for run := range runs {
		tr := f.Draw(seed, run)
		if !f.Leak && tr.Died {
			continue // not a healthy process after all
		}
		reports := j.Run(tr)
		for _, s := range scores {
			s.add(tr, f.Leak, reports)
		}
	}
}
