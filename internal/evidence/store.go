package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
	"weak"

	"github.com/leakguard/go-leakguard/internal/allowance"
)

const (
	defaultMaxBundles = 10
	defaultMaxBytes   = 64 << 20
	// minBundles is the first and the latest.
	minBundles = 2
	// claimAttempts allows for other lives that sweep a new lock file away before it is locked.
	claimAttempts = 10
)

// ErrVanished is returned once by [Store.SaveRecord], which has then succeeded,
// after the directory was deleted or emptied and the store has started it afresh.
var ErrVanished = errors.New("it was deleted or emptied, and has been started afresh; earlier evidence is lost")

var errLocked = errors.New("locked by another life")

// A Store is one life's share of a directory. It holds five descriptors. Its
// methods take turns, so one that hangs on the disk holds up all but OnTmpfs.
type Store struct {
	config  Config
	account *allowance.Account
	program string
	tmpfs   bool

	mu      sync.Mutex
	life    life
	lock    *heldFile
	records recordPair
	files   reserve
	buildID string
	heap    weak.Pointer[heapProfile]

	lastBundle time.Time
	hasBuild   bool // the build information is on disk
	vanished   bool // and SaveRecord has yet to say so
	stopped    bool // the latest record is that of a clean stop
	closed     bool
}

// Open creates dir if needed, and begins a life in it.
func Open(dir string, config Config) (*Store, error) {
	config.MaxBundles = cmp.Or(config.MaxBundles, defaultMaxBundles)
	config.MaxBytes = cmp.Or(config.MaxBytes, defaultMaxBytes)
	switch {
	case dir == "":
		return nil, errors.New("the evidence directory has no name")
	case config.MaxBundles < minBundles:
		return nil, fmt.Errorf("MaxBundles is %d, and must be at least %d", config.MaxBundles, minBundles)
	case config.MaxBytes < 0:
		return nil, fmt.Errorf("MaxBytes is %d, and must be positive", config.MaxBytes)
	}
	abs, err := filepath.Abs(dir) // the host may change its working directory
	if err != nil {
		return nil, fmt.Errorf("evidence directory %s: %w", dir, err)
	}
	s := &Store{config: config, program: config.Target.Binary.Name(), life: life{abs, newID()}, buildID: config.Target.Binary.ID()}
	s.files.allowance = config.Allowance
	if _, err := s.files.list(abs); errors.Is(err, errCrowded) {
		return nil, s.explain(err)
	}
	if err := s.do(func() error { return s.records.prepare(s.life) }); err != nil {
		_ = s.Close()
		return nil, err
	}
	s.tmpfs, s.account = inMemory(abs), config.Allowance.NewAccount()
	return s, nil
}

// OnTmpfs reports whether the store's files take memory that cannot be reclaimed.
func (s *Store) OnTmpfs() bool { return s.tmpfs }

// Close ends the life. Unless its last record says that it stopped, its
// profiles stay for the next life to keep. Close may be called twice.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.files.close()
	err := s.records.close()
	if s.stopped {
		s.life.tidy()
	}
	s.lock.release()
	return err
}

// do runs one operation, in a directory that exists and in which the life is locked.
func (s *Store) do(op func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return s.explain(fs.ErrClosed)
	}
	if !s.lock.isAt(s.life.path(lockFile)) {
		if err := s.claim(); err != nil {
			return s.explain(err)
		}
	}
	s.files.fill()
	if !s.hasBuild {
		// On a full disk this fails, and op says so. It is tried again next time.
		s.hasBuild = s.keep(buildFile, s.buildJSON()) == nil
	}
	return s.explain(op())
}

// claim creates the directory and the life's lock, at the start or after they have vanished.
func (s *Store) claim() error {
	if err := os.MkdirAll(s.life.dir, dirMode); err != nil {
		return err
	}
	if s.lock != nil {
		if _, err := os.Lstat(s.life.path(lockFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err // out of reach for now, but not lost
		}
		s.lock.release()
		s.lock, s.vanished, s.hasBuild = nil, true, false
	}
	for range claimAttempts {
		path := s.life.path(lockFile)
		lock, err := hold(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		// Any other failure to lock means that the file system has no locks; see probe.
		if err == nil && !errors.Is(tryLock(lock.File, true), errLocked) && lock.isAt(path) {
			s.lock = lock
			return nil
		}
		lock.release()
		s.life.id = newID()
	}
	return errors.New("each new lock file was taken away at once")
}

// keep replaces one of the life's files, whole or not at all.
func (s *Store) keep(file string, data []byte) error {
	temp := s.life.path(tempFile)
	defer removeRegular(temp)
	if err := s.files.create(temp, data); err != nil {
		return err
	}
	return os.Rename(temp, s.life.path(file))
}

// tidy deletes all of a life's files but its record. The lock goes last, as a
// life without one counts as ended.
func (l life) tidy() {
	removeBundle(l.path(stagingDir))
	l.remove(keptFiles()...)
	l.remove(tempFile, nextFile, prevFile, lockFile)
}

// explain says what is wrong with the directory, in words for an operator. It leaves
// out which file met the trouble, so that one lasting cause has one lasting message.
func (s *Store) explain(err error) error {
	if err == nil || errors.Is(err, allowance.ErrNoRoom) {
		return err
	}
	var errno syscall.Errno
	var trouble string
	switch {
	case !errors.As(err, &errno):
		return fmt.Errorf("evidence directory %s: %w", s.life.dir, err)
	case errno == syscall.ENOSPC, errno == syscall.EDQUOT:
		trouble = "is full; free some space or enlarge the volume"
	case errno == syscall.EROFS:
		trouble = "is read-only; mount a writable volume there, such as an emptyDir"
	case errors.Is(errno, fs.ErrPermission):
		trouble = "is not writable by this user"
	case errors.Is(errno, fs.ErrNotExist):
		trouble = "has vanished"
	case errno == syscall.ENOTDIR:
		trouble = "is not a directory"
	case errno == syscall.EMFILE:
		trouble = "cannot be used while the descriptor table is full"
	default:
		trouble = "cannot be used"
	}
	return fmt.Errorf("evidence directory %s %s: %w", s.life.dir, trouble, errno)
}
