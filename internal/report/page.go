// Package report draws a guard's findings as one HTML page that needs no
// script, no network and no other file.
package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageCSS string
)

// A Page is all that a report shows.
type Page struct {
	// Title names what was watched, such as a program or a file.
	Title  string
	Status model.Status
	// History is keyed by [describe.Key].
	History map[string][]model.Point

	// At most one of these is set, according to where the page comes from.
	Bundle    *evidence.Contents
	Live      *Live
	Recording *Recording
}

// Live describes the handler that serves a page, and its guard.
type Live struct {
	Now     time.Time
	Stopped bool
	// NoDir is set if the guard has nowhere to write a bundle.
	NoDir bool
	// Dumped names the bundle that the reader has just had written, and Refusal says why a request failed.
	Dumped, Refusal string
	// Deleted names the bundles that are gone, to which there must be no link.
	Deleted []string
}

// Serves reports whether a bundle, given by its directory or its name, can be downloaded.
func (l *Live) Serves(bundle string) bool {
	return l != nil && bundle != "" && !slices.Contains(l.Deleted, filepath.Base(bundle))
}

// A Recording is what is known of recorded series, beyond their findings.
type Recording struct {
	// Entries stand in for the status's findings, and are sorted.
	Entries []describe.Entry
	// Restarts are keyed as [Page.History] is, and oldest first.
	Restarts map[string][]Mark
	// Groups is a table whose first row is its heading, or nil.
	Groups [][]string
}

// WriteHTML writes the page.
func (p Page) WriteHTML(w io.Writer) error {
	// The template escapes markup. text also defuses what is not markup and yet
	// misleads, such as a change of writing direction.
	t, err := template.New("page").Funcs(template.FuncMap{"text": human.Text, "stamp": stamp, "sentence": sentence}).Parse(pageTemplate)
	if err != nil {
		return fmt.Errorf("parsing the page's template: %w", err)
	}
	buffered := bufio.NewWriter(w)
	if err := t.Execute(buffered, newView(p)); err != nil {
		return err
	}
	return buffered.Flush()
}

// stylesheet has the line endings that a browser hashes, whatever the checkout's are.
func stylesheet() string { return strings.ReplaceAll(pageCSS, "\r\n", "\n") }

// Policy is the page's Content-Security-Policy: its own stylesheet, its empty
// icon, its own form, and nothing else.
func Policy() string {
	sum := sha256.Sum256([]byte(stylesheet()))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'"
}
