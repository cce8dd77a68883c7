package detect

import (
	"math"
	"slices"
)

// mostCorrelation keeps the smooth misfit of a real bend from counting as endless doubt.
const mostCorrelation = 0.8

// A parabola is the least-squares fit of y = c + slope*(x-centre) + bend*(x-centre)².
type parabola struct {
	from, centre, to float64
	slope, bend      float64
	bendError        float64
	noise            float64 // deviation of the residuals
	correlation      float64 // how much correlated residuals widen an error
}

func fitParabola(x, y []float64) parabola {
	n := float64(len(x))
	p := parabola{from: x[0], centre: mean(x), to: x[len(x)-1]}
	level := mean(y)
	var uu, uuu, uy float64
	for i := range x {
		u := x[i] - p.centre
		uu, uuu, uy = uu+u*u, uuu+u*u*u, uy+u*(y[i]-level)
	}
	// q is u² made orthogonal to 1 and u, so each coefficient is a plain projection.
	q := func(u float64) float64 { return u*u - uuu/uu*u - uu/n }
	var qq, qy float64
	for i := range x {
		v := q(x[i] - p.centre)
		qq, qy = qq+v*v, qy+v*(y[i]-level)
	}
	qq = max(qq, 1/huge)
	p.bend = qy / qq
	p.slope = uy/uu - p.bend*uuu/uu

	var squares, lagged, before float64
	for i := range x {
		u := x[i] - p.centre
		e := y[i] - level - uy/uu*u - p.bend*q(u)
		squares, lagged, before = squares+e*e, lagged+e*before, e
	}
	// Correlated residuals carry less information than their number suggests.
	rho := clamp(lagged/max(squares, 1/huge/huge), 0, mostCorrelation)
	p.noise, p.correlation = math.Sqrt(squares/(n-3)), math.Sqrt((1+rho)/(1-rho))
	p.bendError = p.noise * p.correlation / math.Sqrt(qq)
	return p
}

func (p *parabola) slopeAt(x float64) float64 { return p.slope + 2*p.bend*(x-p.centre) }

// slowing returns the share of its first slope that the curve has lost by its
// end, with the bend taken the given number of standard errors lower.
func (p *parabola) slowing(errors float64) float64 {
	lost := -2 * (p.bend - errors*p.bendError) * (p.to - p.from)
	return lost / max(p.slope+max(0, lost)/2, 1/huge)
}

// slope is that of the least-squares line.
func slope(x, y []float64) float64 {
	centre, level := mean(x), mean(y)
	var uu, uy float64
	for i := range x {
		uu, uy = uu+(x[i]-centre)*(x[i]-centre), uy+(x[i]-centre)*(y[i]-level)
	}
	return uy / uu
}

func mean(xs []float64) (sum float64) {
	for _, x := range xs {
		sum += x
	}
	return sum / float64(len(xs))
}

// median sorts xs.
func median(xs []float64) float64 {
	slices.Sort(xs)
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}
