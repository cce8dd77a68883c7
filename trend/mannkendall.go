package trend

import "math"

// Kendall is the outcome of the Mann-Kendall test.
type Kendall struct {
	// S is the number of pairs of points that rise, less those that fall.
	S int64
	// Tau is Kendall's tau-b, from -1 (always falling) to 1 (always rising).
	Tau float64
	// Z is S in standard deviations, allowing for ties in x and in y.
	Z float64
	// P is the two-sided p-value, from the normal approximation with no
	// continuity correction. It is rough below about ten points.
	P float64
}

// MannKendall tests whether y tends to rise or fall with x. If all y are equal,
// P is 1 and the rest is 0. It does not change x or y.
func MannKendall(x, y []float64) (Kendall, error) {
	return new(Estimator).MannKendall(x, y)
}

// MannKendall is like the function [MannKendall].
func (e *Estimator) MannKendall(x, y []float64) (Kendall, error) {
	if err := e.load(x, y); err != nil {
		return Kendall{}, err
	}
	t := e.tally()
	if t.y.pairs == t.all.pairs {
		return Kendall{P: 1}, nil
	}
	untied := t.all.pairs - t.x.pairs - t.y.pairs + tiesIn(e.points).pairs
	s := untied - 2*e.falling()
	tau := float64(s) / math.Sqrt(float64(t.all.pairs-t.x.pairs)*float64(t.all.pairs-t.y.pairs))
	k := Kendall{S: s, Tau: max(-1, min(1, tau))}
	if v := t.variance(); v > 0 {
		k.Z = float64(s) / math.Sqrt(v)
	}
	k.P = math.Erfc(math.Abs(k.Z) / math.Sqrt2)
	return k, nil
}

// compareLimit is the most points for which comparing all pairs beats sorting.
const compareLimit = 64

// falling counts the pairs whose slope is negative.
func (e *Estimator) falling() int64 {
	if len(e.points) > compareLimit {
		return e.search.below0(e.points)
	}
	n := 0
	for i, p := range e.points {
		for _, q := range e.points[i+1:] {
			n += bit(q.y < p.y)
		}
	}
	return int64(n)
}
