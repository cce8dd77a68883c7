// Package growth compares censuses over time, in bounded memory, and ranks the
// groups that grew throughout above those that are big, noisy or filled once.
package growth

import (
	"maps"
	"math"
	"slices"
)

const (
	// maxPoints is how many censuses are kept; the closest ones are dropped.
	maxPoints = 10
	// maxBaselines is how many of them may be from before the growth was seen.
	maxBaselines = 3
	// MaxGroups is how many groups are followed. A group outside the largest
	// 256 holds under 0.4% of the whole, and joins them if it keeps growing.
	MaxGroups = 256
)

// A History holds the amounts of the largest groups at a few moments. The zero
// value is ready.
type History struct {
	// Grain is the least growth that tells anything. Until some group has grown
	// by that much, a new census replaces the last one, so that a slow leak is
	// seen to grow between all the censuses that are kept.
	Grain float64

	points    []point
	baselines int
	thin      bool // the last point shows less than Grain of growth
	rows      map[uint64]*row
}

// A row is one group's amounts, and what outlasts the censuses that are dropped.
type row struct {
	amounts [maxPoints]float32
	// peak is the most that it held before it last lost half, and emptied is when that was seen.
	peak, emptied float32
	// high is the most that it has held since.
	high float32
}

func (r *row) set(at int, amount, time, grain float64) {
	r.amounts[at] = float32(amount)
	const clearLoss = 4 // grains
	if high := float64(r.high); amount <= high/2 && high-amount >= clearLoss*grain {
		r.peak, r.emptied, r.high = max(r.peak, r.high), float32(time), 0
	}
	r.high = max(r.high, float32(amount))
}

// refilling reports whether a group that was seen to empty may be about to do so again. It no longer may
// once it is well past its peak, which the censuses can have missed, or has lasted far longer than before.
func (r *row) refilling(now float64) bool {
	const pastPeak, longer = 2, 3
	return r.high < pastPeak*r.peak && now < longer*float64(r.emptied)
}

type point struct {
	time float64
	// floor is the most that a group which was left out can have held.
	floor float32
}

// Len returns the number of censuses held.
func (h *History) Len() int { return len(h.points) }

// Reset forgets everything.
func (h *History) Reset() { *h = History{Grain: h.Grain} }

// Baseline records a census taken while nothing is known to grow.
func (h *History) Baseline(time float64, amounts map[uint64]float64) {
	for len(h.points) >= maxBaselines {
		h.drop(0)
	}
	h.add(time, amounts)
	h.baselines, h.thin = len(h.points), false
}

// Record records a census taken while something grows.
func (h *History) Record(time float64, amounts map[uint64]float64) {
	if h.thin {
		h.drop(len(h.points) - 1)
	}
	if len(h.points) == maxPoints {
		h.drop(h.closest(time))
	}
	h.add(time, amounts)
	last := len(h.points) - 1
	h.thin = last > h.baselines
	if !h.thin {
		return
	}
	for _, row := range h.rows {
		if gain := float64(row.amounts[last] - slices.Max(row.amounts[h.baselines:last])); gain > 0 && gain >= h.Grain {
			h.thin = false
		}
	}
}

// Refocus makes the latest censuses the baselines, and drops the rest. Growth
// that began a moment ago is only a jump at the end of a long history.
func (h *History) Refocus() {
	for len(h.points) > maxBaselines {
		h.drop(0)
	}
	h.baselines, h.thin = len(h.points), false
}

// Retract drops the last census.
func (h *History) Retract() {
	h.drop(len(h.points) - 1)
	h.baselines, h.thin = min(h.baselines, len(h.points)), false
}

// closest returns the point whose loss leaves the smallest gap.
func (h *History) closest(now float64) int {
	best, gap := 0, math.Inf(1)
	for i := h.baselines + 1; i < len(h.points); i++ {
		next := now
		if i+1 < len(h.points) {
			next = h.points[i+1].time
		}
		if g := next - h.points[i-1].time; g < gap {
			best, gap = i, g
		}
	}
	return best
}

func (h *History) drop(i int) {
	h.points = slices.Delete(h.points, i, i+1)
	for _, row := range h.rows {
		copy(row.amounts[i:], row.amounts[i+1:])
	}
}

func (h *History) add(time float64, amounts map[uint64]float64) {
	var floor float64
	if len(amounts) > MaxGroups {
		sizes := slices.Sorted(maps.Values(amounts))
		floor = sizes[len(sizes)-MaxGroups-1]
	}
	at := len(h.points)
	rows := make(map[uint64]*row, min(len(amounts), MaxGroups))
	for key, amount := range amounts {
		if amount <= floor {
			continue
		}
		r := h.rows[key]
		if r == nil {
			r = new(row)
			for i, p := range h.points {
				r.amounts[i] = p.floor
			}
		}
		r.set(at, amount, time, h.Grain)
		rows[key] = r
	}
	// A group that is absent for a moment keeps its past while there is room,
	// or its return would look like growth.
	for key, row := range h.rows {
		if rows[key] != nil || at == 0 || (slices.Max(row.amounts[:at]) <= 0 && !row.refilling(time)) {
			continue
		}
		if len(rows) < MaxGroups {
			row.set(at, amounts[key], time, h.Grain)
			rows[key] = row
		}
	}
	h.rows = rows
	h.points = append(h.points, point{time, float32(floor)})
}
