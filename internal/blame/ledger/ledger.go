// Package ledger compares censuses over time, in bounded memory, and ranks the
// groups that grew throughout above those that are big, noisy or filled once.
package ledger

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

// A Ledger holds the amounts of the largest groups at a few moments. The zero
// value is ready.
type Ledger struct {
	// Grain is the least growth that tells anything. Until some group has grown
	// by that much, a new census replaces the last one, so that a slow leak is
	// seen to grow between all the censuses that are kept.
	Grain float64

	points    []point
	baselines int
	thin      bool // the last point shows less than Grain of growth
	rows      map[uint64]*[maxPoints]float32
}

type point struct {
	time float64
	// floor is the most that a group which was left out can have held.
	floor float32
}

// Len returns the number of censuses held.
func (l *Ledger) Len() int { return len(l.points) }

// Reset forgets everything.
func (l *Ledger) Reset() { *l = Ledger{Grain: l.Grain} }

// Baseline records a census taken while nothing is known to grow.
func (l *Ledger) Baseline(time float64, amounts map[uint64]float64) {
	for len(l.points) >= maxBaselines {
		l.drop(0)
	}
	l.add(time, amounts)
	l.baselines, l.thin = len(l.points), false
}

// Record records a census taken while something grows.
func (l *Ledger) Record(time float64, amounts map[uint64]float64) {
	if l.thin {
		l.drop(len(l.points) - 1)
	}
	if len(l.points) == maxPoints {
		l.drop(l.closest(time))
	}
	l.add(time, amounts)
	last := len(l.points) - 1
	l.thin = last > l.baselines
	if !l.thin {
		return
	}
	for _, row := range l.rows {
		if gain := float64(row[last] - slices.Max(row[l.baselines:last])); gain > 0 && gain >= l.Grain {
			l.thin = false
		}
	}
}

// Refocus makes the latest censuses the baselines, and drops the rest. Growth
// that began a moment ago is only a jump at the end of a long history.
func (l *Ledger) Refocus() {
	for len(l.points) > maxBaselines {
		l.drop(0)
	}
	l.baselines, l.thin = len(l.points), false
}

// Retract drops the last census.
func (l *Ledger) Retract() {
	l.drop(len(l.points) - 1)
	l.baselines, l.thin = min(l.baselines, len(l.points)), false
}

// closest returns the point whose loss leaves the smallest gap.
func (l *Ledger) closest(now float64) int {
	best, gap := 0, math.Inf(1)
	for i := l.baselines + 1; i < len(l.points); i++ {
		next := now
		if i+1 < len(l.points) {
			next = l.points[i+1].time
		}
		if g := next - l.points[i-1].time; g < gap {
			best, gap = i, g
		}
	}
	return best
}

func (l *Ledger) drop(i int) {
	l.points = slices.Delete(l.points, i, i+1)
	for _, row := range l.rows {
		copy(row[i:], row[i+1:])
	}
}

func (l *Ledger) add(time float64, amounts map[uint64]float64) {
	var floor float64
	if len(amounts) > MaxGroups {
		sizes := slices.Sorted(maps.Values(amounts))
		floor = sizes[len(sizes)-MaxGroups-1]
	}
	at := len(l.points)
	rows := make(map[uint64]*[maxPoints]float32, min(len(amounts), MaxGroups))
	for key, amount := range amounts {
		if amount <= floor {
			continue
		}
		row := l.rows[key]
		if row == nil {
			row = new([maxPoints]float32)
			for i, p := range l.points {
				row[i] = p.floor
			}
		}
		row[at] = float32(amount)
		rows[key] = row
	}
	// A group that is absent for a moment keeps its past while there is room,
	// or its return would look like growth.
	for key, row := range l.rows {
		if rows[key] != nil || at == 0 || slices.Max(row[:at]) <= 0 {
			continue
		}
		if len(rows) < MaxGroups {
			row[at] = float32(amounts[key])
			rows[key] = row
		}
	}
	l.rows = rows
	l.points = append(l.points, point{time, float32(floor)})
}
