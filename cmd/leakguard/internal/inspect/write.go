package inspect

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/remote"
)

// How many rows of each list are shown.
const textRows, pageRows = 5, 25

//go:embed page.html
var pageTemplate string

// WriteText writes the first rows of each list, for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	line := func(amount, text string) { fmt.Fprintf(&b, "%10s  %s\n", amount, human.Text(text)) }
	fmt.Fprintln(&b, human.Text(r.Title))
	for _, s := range r.sections(textRows) {
		fmt.Fprintf(&b, "\n%s\n", s.Title)
		for _, row := range s.Rows {
			line(row.Amount, row.What)
			for _, detail := range row.Details {
				line("", "  "+detail)
			}
		}
		if s.More > 0 {
			line("", fmt.Sprintf("and %d more", s.More))
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&b, "\nnote: %s\n", human.Text(note))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteProfile writes the holders in pprof's format, each with its path as its stack.
func (r *Report) WriteProfile(w io.Writer) error {
	p, rest := remote.NewSpaceProfile(1), r.walked
	for _, h := range r.Holders {
		var frames []model.Frame
		for _, step := range slices.Backward(h.Path) {
			frames = append(frames, model.Frame{Function: human.Text(step)})
		}
		p.Add(frames, int64(h.Entries), int64(h.Bytes))
		rest -= h.Bytes
	}
	if rest > 0 {
		p.Add([]model.Frame{{Function: "smaller holders"}}, 0, int64(rest))
	}
	data, err := p.Encode()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// WriteHTML writes a page that needs no script, network or other file.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{"text": human.Text}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		*Report
		Sections []section
	}{r, r.sections(pageRows)})
}
