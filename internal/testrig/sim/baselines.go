package sim

import (
	"math"
	"slices"

	"github.com/leakguard/go-leakguard/internal/model"
)

// Baselines returns the rules that people use today, written from their
// descriptions. Each restarts when it alarms above 90% of the limit.
func Baselines() []Judge {
	return []Judge{
		rule("80% of the limit", 1, func(tr *Trace, i int) (bool, float64) {
			return tr.Limit > 0 && tr.Values[i] > 0.8*tr.Limit, 0
		}),
		rule("80%, or 25% over the last 10", 1, overRecentMean),
		rule("predict_linear 1h, 4h ahead", 5, predictLinear(hour, 4*hour)),
		rule("predict_linear 6h, 24h ahead", 5, predictLinear(6*hour, day)),
		rule("predict_linear 24h, 7d ahead", 5, predictLinear(day, 7*day)),
		rule("plain Theil-Sen, p<0.01", 20, plainTheilSen),
	}
}

// rule makes a Judge that asks test at every stride-th sample.
func rule(name string, stride int, test func(tr *Trace, i int) (leak bool, limitAt float64)) Judge {
	return Judge{name, func(tr *Trace) (out []Report) {
		r := Report{}
		for i, t := range tr.Times {
			if i%stride == 0 {
				leak, limitAt := test(tr, i)
				r = Report{Verdict: model.Stable, LimitAt: limitAt}
				if leak {
					r.Verdict = model.Leak
				}
			}
			r.Time, r.Restart = t, r.Verdict == model.Leak && tr.Limit > 0 && tr.Values[i] > 0.9*tr.Limit
			out = append(out, r)
		}
		return out
	}}
}

func overRecentMean(tr *Trace, i int) (bool, float64) {
	if i < 10 {
		return false, 0
	}
	mean := 0.0
	for _, v := range tr.Values[i-10 : i] {
		mean += v / 10
	}
	floor, ceiling := 0.1*tr.Limit, 0.8*tr.Limit
	if tr.Limit == 0 {
		floor, ceiling = 3000, 200000
	}
	return tr.Values[i] > ceiling || tr.Values[i] > floor && tr.Values[i] > 1.25*mean, 0
}

// predictLinear is the least-squares alert, silent until half its window has passed.
func predictLinear(window, ahead float64) func(*Trace, int) (bool, float64) {
	return func(tr *Trace, i int) (bool, float64) {
		if tr.Limit == 0 || tr.Times[i] < window/2 {
			return false, 0
		}
		var n, sx, sy, sxx, sxy float64
		for j := i; j >= 0 && tr.Times[i]-tr.Times[j] <= window; j-- {
			x, y := tr.Times[j]-tr.Times[i], tr.Values[j]
			n, sx, sy, sxx, sxy = n+1, sx+x, sy+y, sxx+x*x, sxy+x*y
		}
		slope := (n*sxy - sx*sy) / (n*sxx - sx*sx)
		if !(slope > 0) {
			return false, 0
		}
		left := (tr.Limit - (sy-slope*sx)/n) / slope
		return left < ahead, tr.Times[i] + left
	}
}

// plainTheilSen fits 60 points spread over the last 600 samples, and trusts
// the Mann-Kendall test as if they were independent.
func plainTheilSen(tr *Trace, i int) (bool, float64) {
	const n = 60
	gap := min(10, i/(n-1))
	if gap == 0 {
		return false, 0
	}
	slopes, s := make([]float64, 0, n*n/2), 0.0
	for a := range n {
		for b := range a {
			dv := tr.Values[i-b*gap] - tr.Values[i-a*gap]
			slopes = append(slopes, dv/(tr.Times[i-b*gap]-tr.Times[i-a*gap]))
			if dv != 0 {
				s += math.Copysign(1, dv)
			}
		}
	}
	if s/math.Sqrt(n*(n-1)*(2*n+5)/18) < 2.326 {
		return false, 0
	}
	if slope := quantile(slopes, 0.5); tr.Limit > 0 && slope > 0 {
		return true, tr.Times[i] + (tr.Limit-tr.Values[i])/slope
	}
	return true, 0
}

func quantile(xs []float64, q float64) float64 {
	if len(xs) == 0 {
		return math.NaN()
	}
	slices.Sort(xs)
	return xs[int(q*float64(len(xs)-1)+0.5)]
}
