package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// canvas is the side of the square in which paths are drawn. The page
	// stretches it to any width, and places text by percentages, so that text keeps its size.
	canvas = 1000

	// A limit more than maxLimitRatio times the highest value is named and not
	// drawn, as it would flatten the history into a line.
	maxLimitRatio = 6
	// The forecast is followed to the limit if that is within maxFutureRatio
	// times the length of the history, and otherwise for shortFutureRatio of it.
	maxFutureRatio, shortFutureRatio = 4, 0.4
	// bandRatio is how far past the forecast its band is followed.
	bandRatio = 1.25
	// margin is the air above the highest line, and after the last.
	margin = 1.06
	// maxPoints is about one for each pixel of the widest chart.
	maxPoints = 600
)

// A chart is one finding's history as SVG path data. A path that does not apply is empty.
type chart struct {
	Description string
	// Mean is the history's line, and Range the area from its lows to its highs.
	Mean, Range    string
	Fitted         string
	Forecast, Band string
	// Limit and Now are lines across the chart, or nil. FarLimit names a limit that is above it.
	Limit, Now     *tick
	FarLimit       string
	XTicks, YTicks []tick
	Marks          []markLine
}

// A Mark is a moment to draw on a chart, such as a restart.
type Mark struct {
	Time  time.Time
	Label string
}

// A markLine is a [Mark] on the canvas. Its label is to the left, unless Early is set.
type markLine struct {
	tick
	Early bool
}

// A tick is a label at a percentage of the chart's width or height.
type tick struct{ At, Label string }

// A plane maps seconds from the latest sample, and values, to the canvas.
type plane struct{ start, end, bottom, top float64 }

type vertex struct{ t, v float64 }

// drawable returns the finite points in order, merged until there are few enough to see.
func drawable(history []model.Point) []model.Point {
	points := slices.DeleteFunc(slices.Clone(history), func(p model.Point) bool { return !p.Finite() })
	slices.SortStableFunc(points, func(a, b model.Point) int { return a.Time.Compare(b.Time) })
	if len(points) <= maxPoints {
		return points
	}
	var merged []model.Point
	for group := range slices.Chunk(points, len(points)/maxPoints+1) {
		m := model.Point{Time: group[len(group)/2].Time, Low: group[0].Low, High: group[0].High}
		for _, p := range group {
			m.Low, m.Mean, m.High = min(m.Low, p.Low), m.Mean+p.Mean/float64(len(group)), max(m.High, p.High)
		}
		merged = append(merged, m)
	}
	return merged
}

// newChart returns nil if there is too little to draw.
func newChart(e describe.Entry, history []model.Point, marks ...Mark) *chart {
	f, points, now := e.Finding, drawable(history), e.Seen
	if n := len(points); n > 0 && now.Before(points[n-1].Time) {
		now = points[n-1].Time
	}
	if len(points) < 2 || !now.After(points[0].Time) {
		return nil
	}
	p := plane{start: seconds(points[0].Time, now)}
	var means, highs, lows []vertex
	for _, point := range points {
		t := seconds(point.Time, now)
		means, highs, lows = append(means, vertex{t, point.Mean}), append(highs, vertex{t, point.High}), append(lows, vertex{t, point.Low})
		p.bottom, p.top = min(p.bottom, point.Low), max(p.top, point.High)
	}
	slices.Reverse(lows)
	level := points[len(points)-1].Mean
	if value, ok := number(f.Value); ok {
		// The last point is the middle of a stretch, in which a spike may have gone much further.
		level, means = value, append(means, vertex{0, value})
		p.bottom, p.top = min(p.bottom, value), max(p.top, value)
	}

	var fitted []vertex
	if at, ok := number(f.Fitted); ok {
		if rate, ok := number(f.RatePerHour); ok {
			from := max(p.start, seconds(f.Onset, now))
			level, fitted = at, []vertex{{from, at + rate*from/time.Hour.Seconds()}, {0, at}}
		}
	}
	limit, limited := number(f.Limit)
	forecast, band := forecastOf(f, now, level, -p.start)
	for _, v := range slices.Concat(forecast, band) {
		p.end, p.top = max(p.end, v.t*margin), max(p.top, v.v)
	}
	near := limited && limit <= p.top*maxLimitRatio
	if near {
		p.top = max(p.top, limit)
	}
	if p.top *= margin; p.top <= p.bottom {
		p.top = p.bottom + 1
	}
	if !model.Finite(p.top - p.bottom) {
		return nil
	}

	c := &chart{
		Mean: p.path(means, false), Range: p.path(append(highs, lows...), true),
		Fitted: p.path(fitted, false), Forecast: p.path(forecast, false), Band: p.path(band, true),
		XTicks: p.timeTicks(now, e.Ended), YTicks: p.valueTicks(f.Unit), Marks: p.markLines(marks, now),
		Description: fmt.Sprintf("%s over %s, from %s to %s", title(f), human.Seconds(-p.start),
			amount(means[0].v, f.Unit), amount(means[len(means)-1].v, f.Unit)),
	}
	if near {
		c.Limit = &tick{percentage(p.y(limit)), "limit " + amount(limit, f.Unit)}
	} else if limited {
		c.FarLimit = "limit " + amount(limit, f.Unit) + " is far above"
	}
	if p.end > 0 {
		c.Now = &tick{At: percentage(p.x(0))}
	}
	return c
}

