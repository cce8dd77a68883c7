package httpguard

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/convert"
	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/leakguard"
)

// Handler serves a guard's report. It ignores the request's path, so it can be
// mounted anywhere, with or without [http.StripPrefix].
//
//	GET                          the page; JSON if only that is accepted
//	GET ?format=json             the guard's [leakguard.Status]
//	GET ?format=markdown         the summary for a bug report
//	GET ?format=zip              the latest bundle, of this life or else of an earlier one
//	GET ?format=zip&bundle=NAME  that bundle of this life or of an earlier one
//	POST                         writes a bundle, and answers {"bundle": "..."}
//
// A GET changes nothing. A POST is refused if a browser sends it from another
// site (403), if the guard has no Dir (409) or has stopped (503), or within 30 s
// of one that wrote a bundle (429, naming that bundle). From the page's button, it redirects to the page (303).
// A bundle that does not exist is a 404. A request that accepts text/html gets a
// failure as the page, with the same status and the reason on top.
// See the package's overview for who should be able to reach it.
func Handler(guard *leakguard.Guard) http.Handler {
	h := &handler{guard: guard, lastDump: make(chan dump, 1), diskCheck: make(chan struct{}, 1)}
	h.lastDump <- dump{}
	return http.NewCrossOriginProtection().Handler(h)
}

type handler struct {
	guard *leakguard.Guard

	// lastDump is empty while a request has its turn to dump.
	lastDump chan dump
	// diskCheck is full while bundles are being looked for.
	diskCheck chan struct{}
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
	status, query := h.status(), r.URL.Query()
	format := query.Get("format")
	if format == "" && accepts(r, "application/json") && !accepts(r, "text/html") {
		format = "json"
	}
	switch format {
	case "", "html":
		respondPage(w, http.StatusOK, h.page(status, namedBundle(status, query.Get("dumped"))))
	case "json":
		respondJSON(w, status)
	case "markdown":
		// As plain text, browsers show it and do not download it.
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, h.markdown(status))
	case "zip":
		h.download(w, r, status)
	default:
		http.Error(w, "format must be html, json, markdown or zip", http.StatusBadRequest)
	}
}

func (h *handler) status() model.Status { return convert.To[model.Status](h.guard.Status()) }

func (h *handler) stopped() bool {
	select {
	case <-h.guard.Done():
		return true
	default:
		return false
	}
}

func (h *handler) markdown(status model.Status) string {
	if h.stopped() && !status.Time.IsZero() {
		return describe.StoppedMarkdown(status, time.Now())
	}
	return describe.Markdown(status)
}

// page confirms the bundle in the directory dumped, unless that is "".
func (h *handler) page(status model.Status, dumped string) report.Page {
	page := report.Page{
		Status: status, History: map[string][]model.Point{},
		Live: &report.Live{Now: time.Now(), Stopped: h.stopped(), NoDir: h.guard.Dir() == ""},
	}
	if dumped != "" {
		page.Live.Dumped = filepath.Base(dumped)
	}
	page.Live.Deleted = h.deleted(append(latestBundles(status), dumped))
	if program, err := os.Executable(); err == nil {
		page.Title = filepath.Base(program)
	}
	for _, f := range status.Findings {
		page.History[string(f.Resource)] = convert.To[[]model.Point](h.guard.History(leakguard.Resource(f.Resource)))
	}
	return page
}

// refuse answers a browser with the page, which gives the reason and a way on, and a program with the reason alone.
func (h *handler) refuse(w http.ResponseWriter, r *http.Request, code int, reason string) {
	if !accepts(r, "text/html") {
		http.Error(w, reason, code)
		return
	}
	page := h.page(h.status(), "")
	page.Live.Refusal = reason
	respondPage(w, code, page)
}

// respond renders first, so that a failure is an error and not half a page.
func respond(w http.ResponseWriter, code int, contentType string, render func(io.Writer) error) {
	var body bytes.Buffer
	if err := render(&body); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(code)
	_, _ = body.WriteTo(w) // it fails only if the client has gone
}

func respondPage(w http.ResponseWriter, code int, page report.Page) {
	respond(w, code, "text/html; charset=utf-8", page.WriteHTML)
}

func respondJSON[T any](w http.ResponseWriter, v T) {
	respond(w, http.StatusOK, "application/json", func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	})
}
