package evidence

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Evidence names code and peers, so only its owner may read it.
const (
	dirMode  = 0o700
	fileMode = 0o600
)

// The files of a bundle.
const (
	manifestFile       = "manifest.json"
	summaryFile        = "summary.md"
	findingsFile       = "findings.json"
	historyFile        = "history.json"
	limitsFile         = "limits.json"
	buildFile          = "build.json"
	descriptorsFile    = "descriptors.json"
	recordFile         = "record.json"
	heapFile           = "heap.pprof"
	heapEarlyFile      = "heap-early.pprof"
	heapPeakFile       = "heap-peak.pprof"
	goroutineFile      = "goroutine.pprof"
	goroutineEarlyFile = "goroutine-early.pprof"
)

// bundleFiles lists all that a bundle can hold, and so all that is ever deleted from one.
func bundleFiles() []string {
	return []string{
		manifestFile, summaryFile, findingsFile, historyFile, limitsFile, buildFile, descriptorsFile, recordFile,
		heapFile, heapEarlyFile, heapPeakFile, goroutineFile, goroutineEarlyFile,
	}
}

// A life's working files. They are hidden, being of no use to a reader.
const (
	lockFile   = "lock"    // locked while the life lasts
	nextFile   = "next"    // the record being written
	prevFile   = "prev"    // the old record, on its way to becoming the next
	tempFile   = "tmp"     // any other file being written
	stagingDir = "staging" // the bundle being written or deleted
	warnedFile = "warned"  // marks an unreadable record as reported
)

// keptFiles lists what a life saves for its bundles, the most valuable first.
func keptFiles() []string {
	return []string{buildFile, heapPeakFile, heapEarlyFile, goroutineEarlyFile}
}

// A life is one run's files in a directory.
type life struct{ dir, id string }

// idDigits makes a clash between lives too unlikely to plan for. A PID would not do: most are 1.
const idDigits = 12

func newID() string { return fmt.Sprintf("%016x", rand.Uint64())[:idDigits] }

func isID(s string) bool { return len(s) == idDigits && strings.Trim(s, "0123456789abcdef") == "" }

func (l life) path(file string) string {
	prefix := ".life-"
	if file == recordFile || strings.HasSuffix(file, ".pprof") {
		prefix = "life-"
	}
	return filepath.Join(l.dir, prefix+l.id+"."+file)
}

// lifeID returns the life that a directory entry is named after.
func lifeID(name string) (string, bool) {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(name, "."), "life-")
	id, _, dotted := strings.Cut(rest, ".")
	return id, ok && dotted && isID(id)
}

// remove deletes those of a life's files that exist.
func (l life) remove(files ...string) {
	for _, file := range files {
		removeRegular(l.path(file))
	}
}

// removeRegular deletes a file, unless something else has taken its name.
// A failure is left for the next write to report, or the next sweep to retry.
func removeRegular(path string) {
	if isRegular(path) {
		_ = os.Remove(path)
	}
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// removeBundle deletes a bundle's files, and the directory if that empties it.
func removeBundle(dir string) {
	if !isDir(dir) {
		return
	}
	for _, file := range bundleFiles() {
		removeRegular(filepath.Join(dir, file))
	}
	_ = os.Remove(dir)
}

// A bundleName is the name of a bundle's directory, which sorts by time.
type bundleName struct {
	time         time.Time
	reason, life string
}

const nameTime = "20060102T150405.000Z"

func (n bundleName) String() string {
	return "bundle-" + n.time.UTC().Format(nameTime) + "-" + n.reason + "-" + n.life
}

func isReason(s string) bool { return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz") == "" }

func parseBundleName(name string) (bundleName, bool) {
	if !strings.HasPrefix(name, "bundle-") {
		return bundleName{}, false
	}
	parts := strings.Split(name, "-")
	if len(parts) != 4 {
		return bundleName{}, false
	}
	t, err := time.Parse(nameTime, parts[1])
	n := bundleName{t, parts[2], parts[3]}
	return n, err == nil && isReason(n.reason) && isID(n.life) && n.String() == name
}

// maxEntries bounds the time and memory that listing a directory takes. A guard
// with default settings leaves under a hundred entries.
const maxEntries = 10_000

var errCrowded = fmt.Errorf("it has more than %d entries, so it is left as it is; give the guard a directory of its own", maxEntries)

// A listing is what a directory holds that is named like ours.
type listing struct {
	lives   []string
	bundles []bundleName // oldest first
}

// list refuses a directory past the limits, as soon as it can tell.
func (r *reserve) list(dir string) (listing, error) {
	const batch = 256
	var l listing
	err := r.with(dir, os.O_RDONLY, func(f *os.File) error {
		for entries := 0; ; {
			names, err := f.Readdirnames(batch)
			for _, name := range names {
				if id, ok := lifeID(name); ok {
					l.lives = append(l.lives, id)
				} else if n, ok := parseBundleName(name); ok && isDir(filepath.Join(dir, name)) {
					l.bundles = append(l.bundles, n)
				}
			}
			if entries += len(names); entries > maxEntries {
				l = listing{}
				return errCrowded
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	slices.Sort(l.lives)
	l.lives = slices.Compact(l.lives)
	slices.SortFunc(l.bundles, func(a, b bundleName) int { return strings.Compare(a.String(), b.String()) })
	return l, err
}
