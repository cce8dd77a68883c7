package evidence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/leakguard/go-leakguard/internal/allowance"
)

// spareDescriptors is how many races for a slot a store can lose, where it has to race.
const spareDescriptors = 2

// A reserve opens files even when the process has no descriptor left.
// Its zero value opens them in the ordinary way.
type reserve struct {
	spares    []*os.File
	allowance *allowance.Allowance
}

// fill takes the spare descriptors that are missing, as far as it can.
func (r *reserve) fill() {
	for len(r.spares) < spareDescriptors {
		f, err := os.Open(os.DevNull)
		if err != nil {
			return
		}
		r.spares = append(r.spares, f)
	}
}

func (r *reserve) close() {
	for _, f := range r.spares {
		_ = f.Close()
	}
	r.spares = nil
}

func tableFull(err error) bool { return errors.Is(err, syscall.EMFILE) }

// with opens a file and passes it to use, which may run on another thread, and
// must neither keep the file nor touch any other descriptor.
func (r *reserve) with(path string, flag int, use func(*os.File) error) error {
	attempt := func() error {
		f, err := os.OpenFile(path, flag, fileMode)
		if err != nil {
			return err
		}
		return errors.Join(use(f), f.Close())
	}
	err := attempt()
	if !tableFull(err) || len(r.spares) == 0 {
		return err
	}
	if r.allowance.MayStartThreads() {
		if ran, err := inPrivateTable(r.spares[0], attempt); ran {
			return err
		}
	}
	// Free a slot and race the leak for it. The file then stays open as the
	// spare, since closing it would mean a second race.
	for tableFull(err) && len(r.spares) > 0 {
		last := len(r.spares) - 1
		_ = r.spares[last].Close()
		var f *os.File
		if f, err = os.OpenFile(path, flag, fileMode); err == nil {
			r.spares[last] = f
			return use(f)
		}
		r.spares = r.spares[:last]
		r.fill()
		if len(r.spares) > last {
			break // the slot was free, so the open failed for a cause of its own
		}
	}
	return err
}

// create writes a new file. It follows no link, since it replaces nothing.
func (r *reserve) create(path string, data []byte) error {
	return r.with(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

// errTooLarge marks a file that is larger than anything a store writes under its name.
var errTooLarge = errors.New("too large")

// read returns a regular file of at most limit bytes.
func (r *reserve) read(path string, limit int64) ([]byte, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%w: %d bytes, and at most %d are read", errTooLarge, info.Size(), limit)
	}
	data := make([]byte, info.Size())
	err = r.with(path, os.O_RDONLY, func(f *os.File) error {
		_, err := io.ReadFull(f, data)
		return err
	})
	return data, err
}
