package inspect

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/leakguard/go-leakguard/internal/human"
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