// markLines labels only the latest mark, as a crash loop's labels would overlap.
func (p plane) markLines(marks []Mark, now time.Time) (lines []markLine) {
	const early = canvas / 4
	for i, m := range marks {
		x := p.x(seconds(m.Time, now))
		if i < len(marks)-1 {
			m.Label = ""
		}
		if x >= 0 && x <= canvas {
			lines = append(lines, markLine{tick{percentage(x), m.Label}, x < early})
		}
	}
	return lines
}

// forecastOf returns the line from the present level to the limit, and the
// outline of the band between the earliest and the latest arrival.
func forecastOf(f model.Finding, now time.Time, level, span float64) (line, band []vertex) {
	limit, limited := number(f.Limit)
	due := seconds(f.LimitAt, now)
	if !limited || f.LimitAt.IsZero() || due <= 0 || level >= limit {
		return nil, nil
	}
	earliest, latest := due, math.Inf(1) // a latest arrival that is unknown may be never
	if !f.LimitAtEarliest.IsZero() {
		earliest = min(max(seconds(f.LimitAtEarliest, now), 0), due)
	}
	if !f.LimitAtLatest.IsZero() {
		latest = max(seconds(f.LimitAtLatest, now), due)
	}
	horizon := span * shortFutureRatio
	if due <= span*maxFutureRatio {
		horizon = min(latest, due*bandRatio)
	}
	toward := func(arrival float64) vertex {
		if arrival <= horizon {
			return vertex{arrival, limit}
		}
		return vertex{horizon, level + (limit-level)*horizon/arrival}
	}
	origin := vertex{0, level}
	line = []vertex{origin, toward(due)}
	if f.LimitAtEarliest.IsZero() {
		return line, nil
	}
	return line, []vertex{origin, toward(earliest), {horizon, toward(earliest).v}, toward(latest)}
}

func (p plane) x(t float64) float64 { return canvas * ((t - p.start) / (p.end - p.start)) }
func (p plane) y(v float64) float64 { return canvas * ((p.top - v) / (p.top - p.bottom)) }

// path writes whole numbers, which are finer than a pixel and keep a page of hundreds of charts small.
func (p plane) path(vertices []vertex, closed bool) string {
	if len(vertices) == 0 {
		return ""
	}
	// Only a fitted line can leave the canvas, and a sane one not by far.
	coordinate := func(v float64) int64 { return int64(math.Round(min(max(v, -100*canvas), 100*canvas))) }
	data := []byte{'M'}
	for i, v := range vertices {
		if i > 0 {
			data = append(data, ' ')
		}
		data = append(strconv.AppendInt(data, coordinate(p.x(v.t)), 10), ',')
		data = strconv.AppendInt(data, coordinate(p.y(v.v)), 10)
	}
	if closed {
		data = append(data, 'Z')
	}
	return string(data)
}

func percentage(v float64) string { return strconv.FormatFloat(v*100/canvas, 'f', 1, 64) + "%" }
