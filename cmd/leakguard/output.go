package main

import (
	"encoding/json"
	"io"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

func (r *request) write(out io.Writer, status leakguard.Status, outcomes []analyze.Outcome) error {
	if r.html != "" {
		page := report.Page{Title: "leakguard analyze", Status: status, History: map[string][]leakguard.Point{}}
		if !analyze.IsDated(status.Time) {
			page.Status.Time = time.Time{}
		}
		for _, o := range outcomes {
			page.History[o.Last().Finding.Name] = o.History
		}
		if err := writePage(page, r.html, out); err != nil {
			return err
		}
	}
	groups := analyze.Groups(outcomes, r.read.By)
	switch {
	case r.events || r.html == "-":
		return nil
	case r.json:
		e := json.NewEncoder(analyze.Printable(out))
		e.SetIndent("", "  ")
		return e.Encode(struct {
			leakguard.Status
			Groups []analyze.Group `json:"groups,omitempty"`
		}{status, groups})
	}
	return analyze.WriteTable(out, outcomes, groups)
}
