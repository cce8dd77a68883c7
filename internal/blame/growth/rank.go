package growth

import (
	"cmp"
	"slices"
)

const (
	// SteadyPoints is the fewest censuses that can show steady growth: with
	// three, one noisy group in six rises twice by chance.
	SteadyPoints = 4
	// lowQuantile picks a pessimistic slope among all pairs of censuses. It is
	// positive only if the group rose between most of them.
	lowQuantile = 0.25
	// burstWeight discounts growth that came in a few steps.
	burstWeight = 0.25
	// jumpWeight discounts growth that came in one step, as a cache's does.
	jumpWeight = 0.02
	// oneJump is the part of the growth from which one step is taken to explain it.
	oneJump = 0.75
	// evenPace is the part of that step's pace that the other steps need, to show that it was no jump.
	evenPace = 0.5
)

// Growth describes a group that grew.
type Growth struct {
	Key uint64
	// Amount is by how much it grew, and Now is its size.
	Amount, Now float64
	// Jump is the most that it grew between two censuses.
	Jump float64
	// Rate is its recent growth per second, and MeanRate that over all the censuses that are judged.
	Rate, MeanRate float64
	// Score is the part of the rate that can be relied on. It ranks the groups.
	Score float64
	// Steady reports that it grew throughout, over enough censuses to tell.
	Steady bool
	// Unbroken is like Steady, but rests on baselines too: it rose at every census.
	Unbroken bool
	// Rising reports that it grew after the first census that was no baseline.
	Rising bool
	// Refilling reports that it has been seen to empty, so that its growth may not last.
	Refilling bool
	// Seen is the time of the last census.
	Seen float64
}

// Grown returns the groups that grew, the most steadily growing first.
func (h *History) Grown() []Growth {
	n := len(h.points)
	if n < 2 || n == h.baselines {
		return nil
	}
	from := h.windowStart()
	var grown []Growth
	var times, values [maxPoints]float64
	for i, p := range h.points {
		times[i] = p.time
	}
	for key, row := range h.rows {
		for i := range n {
			values[i] = float64(row.amounts[i])
		}
		g := judge(times[from:n], values[from:n], h.lateStart()-from)
		if g.Score <= 0 {
			continue
		}
		g.Key, g.Seen, g.Refilling = key, times[n-1], row.refilling(times[n-1])
		g.Steady = g.Steady && n-h.baselines >= 2 && g.Amount >= 2*h.Grain
		if gain := values[n-1] - values[h.baselines]; gain > 0 && times[n-1] > times[h.baselines] {
			g.Rising = true
			// A rate from a few items is rough; the longer view is then better.
			const enough = 8
			if late := h.lateStart(); late < h.baselines || values[n-1]-values[late] < enough*h.Grain {
				g.Rate = gain / (times[n-1] - times[h.baselines])
			}
		}
		// Count earlier growth too, as far back as it went at a like pace.
		const likePace = 3
		for i := from - 1; i >= 0; i-- {
			step := values[i+1] - values[i]
			if step < 0 || step > likePace*g.Rate*(times[i+1]-times[i]) {
				break
			}
			g.Amount += step
		}
		grown = append(grown, g)
	}
	slices.SortFunc(grown, func(a, b Growth) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Key, b.Key))
	})
	return grown
}

// windowStart returns the first census that is judged. Baselines may predate
// the leak or a warm-up, so they count only while there are too few later ones.
func (h *History) windowStart() int {
	n := len(h.points)
	if h.thin {
		n--
	}
	return max(0, min(h.baselines, n-SteadyPoints))
}

// Change returns by how much a group changed over the censuses that are judged.
func (h *History) Change(key uint64) float64 {
	row := h.rows[key]
	if row == nil {
		return 0
	}
	return float64(row.amounts[len(h.points)-1] - row.amounts[h.windowStart()])
}

// Jump describes a group's change over the censuses that are judged as growth, although it may have come in one step.
func (h *History) Jump(key uint64) Growth {
	last := len(h.points) - 1
	g := Growth{Key: key, Amount: h.Change(key), Seen: h.points[last].time}
	if span := g.Seen - h.points[h.windowStart()].time; g.Amount > 0 && span > 0 {
		rate := g.Amount / span
		g.Now, g.Jump, g.Rate, g.MeanRate, g.Score = float64(h.rows[key].amounts[last]), g.Amount, rate, rate, rate
	}
	return g
}

// Drain returns what a group has lost in the judged censuses since it last
// rose, and a function for what any other group gained meanwhile.
func (h *History) Drain(key uint64) (lost float64, gained func(key uint64) float64) {
	last := len(h.points) - 1
	peak := last
	for row := h.rows[key]; row != nil && peak > h.windowStart() && row.amounts[peak-1] >= row.amounts[peak]; {
		peak--
	}
	gained = func(key uint64) float64 {
		if row := h.rows[key]; row != nil {
			return float64(row.amounts[last] - row.amounts[peak])
		}
		return 0
	}
	return -gained(key), gained
}

// lateStart returns where the last third or so of the growth begins.
func (h *History) lateStart() int {
	last := len(h.points) - 1
	steps := max(1, (last-h.baselines+1)/3)
	if h.thin {
		steps++
	}
	return last - steps
}

func judge(t, v []float64, late int) Growth {
	last := len(v) - 1
	late = max(late, 0)
	span := t[last] - t[0]
	g := Growth{Amount: v[last] - v[0], Now: v[last]}
	if g.Amount <= 0 || span <= 0 || t[last] <= t[late] {
		return Growth{}
	}
	overall := g.Amount / span
	lately := (v[last] - v[late]) / (t[last] - t[late])
	g.Rate, g.MeanRate = overall, overall
	if lately > 0 {
		g.Rate = lately
	}

	var space [maxPoints * (maxPoints - 1) / 2]float64
	slopes := space[:0]
	var held, jump, jumpSpan float64
	for i := 1; i <= last; i++ {
		for j := range i {
			if t[i] > t[j] {
				slopes = append(slopes, (v[i]-v[j])/(t[i]-t[j]))
			}
		}
		// Only new highs that were never given back count.
		gain := max(0, slices.Min(v[i:])-slices.Max(v[:i]))
		held += gain
		g.Jump = max(g.Jump, v[i]-v[i-1])
		if gain > jump {
			jump, jumpSpan = gain, t[i]-t[i-1]
		}
	}
	// Censuses back off, so one step may hold most of the growth only because it holds most of the time.
	spread := jump < oneJump*held || (held > jump && (held-jump)*jumpSpan >= evenPace*jump*(span-jumpSpan))
	slices.Sort(slopes)
	low := slopes[int(lowQuantile*float64(len(slopes)))]
	g.Score = max(low, burstWeight*(held-jump)/span)
	if len(v) < SteadyPoints {
		g.Score = max(g.Score, jumpWeight*held/span)
	}
	// A group that has stopped growing was filling, not leaking.
	pace := min(1, 2*lately/overall)
	g.Score *= max(pace, 0)
	g.Steady = len(v) >= SteadyPoints && low > 0 && pace > 0.5 && spread
	g.Unbroken = g.Steady && slopes[0] > 0
	return g
}
