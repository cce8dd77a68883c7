package trend

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// A search selects slopes by rank without listing them, in the manner of
// Matoušek (1991) and of Dillencourt, Mount and Netanyahu (1992).
//
// Sort the points by y - t*x. As t passes the slope of a pair, that pair swaps.
// So a merge sort from the order at one t to the order at another counts the
// slopes between the two, and can sample them on the way. A sample's quantiles
// give a far narrower range that holds the wanted rank, and after two or three
// rounds the range is small enough to list.
//
// The order is decided exactly (see before), so the counts are always right.
// Chance decides only how many rounds it takes.
type search struct {
	points []point
	pairs  int64 // that differ in x

	lo, hi        ordinal // the range, lo <= slope < hi
	below, inside int64   // slopes under the range, and in it
	order         []item  // the points in their order at lo
	trial, spare  []item

	sample []float64 // of the slopes in the range
	stride int64     // one slope in about this many is sampled
	random rand.PCG
}

const (
	// samplesPerPoint makes two rounds enough: each leaves about 2/√n of the slopes.
	samplesPerPoint = 2
	// roomPerPoint bounds the sample, and so the range that can be listed.
	roomPerPoint = 4
	// sigmas is how far to each side of its expected place a rank is looked
	// for. A miss, about one round in 400, costs one more round.
	sigmas = 3
	// slack, in units in the last place, is well over the rounding error of a
	// computed slope, so a range that much wider holds the true one.
	slack = 16
)

func (s *search) start(points []point, pairs int64) {
	s.points, s.pairs = points, pairs
	s.order = resize(s.order, len(points))
	s.trial = resize(s.trial, len(points))
	s.spare = resize(s.spare, len(points))
	s.below, s.inside = 0, 0
	s.random.Seed(1, 2)
}

// below0 counts the negative slopes.
func (s *search) below0(points []point) int64 {
	s.start(points, 0)
	s.rewind()
	return s.sweep(0, 0)
}

// rewind widens the range to every slope.
func (s *search) rewind() {
	s.lo, s.hi = ordinalOf(math.Inf(-1)), ordinalOf(math.Inf(1))
	s.below, s.inside = 0, s.pairs
	for i := range s.order {
		s.order[i].id = i
	}
}

// slope returns the slope of rank k, counting from 0.
func (s *search) slope(k int64) float64 {
	if k < s.below || k >= s.below+s.inside {
		s.sample = resize(s.sample, s.room())
		s.rewind()
		s.sampleAll()
	}
	for stalled := false; ; {
		m := len(s.sample)
		if int64(m) == s.inside {
			return s.sampled(int(k - s.below))
		}
		at := min(int(float64(k-s.below)/float64(s.inside)*float64(m)), m-1)
		if s.hi <= s.lo+2*slack {
			return s.sampled(at)
		}
		// A rank at the edge of a large group of equal slopes keeps the whole
		// group in range. Cutting out one sampled slope with its equals always
		// leaves fewer, so the search ends.
		margin := 0
		if !stalled {
			margin = int(sigmas*math.Sqrt(float64(m))/2) + 1
		}
		first, last := max(at-margin, 0), min(at+margin, m-1)
		place(s.sample, first, last)
		lo, hi := s.lo, s.hi
		if at-margin >= 0 {
			lo = max(lo, ordinalOf(s.sample[first])-slack)
		}
		if at+margin < m {
			hi = min(hi, ordinalOf(s.sample[last])+slack)
		}
		before := s.inside
		s.narrow(k, lo, hi, s.inside/int64(m)*int64(last-first+1))
		stalled = s.inside > before/2
	}
}

func (s *search) sampled(rank int) float64 {
	place(s.sample, rank)
	return s.sample[rank]
}

// narrow cuts the range at lo and hi, between which it expects about the given
// number of slopes. It keeps the part that holds rank k, with a sample of it.
func (s *search) narrow(k int64, lo, hi ordinal, expected int64) {
	if lo > s.lo && !s.advance(k, lo, s.sweep(lo, 0)) {
		s.resample()
		return
	}
	// The counting sweep samples too, which will do unless the guess was far off.
	n := s.sweep(hi, s.strideFor(expected))
	if s.advance(k, hi, n) || !s.sampleServes() {
		s.resample()
	}
}

// advance cuts the range at t, to which a sweep has just passed n slopes. It
// keeps the side that holds rank k, and reports whether that is the upper one.
func (s *search) advance(k int64, t ordinal, n int64) bool {
	if k < s.below+n {
		s.hi, s.inside = t, n
		return false
	}
	s.lo, s.below, s.inside = t, s.below+n, s.inside-n
	s.order, s.trial = s.trial, s.order
	return true
}

// sampleServes reports whether the sample is all of the range, or else a fair
// part of it: not cut short for lack of room, and not too thin.
func (s *search) sampleServes() bool {
	m := len(s.sample)
	return int64(m) == s.inside || m < s.room() && m >= len(s.points)/2
}

// sampleAll samples the widest range. Any pair that differs in x is in it, so
// unless those are rare, drawing pairs is cheaper than a sweep.
func (s *search) sampleAll() {
	n := int64(len(s.points))
	if s.pairs <= int64(s.room()) || s.pairs < n*n/8 {
		s.resample()
		return
	}
	for s.sample = s.sample[:0]; len(s.sample) < samplesPerPoint*len(s.points); {
		if p, q := s.points[s.roll(n)], s.points[s.roll(n)]; p.x != q.x {
			s.sample = append(s.sample, slopeOf(p, q))
		}
	}
}

// roll returns a random number from 0 to n-1.
func (s *search) roll(n int64) int64 {
	v, _ := bits.Mul64(s.random.Uint64(), uint64(n))
	return int64(v)
}

func (s *search) resample() { s.sweep(s.hi, s.strideFor(s.inside)) }

func (s *search) room() int { return roomPerPoint * len(s.points) }

func (s *search) strideFor(slopes int64) int64 {
	if slopes <= int64(s.room()) {
		return 1
	}
	return slopes / int64(samplesPerPoint*len(s.points))
}

// An ordinal numbers the float64s in order, with both zeros at 0.
type ordinal int64

func ordinalOf(v float64) ordinal {
	b := int64(math.Float64bits(v))
	sign := b >> 63
	return ordinal(b&math.MaxInt64 ^ sign - sign)
}

func (o ordinal) float() float64 {
	if o < 0 {
		return -math.Float64frombits(uint64(-o))
	}
	return math.Float64frombits(uint64(o))
}
