package httpguard

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
)

// diskPatience is how long the page waits to learn which bundles are left. It must still be served when the disk hangs.
const diskPatience = 2 * time.Second

// latestBundles returns that of each life that has one, this life's first.
func latestBundles(status model.Status) []string {
	dirs := []string{status.Bundle}
	for _, life := range slices.Backward(status.Lives) {
		dirs = append(dirs, life.Bundle)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" })
}

// namedBundle returns a bundle's directory, or "". Another program may share Dir, so it serves only this one's lives.
func namedBundle(status model.Status, name string) string {
	for _, known := range latestBundles(status) {
		if dir, ok := evidence.OfSameLife(known, name); ok {
			return dir
		}
	}
	return ""
}

// deleted returns the names of those of some bundles that are gone, as far as the disk says in time.
func (h *handler) deleted(dirs []string) []string {
	timeout := time.After(diskPatience)
	select {
	case h.diskCheck <- struct{}{}:
	case <-timeout:
		return nil
	}
	answer := make(chan []string, 1)
	go func() {
		var names []string
		for _, dir := range dirs {
			if dir != "" && evidence.IsDeleted(dir) {
				names = append(names, filepath.Base(dir))
			}
		}
		<-h.diskCheck
		answer <- names
	}()
	select {
	case names := <-answer:
		return names
	case <-timeout:
		return nil
	}
}

// download streams a bundle, as the process may have no memory to hold one.
func (h *handler) download(w http.ResponseWriter, r *http.Request, status model.Status) {
	dirs := latestBundles(status)
	if len(dirs) == 0 {
		h.refuse(w, r, http.StatusNotFound, "there is no bundle yet; POST here to write one")
		return
	}
	dir := dirs[0]
	if name := r.URL.Query().Get("bundle"); name != "" {
		if dir = namedBundle(status, name); dir == "" {
			h.refuse(w, r, http.StatusNotFound, "no life of this program has a bundle of that name")
			return
		}
	}
	out := &attachment{w: w, name: filepath.Base(dir) + ".zip"}
	switch err := evidence.Archive(out, dir); {
	case err == nil:
	case out.begun:
		panic(http.ErrAbortHandler) // the only way left to tell the client that the file is not whole
	case errors.Is(err, fs.ErrNotExist):
		h.refuse(w, r, http.StatusNotFound, "the bundle has been deleted; a dump writes another")
	default:
		h.refuse(w, r, http.StatusInternalServerError, err.Error())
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
