package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/internal/model"
)

func (r *request) write(out io.Writer, status model.Status, outcomes []analyze.Outcome) error {
	entries, groups := analyze.Entries(outcomes, r.queriedUntil()), analyze.Groups(outcomes, r.read.By)
	if r.html != "" {
		if err := writePage(analyze.Page(r.title(), status, entries, groups), r.html, out); err != nil {
			return err
		}
	}
	switch {
	case r.events || r.html == "-":
		return nil
	case r.json:
		e := json.NewEncoder(analyze.Printable(out))
		e.SetIndent("", "  ")
		return e.Encode(struct {
			model.Status
			Groups []analyze.Group `json:"groups,omitempty"`
		}{status, groups})
	}
	return analyze.WriteTable(out, entries, groups)
}

// queriedUntil is the time up to which a server was asked, and so up to which a missing sample means a missing series.
func (r *request) queriedUntil() time.Time {
	if r.query.URL == "" {
		return time.Time{}
	}
	if now := time.Now(); r.query.End.After(now) {
		return now
	}
	return r.query.End
}

// title names the input. It leaves out directories and the server's address, as a page gets passed around.
func (r *request) title() string {
	const mostNamed = 3
	var names []string
	if r.query.URL != "" {
		names = append(names, r.query.Expr)
	}
	for _, file := range r.files {
		if file == "-" {
			file = "standard input"
		}
		names = append(names, filepath.Base(file))
	}
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
