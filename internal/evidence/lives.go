package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	// maxLives is how many records are kept of each program: enough to show a pattern, and quick to read.
	maxLives = 10
	// maxUnreadable is how many unreadable records are kept, once they have been reported.
	maxUnreadable = 8
	// maxSweepBytes bounds the records that are read in one sweep. Those of one program take about 1 MiB.
	maxSweepBytes = 16 << 20
	// leastRecordBytes is what the smallest record counts as, which bounds their number.
	leastRecordBytes = 16 << 10
	// Reading a record allocates recordGarbage times its size, and keeps no more than its size.
	recordGarbage = 6
	// unlockedGrace is how long a life may leave its record untouched before it
	// counts as ended, on a file system without locks.
	unlockedGrace = time.Hour

	// reasonAbrupt is that of the bundle kept of a life that was cut short.
	reasonAbrupt = "abrupt"
)

// An endedLife is a life whose process is gone.
type endedLife struct {
	life
	record Record
}

// Lives returns the records of this program's ended lives, oldest first. On the
// way it keeps a bundle of any life that was cut short, and clears away what is no
// longer needed. An unreadable record stays where it is, and only the first
// call to meet it, in any life, warns of it. If the allowance has no room for
// every record, the latest are read, and a warning wraps [allowance.ErrNoRoom].
func (s *Store) Lives() (ended []Record, warnings []error) {
	err := s.do(func() error {
		found, err := s.files.list(s.life.dir)
		if err != nil {
			return err
		}
		w := sweep{ended: map[string][]endedLife{}}
		if err := w.visitAll(s, found); err != nil {
			w.warnings = append(w.warnings, err)
		}
		w.forgetUnreadable()
		// A full disk fails alike for each life.
		warnings = slices.CompactFunc(w.warnings, func(a, b error) bool { return a.Error() == b.Error() })
		bundles := s.prune("")
		for _, l := range w.ended[s.program] {
			for _, b := range bundles {
				if b.life == l.id {
					l.record.Evidence = filepath.Join(l.dir, b.String())
				}
			}
			ended = append(ended, l.record)
		}
		return nil
	})
	if err != nil {
		warnings = append(warnings, err)
	}
	return ended, warnings
}

// A sweep is one pass over the other lives in a directory.
type sweep struct {
	ended      map[string][]endedLife // by program, oldest first
	unreadable []life                 // and reported before this sweep
	warnings   []error
}

// visitAll visits the other lives, the latest first, for as long as the limit and the allowance permit.
func (w *sweep) visitAll(s *Store, found listing) error {
	type candidate struct {
		life
		size    int64
		updated time.Time
	}
	var others []candidate
	for _, id := range slices.DeleteFunc(found.lives, func(id string) bool { return id == s.life.id }) {
		c := candidate{life: life{s.life.dir, id}}
		if info, err := os.Lstat(c.path(recordFile)); err == nil && info.Size() <= maxRecordBytes {
			c.size, c.updated = info.Size(), info.ModTime()
		}
		others = append(others, c)
	}
	slices.SortStableFunc(others, func(a, b candidate) int { return b.updated.Compare(a.updated) })

	var total int64
	for i, c := range others {
		err := fmt.Errorf("at most %s of records are read; give the guard a directory of its own", human.Bytes(maxSweepBytes))
		if total += max(c.size, leastRecordBytes); total <= maxSweepBytes {
			// This program's latest record has the last life's end, and the restarts that count toward the budget.
			price := allowance.Price{Heap: float64(c.size), Garbage: recordGarbage * float64(c.size), Essential: len(w.ended[s.program]) == 0}
			err = s.config.Allowance.Do(price, func() error { w.visit(s, c.life, found.bundles); return nil })
		}
		if err != nil {
			return fmt.Errorf("the flight records of %d earlier lives were skipped, and left in place: %w", len(others)-i, err)
		}
	}
	return nil
}

func (w *sweep) visit(s *Store, l life, bundles []bundleName) {
	lock, alive := l.probe()
	if alive {
		return
	}
	defer lock.release()
	removeBundle(l.path(stagingDir))

	record, data, err := s.readRecord(l)
	var system *fs.PathError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// It died before its first record, but a peak profile would say why.
		if info, err := os.Lstat(l.path(heapPeakFile)); err == nil {
			record.Updated = info.ModTime()
		}
	case errors.Is(err, fs.ErrPermission):
		return // another user's
	case errors.As(err, &system):
		w.warnings = append(w.warnings, s.explain(err)) // the record may be sound
		return
	case err != nil:
		if errors.Is(s.files.create(l.path(warnedFile), nil), fs.ErrExist) {
			w.unreadable = append(w.unreadable, l)
		} else {
			w.warnings = append(w.warnings, fmt.Errorf("flight record %s is ignored and left in place: %w", l.path(recordFile), err))
		}
		return
	}

	var unsaved error
	if name, missing := missingBundle(l, record, bundles); missing && lock != nil {
		unsaved = s.keepLife(l, name, record, data)
	}
	if unsaved == nil {
		l.tidy()
	} else { // its files stay, for a later sweep to try again
		w.warnings = append(w.warnings, fmt.Errorf("keeping the evidence of an earlier life: %w", s.explain(unsaved)))
	}
	if err == nil {
		program := cmp.Or(record.Program, s.program)
		if program != s.program {
			record = Record{Updated: record.Updated, Restarts: record.Restarts} // enough to choose which to delete
		}
		w.ended[program] = remember(w.ended[program], endedLife{l, record})
	}
}

