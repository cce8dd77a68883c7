package inspect

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A section is one list of a report in words, for the terminal and the page.
type section struct {
	Title string
	Rows  []row
	// More counts the rows that were left out.
	More int
}

type row struct {
	Amount, What string
	Details      []string
	Stack        []model.Frame
	// Share is its part of the list's total, or 0.
	Share float64
}

// sections returns the lists that have anything in them, with at most so many rows.
func (r *Report) sections(most int) (all []section) {
	add := func(title string, rows []row) {
		if len(rows) > 0 {
			all = append(all, section{title, rows[:min(len(rows), most)], max(0, len(rows)-most)})
		}
	}
	if r.compared {
		when := ""
		if r.Seconds > 0 {
			when = " in " + human.Seconds(r.Seconds)
		}
		if add("What grew"+when, r.grewRows()); len(r.Grew) == 0 {
			all = append(all, section{Title: "Nothing was seen to grow" + when})
		}
	}
	add("What holds the heap", r.holderRows())
	for _, list := range []struct {
		title  string
		groups []Group
		unit   model.Unit
	}{{"Goroutines", r.Goroutines, model.Count}, {"Descriptors", r.Descriptors, model.Count}, {"Where the heap was allocated", r.Sites, model.Bytes}} {
		rows, total := groupRows(list.groups, list.unit)
		add(fmt.Sprintf("%s (%s)", list.title, describe.Amount(total, list.unit)), rows)
	}
	return all
}

func (r *Report) grewRows() (rows []row) {
	advised := map[string]bool{"": true}
	for _, s := range r.Grew {
		row, verb := row{Amount: "+" + describe.Amount(s.Growth, s.Unit), What: s.What, Stack: s.Stack}, "at"
		if s.Holder != nil {
			verb = "made in"
		}
		row.Details = place(nil, verb, s.Site())
		if s.Weak {
			row.What += " (weak evidence)"
		} else if !advised[s.Advice] {
			row.Details, advised[s.Advice] = append(row.Details, s.Advice), true
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *Report) holderRows() (rows []row) {
	var total float64
	for _, h := range r.Holders {
		total += h.Bytes
	}
	for _, h := range r.Holders {
		row := row{Amount: human.Bytes(h.Bytes), What: h.Name, Share: h.Bytes / total}
		if h.Entries > 0 {
			row.What += " holds " + human.Amount(h.Entries, false) + " " + cmp.Or(h.Element, "entries")
		}
		if len(h.Path) > 1 {
			row.Details = append(row.Details, "through "+strings.Join(h.Path, " → "))
		}
		row.Details = place(row.Details, "made in", model.Frame{Function: h.Function, File: h.File, Line: h.Line})
		rows = append(rows, row)
	}
	return rows
}

func groupRows(groups []Group, unit model.Unit) (rows []row, total float64) {
	for _, g := range groups {
		total += g.Bytes + g.Count
	}
	for _, g := range groups {
		site := model.Frame{Function: g.Function, File: g.File, Line: g.Line}
		row := row{Amount: describe.Amount(g.Bytes+g.Count, unit), What: g.What, Details: place(nil, "at", site), Stack: g.Stack, Share: (g.Bytes + g.Count) / total}
		if g.CreatedBy != site {
			row.Details = place(row.Details, "started by", g.CreatedBy)
		}
		rows = append(rows, row)
	}
	return rows, total
}

// place adds "at main.watch, main.go:41", if there is such a place.
func place(details []string, verb string, f model.Frame) []string {
	if f.File == "" {
		return details
	}
	return append(details, fmt.Sprintf("%s %s, %s:%d", verb, code.Short(f.Function), path.Base(f.File), f.Line))
}
