package httpguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// dumpInterval keeps the cost of dumps on demand, tens of milliseconds each, out of the host's notice.
	dumpInterval = 30 * time.Second
	// dumpTimeout is reached only on a disk that hangs.
	dumpTimeout = time.Minute
)

// A dump is a bundle that was written on demand.
type dump struct {
	dir string
	at  time.Time
}

func (h *handler) dump(w http.ResponseWriter, r *http.Request) {
	switch dir, wait, err := h.dumpInTurn(r.Context()); {
	case wait > 0:
		seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
		w.Header().Set("Retry-After", seconds)
		reason := fmt.Sprintf("one dump is allowed every %v; try again in %ss", dumpInterval, seconds)
		if !accepts(r, "text/html") {
			http.Error(w, reason+"; the last is "+dir, http.StatusTooManyRequests)
			return
		}
		page := h.page(h.status(), dir)
		page.Live.Refusal = reason
		respondPage(w, http.StatusTooManyRequests, page)
	case errors.Is(err, leakguard.ErrNoDir):
		h.refuse(w, r, http.StatusConflict, err.Error())
	case errors.Is(err, leakguard.ErrStopped):
		h.refuse(w, r, http.StatusServiceUnavailable, err.Error())
	case err != nil:
		h.refuse(w, r, http.StatusInternalServerError, "the dump failed: "+cmp.Or(errors.Unwrap(err), err).Error())
	case accepts(r, "text/html"):
		// http.Redirect would make this absolute, from a path whose prefix may have been stripped.
		w.Header().Set("Location", "?format=html&dumped="+url.QueryEscape(filepath.Base(dir)))
		w.WriteHeader(http.StatusSeeOther)
	default:
		respondJSON(w, map[string]string{"bundle": dir})
	}
}

// dumpInTurn waits for any dump that is under way, and then writes one. If it is too soon
// after the last that was written, it returns that one and how long to wait.
func (h *handler) dumpInTurn(ctx context.Context) (dir string, wait time.Duration, err error) {
	var last dump
	select {
	case last = <-h.lastDump:
		defer func() { h.lastDump <- last }()
	case <-ctx.Done():
		return "", 0, context.Cause(ctx)
	}
	if wait := time.Until(last.at.Add(dumpInterval)); wait > 0 {
		return last.dir, wait, nil
	}
	// A second click cancels the request of the first, and wants its bundle.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dumpTimeout)
	defer cancel()
	began := time.Now()
	if dir, err = h.guard.Dump(ctx); err == nil {
		last = dump{dir, began}
	}
	return dir, 0, err
}
