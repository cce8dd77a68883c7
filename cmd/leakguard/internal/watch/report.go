package watch

import (
	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

// Page returns what the guard last knew of a life, and how that ended.
func (l *Life) Page() report.Page {
	page := report.Page{Title: l.Name, Status: convert.To[model.Status](l.Status()), History: map[string][]model.Point{}}
	for _, f := range page.Status.Findings {
		page.History[string(f.Resource)] = convert.To[[]model.Point](l.History(leakguard.Resource(f.Resource)))
	}
	if exit := l.End.Load(); exit != nil {
		page.Status.Notes = append(page.Status.Notes, "the process "+exit.String())
	}
	return page
}
