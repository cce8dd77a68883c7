package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/report"
)

const reportHelp = `Usage: leakguard report [flags] BUNDLE

Prints the summary of a guard's evidence as Markdown, and can write it as a page
with charts that works offline. BUNDLE is a bundle's directory, a zip or tar of
one, a flight record, or the guard's Dir, which stands for its latest bundle, or
for a flight record that is newer.

Examples:
  kubectl cp widget-0:/var/run/leakguard evidence
  leakguard report evidence > summary.md
  leakguard report evidence --html report.html

Flags:
  --html FILE  also write the page; - prints it instead of the Markdown
` + exitCodes

func runReport(args []string, c console) error {
	flags := flag.NewFlagSet("report", flag.ContinueOnError)
	html := flags.String("html", "", "")
	rest, err := parse(flags, args, reportHelp, c)
	if err != nil {
		return err
	}
	if len(rest) != 1 {
		return errors.New("report needs one bundle; see leakguard help report")
	}
	if err := checkOutput(*html, rest); err != nil {
		return err
	}
	page, summary, err := report.Load(rest[0])
	if err != nil {
		return pointToInspect(rest[0], err)
	}
	if *html != "" {
		if err := writePage(page, *html, c.out); err != nil || *html == "-" {
			return err
		}
	}
	// A bundle may come from a stranger's bug report.
	var safe strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(summary, "\t", "    ")) {
		safe.WriteString(human.Text(strings.TrimRight(line, "\r\n")) + "\n")
	}
	_, err = io.WriteString(c.out, safe.String())
	return err
}

// checkOutput refuses to replace a file that is not a page, as "--html a.csv b.csv" would.
func checkOutput(name string, inputs []string) error {
	info, err := os.Stat(name)
	if name == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	for _, input := range inputs {
		if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
			return fmt.Errorf("--html %s would overwrite the input", name)
		}
	}
	if lower := strings.ToLower(name); !strings.HasSuffix(lower, ".html") && !strings.HasSuffix(lower, ".htm") {
		return fmt.Errorf("--html %s would overwrite a file that is not a page; the flag takes the name of the page to write", name)
	}
	return nil
}

func writePage(page report.Page, name string, stdout io.Writer) error {
	if name == "-" {
		return page.WriteHTML(stdout)
	}
	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil {
		return err
	}
	return os.WriteFile(name, html.Bytes(), 0o666)
}
