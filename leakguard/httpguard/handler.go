package httpguard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

// dumpInterval keeps the cost of dumps on demand, tens of milliseconds each, out of the host's notice.
const dumpInterval = 30 * time.Second

// Handler serves a guard's report. It ignores the request's path, so it can be
// mounted anywhere, with or without [http.StripPrefix].
//
//	GET                   the page; JSON if only that is accepted
//	GET ?format=json      the guard's [leakguard.Status]
//	GET ?format=markdown  the summary for a bug report
//	GET ?format=zip       the latest bundle, of this life or else of an earlier one
//	POST                  writes a bundle, and answers {"bundle": "..."}
//
// A GET changes nothing. A POST is refused if a browser sends it from another
// site (403), if the guard has no Dir (409) or has stopped (503), or within 30 s
// of the one before (429). From the page's button, it redirects to the page (303).
// See the package's overview for who should be able to reach it.
func Handler(guard *leakguard.Guard) http.Handler {
	return http.NewCrossOriginProtection().Handler(&handler{guard: guard})
}

type handler struct {
	guard *leakguard.Guard

	mu       sync.Mutex
	nextDump time.Time
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", report.Policy()+"; frame-ancestors 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		h.show(w, r)
	case http.MethodPost:
		h.dump(w, r)
	default:
		header.Set("Allow", "GET, HEAD, POST")
		http.Error(w, "use GET to read the report, or POST to write a bundle", http.StatusMethodNotAllowed)
	}
}

func accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(r.Header.Get("Accept"), mediaType)
}

func (h *handler) show(w http.ResponseWriter, r *http.Request) {
	status := h.guard.Status()
	format := r.URL.Query().Get("format")
	if format == "" && accepts(r, "application/json") && !accepts(r, "text/html") {
		format = "json"
	}
	switch format {
	case "", "html":
		respond(w, "text/html; charset=utf-8", h.page(status).WriteHTML)
	case "json":
		respondJSON(w, status)
	case "markdown":
		// As plain text, browsers show it and do not download it.
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, status.Markdown())
	case "zip":
		download(w, latestBundle(status))
	default:
		http.Error(w, "format must be html, json, markdown or zip", http.StatusBadRequest)
	}
}

func (h *handler) page(status leakguard.Status) report.Page {
	page := report.Page{Status: status, History: map[string][]leakguard.Point{}, Live: &report.Live{}}
	if program, err := os.Executable(); err == nil {
		page.Title = filepath.Base(program)
	}
	for _, f := range status.Findings {
		page.History[string(f.Resource)] = h.guard.History(f.Resource)
	}
	if dir := latestBundle(status); dir != "" {
		page.Live.Bundle = filepath.Base(dir)
	}
	return page
}

// latestBundle falls back on an earlier life's, which after a kill is the one that matters.
func latestBundle(status leakguard.Status) string {
	dir := status.Bundle
	for _, life := range slices.Backward(status.Lives) {
		if dir == "" {
			dir = life.Bundle
		}
	}
	return dir
}

// respond renders first, so that a failure is an error and not half a page.
func respond(w http.ResponseWriter, contentType string, render func(io.Writer) error) {
	var body bytes.Buffer
	if err := render(&body); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = body.WriteTo(w) // it fails only if the client has gone
}

func respondJSON[T any](w http.ResponseWriter, v T) {
	respond(w, "application/json", func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	})
}

// download streams a bundle, as the process may have no memory to hold one.
func download(w http.ResponseWriter, dir string) {
	if dir == "" {
		http.Error(w, "there is no bundle yet; POST here to write one", http.StatusNotFound)
		return
	}
	out := &attachment{w: w, name: filepath.Base(dir) + ".zip"}
	switch err := evidence.Archive(out, dir); {
	case err == nil:
	case out.begun:
		panic(http.ErrAbortHandler) // the only way left to tell the client that the file is not whole
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, "the latest bundle has been deleted; POST here to write another", http.StatusNotFound)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// An attachment sets its headers at the first write, until which an error can still be sent.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/zip")
		a.w.Header().Set("Content-Disposition", `attachment; filename="`+a.name+`"`)
	}
	return a.w.Write(p)
}

func (h *handler) dump(w http.ResponseWriter, r *http.Request) {
	if wait := h.takeTurn(); wait > 0 {
		seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
		w.Header().Set("Retry-After", seconds)
		http.Error(w, fmt.Sprintf("one dump is allowed every %v; try again in %ss", dumpInterval, seconds), http.StatusTooManyRequests)
		return
	}
	switch dir, err := h.guard.Dump(r.Context()); {
	case errors.Is(err, leakguard.ErrNoDir):
		h.returnTurn() // it cost nothing, and waiting would not help
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, leakguard.ErrStopped):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case accepts(r, "text/html"):
		// http.Redirect would make this absolute, from a path whose prefix may have been stripped.
		w.Header().Set("Location", "?format=html")
		w.WriteHeader(http.StatusSeeOther)
	default:
		respondJSON(w, map[string]string{"bundle": dir})
	}
}

// takeTurn returns how long to wait, or else 0 and starts the next wait.
func (h *handler) takeTurn() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if wait := time.Until(h.nextDump); wait > 0 {
		return wait
	}
	h.nextDump = time.Now().Add(dumpInterval)
	return 0
}

func (h *handler) returnTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nextDump = time.Time{}
}