// probe reports whether a life still runs. If not, it returns its lock file, or
// nil if the life has been tidied. The lock taken is a shared one, so that two
// sweeps do not mistake each other for the life.
func (l life) probe() (lock *heldFile, alive bool) {
	info, err := os.Lstat(l.path(lockFile))
	if err == nil && info.Mode().IsRegular() {
		lock, err = hold(l.path(lockFile), os.O_RDONLY)
	}
	if lock == nil {
		return nil, !errors.Is(err, fs.ErrNotExist)
	}
	switch err := tryLock(lock.File, false); {
	case errors.Is(err, errLocked):
		alive = true
	case err != nil:
		if record, err := os.Lstat(l.path(recordFile)); err == nil {
			info = record
		}
		alive = time.Since(info.ModTime()) < unlockedGrace
	}
	if alive {
		lock.release()
		return nil, true
	}
	return lock, false
}

// readRecord returns an ended life's record, and the bytes that it came from.
func (s *Store) readRecord(l life) (Record, []byte, error) {
	read := func(file string) (Record, []byte, error) {
		data, err := s.files.read(l.path(file), maxRecordBytes)
		if err != nil {
			return Record{}, nil, err
		}
		record, err := decodeRecord(data)
		return record, data, err
	}
	if _, err := os.Lstat(l.path(recordFile)); errors.Is(err, fs.ErrNotExist) {
		if _, _, err := read(nextFile); err == nil { // it was killed in the middle of a swap
			err = os.Rename(l.path(nextFile), l.path(recordFile))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return Record{}, nil, &fs.PathError{Op: "rename", Path: l.path(nextFile), Err: err}
			}
		}
	}
	return read(recordFile)
}

// missingBundle names the bundle that a life had no chance to write, if there is
// one. The name depends only on what is on disk, so two sweeps make one bundle.
func missingBundle(l life, r Record, bundles []bundleName) (name bundleName, missing bool) {
	name = bundleName{r.Updated, cmp.Or(string(r.Ending), reasonAbrupt), l.id}
	missing = !r.Updated.IsZero() && (r.Ending == "" || r.Ending == model.EndingRestart)
	for _, b := range bundles {
		if b.life != l.id {
			continue
		}
		missing = missing && b.reason != name.reason
		// It has the last peak profile, so it must count as the life's latest.
		name.time = slices.MaxFunc([]time.Time{name.time, b.time.Add(time.Millisecond)}, time.Time.Compare)
	}
	return name, missing
}

// remember adds a life to those of its program, and deletes the oldest once there are too many.
func remember(lives []endedLife, l endedLife) []endedLife {
	lives = append(lives, l)
	slices.SortStableFunc(lives, func(a, b endedLife) int { return a.record.Updated.Compare(b.record.Updated) })
	if len(lives) <= maxLives {
		return lives
	}
	// A crash loop may be too quick for its lives to carry the restarts forward,
	// so the only record of the latest restart stays.
	oldest := 0
	if !slices.ContainsFunc(lives[1:], func(l endedLife) bool { return !l.lastRestart().Before(lives[0].lastRestart()) }) {
		oldest = 1
	}
	lives[oldest].forget()
	return slices.Delete(lives, oldest, oldest+1)
}

func (l endedLife) lastRestart() time.Time {
	if len(l.record.Restarts) == 0 {
		return time.Time{}
	}
	return slices.MaxFunc(l.record.Restarts, time.Time.Compare)
}

// forgetUnreadable deletes the unreadable records that were reported longest ago, beyond their cap.
func (w *sweep) forgetUnreadable() {
	reported := make(map[life]time.Time)
	for _, l := range w.unreadable {
		if info, err := os.Lstat(l.path(warnedFile)); err == nil {
			reported[l] = info.ModTime()
		}
	}
	slices.SortFunc(w.unreadable, func(a, b life) int { return reported[b].Compare(reported[a]) })
	for _, l := range w.unreadable[min(maxUnreadable, len(w.unreadable)):] {
		l.forget()
	}
}

func (l life) forget() {
	l.tidy()
	l.remove(recordFile, warnedFile)
}
