package analyze

import (
	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/series"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/report"
)

const (
	// livesDrawn shows a pattern of restarts, and leaves each life wide enough to see.
	livesDrawn = 10
	// pointsDrawn is about as many as a guard keeps.
	pointsDrawn = 200
)

// Page returns the report page, with a title that names the input.
func Page(title string, status model.Status, entries []Entry, groups []Group) report.Page {
	recording := &report.Recording{Restarts: map[string][]report.Mark{}, Groups: groupRows(groups, entries, " an hour")}
	page := report.Page{Title: title, Status: status, History: map[string][]model.Point{}, Recording: recording}
	for _, e := range entries {
		recording.Entries, page.History[e.Name] = append(recording.Entries, e.Entry), e.Outcome.History
		for _, life := range e.Outcome.Lives[1:] {
			recording.Restarts[e.Name] = append(recording.Restarts[e.Name], report.Mark{Time: life.Start, Label: "restart"})
		}
		if e.Now.After(page.Status.Time) && describe.IsDated(e.Now) {
			page.Status.Time = e.Now
		}
	}
	return page
}

// history sums up the latest lives in equal stretches of time, none of which spans a restart.
// starts has the index of each life's first point.
func history(points []series.Point, starts []int) (out []model.Point) {
	starts = starts[max(0, len(starts)-livesDrawn):]
	width := (points[len(points)-1].Time - points[starts[0]].Time) / pointsDrawn
	for life, i := range starts {
		end := len(points)
		if life+1 < len(starts) {
			end = starts[life+1]
		}
		for i < end {
			first, sum, n := points[i], 0.0, 0
			p := model.Point{Low: first.Value, High: first.Value}
			for ; i < end && points[i].Time-first.Time <= width; i++ {
				v := points[i].Value
				p.Low, p.High, sum, n = min(p.Low, v), max(p.High, v), sum+v, n+1
			}
			p.Time, p.Mean = timeAt((first.Time+points[i-1].Time)/2), sum/float64(n)
			out = append(out, p)
		}
	}
	return out
}
