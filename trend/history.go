package trend

import (
	"errors"
	"fmt"
	"math"
)

// ErrOutOfOrder is returned by [History.Add] for a sample older than the one before it.
var ErrOutOfOrder = errors.New("trend: sample is older than the one before it")

// maxTiers is where doubling stops being exact in a float64.
const maxTiers = 53

// A Bucket sums up the samples of one stretch of time.
type Bucket struct {
	// Time is the mean time of the samples.
	Time float64
	// Low, Mean and High are their least, mean and greatest value.
	Low, Mean, High float64
	// Count is how many there were.
	Count int64
}

func (b *Bucket) absorb(other Bucket) {
	if b.Count == 0 {
		*b = other
		return
	}
	b.Count += other.Count
	share := float64(other.Count) / float64(b.Count)
	b.Low, b.High = min(b.Low, other.Low), max(b.High, other.High)
	b.Time += other.Time*share - b.Time*share
	b.Mean += other.Mean*share - b.Mean*share
}

// A History keeps a series of any length in fixed memory: the recent past in
// detail, and the distant past in outline.
//
// It has tiers of buckets, and each tier's buckets are twice as wide as those of
// the tier before. Every sample goes into every tier, and a tier forgets its
// oldest bucket when it is full. A stretch with no samples takes no bucket.
//
// A History is made by [NewHistory]. It is not safe for concurrent use.
type History struct {
	tiers       []historyTier
	first, last float64 // sample times
	count       int64
}

type historyTier struct {
	width  float64
	closed []Bucket // a ring once it is full
	oldest int      // index in closed
	open   Bucket   // holds what the tier before has closed, and no more
	ends   float64  // of the open bucket, since the first sample
}

// NewHistory returns a History with the given number of tiers, each of which
// keeps size buckets. The buckets of tier 0 are width wide, in the unit of the
// samples' times, and begin at the first sample.
func NewHistory(width float64, tiers, size int) (*History, error) {
	switch {
	case tiers < 1 || tiers > maxTiers:
		return nil, fmt.Errorf("trend: a history needs 1 to %d tiers, got %d", maxTiers, tiers)
	case !(width > 0) || math.IsInf(math.Ldexp(width, tiers), 0):
		return nil, fmt.Errorf("trend: a history's bucket width must be positive and finite, got %v", width)
	case size < 2 || size > math.MaxInt32/tiers:
		return nil, fmt.Errorf("trend: a history needs 2 to %d buckets a tier, got %d", math.MaxInt32/tiers, size)
	}
	h := &History{tiers: make([]historyTier, tiers)}
	store := make([]Bucket, tiers*size)
	for i := range h.tiers {
		w := math.Ldexp(width, i)
		h.tiers[i] = historyTier{width: w, ends: w, closed: store[i*size : i*size : (i+1)*size]}
	}
	return h, nil
}

// Add records a sample, and returns the number of tiers in which it closed a
// bucket by falling after its end. Those are always the finest tiers.
//
// A sample that is not finite, or is older than the one before it, is left out
// with [ErrNotFinite] or [ErrOutOfOrder]. Add does not allocate.
func (h *History) Add(t, value float64) (closed int, err error) {
	if math.IsNaN(t-t) || math.IsNaN(value-value) {
		return 0, ErrNotFinite
	}
	if h.count == 0 {
		h.first = t
	} else if t < h.last {
		return 0, ErrOutOfOrder
	}
	h.last = t
	h.count++

	for since := t - h.first; closed < len(h.tiers) && since >= h.tiers[closed].ends; closed++ {
		tier := &h.tiers[closed]
		if closed+1 < len(h.tiers) {
			h.tiers[closed+1].open.absorb(tier.open)
		}
		tier.closeBucket()
		tier.ends = (math.Floor(since/tier.width) + 1) * tier.width
	}
	h.tiers[0].open.absorb(Bucket{Time: t, Low: value, Mean: value, High: value, Count: 1})
	return closed, nil
}

func (t *historyTier) closeBucket() {
	if len(t.closed) < cap(t.closed) {
		t.closed = append(t.closed, t.open)
	} else {
		t.closed[t.oldest] = t.open
		t.oldest = (t.oldest + 1) % len(t.closed)
	}
	t.open = Bucket{}
}

// Width returns the width of a tier's buckets, or 0 if there is no such tier.
func (h *History) Width(tier int) float64 {
	if tier < 0 || tier >= len(h.tiers) {
		return 0
	}
	return h.tiers[tier].width
}

// Tier appends a tier's closed buckets to dst, oldest first. A tier that does
// not exist has none.
func (h *History) Tier(dst []Bucket, tier int) []Bucket {
	if tier < 0 || tier >= len(h.tiers) {
		return dst
	}
	t := &h.tiers[tier]
	return append(append(dst, t.closed[t.oldest:]...), t.closed[:t.oldest]...)
}

// Series appends all that is remembered to dst, oldest first and up to the last
// sample, with no sample counted twice. Each stretch comes from the finest tier
// that still has it, but no closed bucket from a tier below finest.
func (h *History) Series(dst []Bucket, finest int) []Bucket {
	if len(h.tiers) == 0 {
		return dst
	}
	finest = min(max(finest, 0), len(h.tiers)-1)

	// Tiers are lined up by counting samples, which is exact where times are not.
	var starts [maxTiers]int64
	end := h.count
	for i := range h.tiers {
		end -= h.tiers[i].open.Count
		starts[i] = end
		for _, b := range h.tiers[i].closed {
			starts[i] -= b.Count
		}
	}
	var done int64
	for i := len(h.tiers) - 1; i >= finest; i-- {
		t, at := &h.tiers[i], starts[i]
		for j := range t.closed {
			if i > finest && at >= starts[i-1] {
				break
			}
			b := t.closed[(t.oldest+j)%len(t.closed)]
			if at >= done {
				dst, done = append(dst, b), at+b.Count
			}
			at += b.Count
		}
	}
	for i := finest; i >= 0; i-- {
		if b := h.tiers[i].open; b.Count > 0 {
			dst = append(dst, b)
		}
	}
	return dst
}
