package httpguard

import (
	"cmp"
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

// dumpInterval keeps the cost of dumps on demand, tens of milliseconds each, out of the host's notice.
const dumpInterval = 30 * time.Second

func (h *handler) dump(w http.ResponseWriter, r *http.Request) {
	if wait := h.takeTurn(); wait > 0 {
		seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
		w.Header().Set("Retry-After", seconds)
		h.refuse(w, r, http.StatusTooManyRequests, fmt.Sprintf("one dump is allowed every %v; try again in %ss", dumpInterval, seconds))
		return
	}
	switch dir, err := h.guard.Dump(r.Context()); {
	case errors.Is(err, leakguard.ErrNoDir):
		h.returnTurn() // it cost nothing, and waiting would not help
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
