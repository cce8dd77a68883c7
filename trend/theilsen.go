package trend

import (
	"fmt"
	"math"
)

// A Fit is the line y = Intercept + Slope*x.
type Fit struct {
	// Slope is the median slope of all pairs of points that differ in x.
	Slope float64
	// Intercept is the median of y - Slope*x.
	Intercept float64
	// Low and High bound Sen's confidence interval for the slope. With too few
	// points for the confidence asked, they are the least and greatest slopes.
	Low, High float64
}

// listLimit is the most points for which listing every slope beats searching.
const listLimit = 256

// TheilSen fits a line to the points (x[i], y[i]), with an interval for its
// slope at the given confidence, such as 0.95. It does not change x or y.
//
// The slopes are selected, not approximated, except that in a large input two
// slopes that agree to 13 digits may count as equal. The same input always
// gives the same result. A line too steep for a float64 is [ErrNotFinite].
func TheilSen(x, y []float64, confidence float64) (Fit, error) {
	return new(Estimator).TheilSen(x, y, confidence)
}

// TheilSen is like the function [TheilSen].
func (e *Estimator) TheilSen(x, y []float64, confidence float64) (Fit, error) {
	return e.theilSen(x, y, confidence, len(x) <= listLimit)
}

func (e *Estimator) theilSen(x, y []float64, confidence float64, list bool) (Fit, error) {
	if !(confidence > 0 && confidence < 1) {
		return Fit{}, fmt.Errorf("trend: confidence is %v; it must be between 0 and 1, such as 0.95", confidence)
	}
	if err := e.load(x, y); err != nil {
		return Fit{}, err
	}
	t := e.tally()
	pairs := t.all.pairs - t.x.pairs
	ranks := t.ranks(pairs, confidence)

	var slopes [len(ranks)]float64
	if list {
		e.listSlopes(int(pairs))
		place(e.values, int(ranks[0]), int(ranks[1]), int(ranks[2]), int(ranks[3]))
		for i, k := range ranks {
			slopes[i] = e.values[k]
		}
	} else {
		e.search.start(e.points, pairs)
		for i, k := range ranks {
			slopes[i] = e.search.slope(k)
		}
	}

	// Slopes that count as equal may come back in either order.
	slope := midpoint(slopes[1], slopes[2])
	fit := Fit{Slope: slope, Low: min(slopes[0], slope), High: max(slopes[3], slope)}
	if finite(fit.Low) && finite(fit.High) {
		if fit.Intercept = e.intercept(slope); finite(fit.Intercept) {
			return fit, nil
		}
	}
	return Fit{}, fmt.Errorf("%w: the line overflows a float64; scale x or y", ErrNotFinite)
}

// ranks gives the places, among the sorted slopes, of the interval's low end,
// the two middle slopes and the high end.
func (t tally) ranks(pairs int64, confidence float64) [4]int64 {
	variance := t.senVariance()
	if variance <= 0 {
		variance = t.variance()
	}
	n, width := float64(pairs), math.Erfinv(confidence)*math.Sqrt(2*variance)
	low := int64(max(math.RoundToEven((n-width)/2)-1, 0))
	high := int64(min(math.RoundToEven((n+width)/2), n-1))
	below, above := (pairs-1)/2, pairs/2
	return [4]int64{min(low, below), below, above, max(high, above)}
}

// listSlopes fills e.values with the slopes of the pairs that differ in x.
func (e *Estimator) listSlopes(pairs int) {
	e.values = resize(e.values, pairs)
	huge := false
	for _, p := range e.points {
		huge = huge || math.Abs(p.x) > math.MaxFloat64/2 || math.Abs(p.y) > math.MaxFloat64/2
	}
	rest, later := e.values, e.points
	for _, p := range e.points {
		for len(later) > 0 && later[0].x <= p.x {
			later = later[1:]
		}
		row := rest[:len(later)]
		rest = rest[len(later):]
		if huge {
			for j, q := range later {
				row[j] = slopeOf(p, q)
			}
			continue
		}
		for j, q := range later {
			row[j] = (q.y - p.y) / (q.x - p.x)
		}
	}
}

// slopeOf is the slope between two points that differ in x, even if their
// distance overflows.
func slopeOf(p, q point) float64 {
	dx, dy := q.x-p.x, q.y-p.y
	if !finite(dx) || !finite(dy) {
		return (q.y/2 - p.y/2) / math.Copysign(q.x/2-p.x/2, dx)
	}
	return dy / dx
}

func (e *Estimator) intercept(slope float64) float64 {
	n := len(e.points)
	e.values = resize(e.values, n)
	for i, p := range e.points {
		e.values[i] = p.y - float64(slope*p.x) // the conversion stops some CPUs fusing the two
	}
	place(e.values, (n-1)/2, n/2)
	return midpoint(e.values[(n-1)/2], e.values[n/2])
}

func midpoint(a, b float64) float64 {
	if m := (a + b) / 2; finite(m) {
		return m
	}
	return a/2 + b/2
}
