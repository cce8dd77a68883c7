package trend

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Errors for data that has no trend to find. They are returned wrapped, so
// test for them with [errors.Is].
var (
	ErrTooFewPoints = errors.New("trend: too few points")
	ErrConstantX    = errors.New("trend: all x are equal")
	ErrNotFinite    = errors.New("trend: NaN or Inf")
)

// An Estimator computes [TheilSen] and [MannKendall] in buffers that it keeps,
// so it allocates only when it meets more points than before. Results do not
// depend on earlier calls. The zero value is ready to use. It is not safe for
// concurrent use.
type Estimator struct {
	points []point   // the input, by x and then y
	values []float64 // slopes, or one number for each point
	search search
}

type point struct{ x, y float64 }

// load checks the input and copies it into e.points.
func (e *Estimator) load(x, y []float64) error {
	if len(x) != len(y) {
		return fmt.Errorf("trend: unequal lengths: %d x and %d y", len(x), len(y))
	}
	if len(x) < 2 {
		return fmt.Errorf("%w: got %d, need 2", ErrTooFewPoints, len(x))
	}
	e.points = resize(e.points, len(x))
	ascending, last := true, math.Inf(-1)
	for i, xi := range x {
		if !finite(xi) || !finite(y[i]) {
			return fmt.Errorf("%w: point %d is (%v, %v)", ErrNotFinite, i, xi, y[i])
		}
		e.points[i] = point{xi, y[i]}
		ascending, last = ascending && xi > last, xi
	}
	if ascending {
		return nil
	}
	slices.SortFunc(e.points, func(a, b point) int {
		return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.y, b.y))
	})
	if e.points[0].x == e.points[len(x)-1].x {
		return fmt.Errorf("%w: every point is at %v", ErrConstantX, x[0])
	}
	return nil
}

// ties sums, over groups of t equal values, the terms of Kendall's variance.
type ties struct {
	pairs   int64   // t(t-1)/2
	triples float64 // t(t-1)(t-2)
	spread  float64 // t(t-1)(2t+5)
}

func (s *ties) add(size int) {
	t := float64(size)
	s.pairs += int64(size) * int64(size-1) / 2
	s.triples += t * (t - 1) * (t - 2)
	s.spread += t * (t - 1) * (2*t + 5)
}

// tiesIn finds the groups in a slice whose equal elements are adjacent.
func tiesIn[T comparable](sorted []T) (s ties) {
	for start, end := 0, 1; start < len(sorted); start, end = end, end+1 {
		for end < len(sorted) && sorted[end] == sorted[start] {
			end++
		}
		if end-start > 1 {
			s.add(end - start)
		}
	}
	return s
}

// tiesInFew finds the groups of equal y in a hash table, which for up to 255
// points is several times faster than sorting them.
func tiesInFew(points []point) (s ties) {
	var member, size [256]uint8 // one of a group's points, and its size; one slot is always free
	var tied [128]uint8         // the slots of groups of two or more
	groups := 0
	for i, p := range points {
		slot := uint8(uint64(ordinalOf(p.y)) * 0x9e3779b97f4a7c15 >> 56)
		for size[slot] > 0 && points[member[slot]].y != p.y {
			slot++
		}
		member[slot] = uint8(i)
		size[slot]++
		tied[groups] = slot
		groups += bit(size[slot] == 2)
	}
	for _, slot := range tied[:groups] {
		s.add(int(size[slot]))
	}
	return s
}

// tally describes the ties among the loaded points.
type tally struct {
	all  ties // as if every point were in one group
	x, y ties
}

func (e *Estimator) tally() (t tally) {
	t.all.add(len(e.points))
	e.values = resize(e.values, len(e.points))
	for i, p := range e.points {
		e.values[i] = p.x
	}
	t.x = tiesIn(e.values)
	if len(e.points) <= math.MaxUint8 {
		t.y = tiesInFew(e.points)
		return t
	}
	for i, p := range e.points {
		e.values[i] = p.y
	}
	slices.Sort(e.values)
	t.y = tiesIn(e.values)
	return t
}

// senVariance is the variance of Kendall's S as Sen (1968) gives it, without
// the terms that matter only when both x and y have many ties.
func (t tally) senVariance() float64 {
	return (t.all.spread - t.x.spread - t.y.spread) / 18
}

// variance is the exact variance of Kendall's S when there is no trend.
func (t tally) variance() float64 {
	v := t.senVariance() + float64(t.x.pairs)*float64(t.y.pairs)/float64(t.all.pairs)
	if t.all.triples > 0 {
		v += t.x.triples * t.y.triples / (9 * t.all.triples)
	}
	return max(v, 0)
}

func finite(v float64) bool { return v-v == 0 }

// resize returns a slice of length n, with undefined contents.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

// bit compiles to a flag read, which spares hot loops a branch on random data.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
