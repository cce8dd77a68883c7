package report

import (
	"math"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// maxSteps is how many labels fit across a phone, or up a small chart.
const maxSteps = 5

// roundStep returns the least of 1, 2 or 5 times a power of ten that is at least size.
func roundStep(size float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(size)))
	for _, m := range []float64{1, 2, 5} {
		if m*power >= size {
			return m * power
		}
	}
	return 10 * power
}

// multiples returns those of step from low to high.
func multiples(step, low, high float64) []float64 {
	var out []float64
	first := math.Ceil(low / step)
	for i := range maxSteps + 1 {
		if v := (first + float64(i)) * step; v <= high {
			out = append(out, v)
		}
	}
	return out
}

func (p plane) valueTicks(unit model.Unit) []tick {
	least := (p.top - p.bottom) / maxSteps
	step := roundStep(least)
	if unit == model.Bytes {
		step = math.Exp2(math.Ceil(math.Log2(least)))
	}
	if p.top >= 1 {
		step = max(step, 1) // most counts have no halves
	}
	var ticks []tick
	for _, v := range multiples(step, p.bottom, p.top) {
		label := amount(v, unit)
		switch size := math.Abs(v); {
		case v == 0:
			label = "0"
		case unit == model.Bytes || size < 1e6 || size >= 1e15:
		case size < 1e9:
			label = amount(v/1e6, unit) + "M"
		default:
			label = amount(v/1e9, unit) + "G"
		}
		ticks = append(ticks, tick{percentage(p.y(v)), label})
	}
	return ticks
}

// timeTicks counts from the latest sample, which needs no time zone and suits any
// length of history. A recording without dates counts from its start, as its file does.
func (p plane) timeTicks(latest time.Time, ended bool) (ticks []tick) {
	origin, zero := 0.0, "now"
	if !describe.IsDated(latest) {
		origin, zero = seconds(time.Unix(0, 0), latest), "start"
	} else if ended {
		zero = "end"
	}
	for _, t := range multiples(timeStep((p.end-p.start)/maxSteps), p.start-origin, p.end-origin) {
		label := zero
		if t < 0 {
			label = "−" + human.Seconds(-t)
		} else if t > 0 {
			label = "+" + human.Seconds(t)
		}
		ticks = append(ticks, tick{percentage(p.x(origin + t)), label})
	}
	return ticks
}

func timeStep(least float64) float64 {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	if least <= 10 {
		return roundStep(least)
	}
	for _, step := range []float64{
		15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day,
	} {
		if step >= least {
			return step
		}
	}
	return day * roundStep(least/day)
}
