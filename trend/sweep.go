package trend

import (
	"math"
	"math/bits"
)

// An item is a point in an order by y - t*x.
type item struct {
	key ordinal // y - t*x, rounded once, so keys that differ are in the true order
	id  int
}

// A sweep is one merge sort of the points, which counts the pairs that swap.
type sweep struct {
	*search
	t       float64
	swapped int64
	next    int64 // the number of the next swap to sample
}

// sweep sorts a copy of s.order into s.trial, in the order at the slope to, and
// returns the number of slopes passed. A stride above 0 replaces the sample.
func (s *search) sweep(to ordinal, stride int64) int64 {
	w := sweep{search: s, t: to.float(), next: math.MaxInt64}
	if stride > 0 {
		s.sample, s.stride = s.sample[:0], stride
		w.next = w.gap() - 1
	}
	for i, it := range s.order {
		p := s.points[it.id]
		key := -p.x
		if finite(w.t) {
			key = math.FMA(-w.t, p.x, p.y)
		}
		s.trial[i] = item{ordinalOf(key), it.id}
	}
	n := len(s.trial)
	for width := 1; width < n; width *= 2 {
		for lo := 0; lo < n; lo += 2 * width {
			hi := min(lo+2*width, n)
			w.merge(s.spare[lo:hi], s.trial[lo:hi], min(width, hi-lo))
		}
		s.trial, s.spare = s.spare, s.trial
	}
	return w.swapped
}

// merge merges src[:mid] and src[mid:] into dst.
func (w *sweep) merge(dst, src []item, mid int) {
	i, j, swapped := 0, mid, w.swapped
	// In later rounds the points move little, and most of a merge is a copy.
	for ; j < len(src) && i < mid && mid > 2 && src[i].key < src[j].key; i++ {
		dst[i] = src[i]
	}
	for i < mid && j < len(src) {
		right := bit(src[j].key < src[i].key)
		if src[j].key == src[i].key {
			right = bit(w.before(src[j].id, src[i].id))
		}
		dst[i+j-mid] = src[i+(j-i)&-right]
		swapped += int64((mid - i) & -right)
		if swapped > w.next {
			w.take(src[i:mid], src[j], swapped)
		}
		i, j = i+1-right, j+right
	}
	for ; i < mid; i++ {
		dst[i+j-mid] = src[i]
	}
	for ; j < len(src); j++ {
		dst[j] = src[j]
	}
	w.swapped = swapped
}

// take samples from the latest swaps: those of mover with each of passed.
func (w *sweep) take(passed []item, mover item, swapped int64) {
	for ; w.next < swapped; w.next += w.gap() {
		if len(w.sample) == w.room() {
			w.next = math.MaxInt64
			return
		}
		other := passed[swapped-1-w.next]
		w.sample = append(w.sample, slopeOf(w.points[other.id], w.points[mover.id]))
	}
}

// gap is a random step whose mean is the stride.
func (w *sweep) gap() int64 {
	if w.stride == 1 {
		return 1
	}
	return 1 + w.roll(2*w.stride-1)
}

// before orders two points whose keys rounded to the same value. A pair whose
// slope is exactly t has not swapped yet.
func (w *sweep) before(a, b int) bool {
	if a < b {
		return !slopeBelow(w.points[a], w.points[b], w.t)
	}
	return slopeBelow(w.points[b], w.points[a], w.t)
}

// slopeBelow reports whether p is left of q and their true slope is below t.
func slopeBelow(p, q point, t float64) bool {
	dx, dy := q.x-p.x, q.y-p.y
	switch {
	case dx == 0:
		return false
	case dy == 0:
		return t > 0
	}
	// Rounding dx and dy moves d by less than 2⁻⁵¹ of dy.
	if d := math.FMA(-t, dx, dy); finite(d) && math.Abs(d)*(1<<50) > math.Abs(dy) {
		return d < 0
	}
	var sum exactSum
	sum.add(q.y, 1)
	sum.add(p.y, -1)
	sum.add(q.x, -t)
	sum.add(p.x, t)
	return sum.negative()
}

// An exactSum adds products of finite float64s without rounding. It holds the
// positive and the negative terms as two integers, in units of 2⁻²¹⁵⁰.
type exactSum [2][68]uint64

func (s *exactSum) add(a, b float64) {
	ma, ea := split(a)
	mb, eb := split(b)
	hi, lo := bits.Mul64(ma, mb)
	words, shift := s[bit((a < 0) != (b < 0))][(ea+eb)/64:], (ea+eb)%64
	var carry uint64
	words[0], carry = bits.Add64(words[0], lo<<shift, 0)
	words[1], carry = bits.Add64(words[1], hi<<shift|lo>>(64-shift), carry)
	words[2], carry = bits.Add64(words[2], hi>>(64-shift), carry)
	for i := 3; carry != 0; i++ {
		words[i], carry = bits.Add64(words[i], 0, carry)
	}
}

func (s *exactSum) negative() bool {
	for i := len(s[0]) - 1; i >= 0; i-- {
		if s[0][i] != s[1][i] {
			return s[0][i] < s[1][i]
		}
	}
	return false
}

// split writes |v| as mantissa * 2^(exponent-1075).
func split(v float64) (mantissa uint64, exponent uint) {
	b := math.Float64bits(v)
	mantissa, exponent = b&(1<<52-1), uint(b>>52&0x7ff)
	if exponent == 0 {
		return mantissa, 1
	}
	return mantissa | 1<<52, exponent
}
