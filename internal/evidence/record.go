package evidence

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

// SaveRecord replaces the life's flight record. It opens no file and does not
// wait for the disk: what the kernel has accepted outlives a kill. A zero
// Updated is now.
func (s *Store) SaveRecord(r Record) error {
	if r.Program = s.program; r.Updated.IsZero() {
		r.Updated = time.Now()
	}
	data, err := encodeRecord(r)
	if err != nil {
		return err
	}
	return s.do(func() error {
		if err := s.records.save(s.life, data); err != nil {
			return err
		}
		s.stopped = r.Ending == model.EndingStopped
		if s.vanished {
			s.vanished = false
			return ErrVanished
		}
		return nil
	})
}

// A recordPair is two open files that take turns as the record. The idle one is
// written under the name next, and then three renames swap them:
//
//	record → prev,  next → record,  prev → next
//
// So the record is always whole, and while there is none, next is.
type recordPair struct {
	next, other *heldFile
	// published is set once other is the record. Until then it waits as prev.
	published bool
	// renames is what is left of a swap that failed midway.
	renames []rename
}

type rename struct{ from, to string }

func (p *recordPair) save(l life, data []byte) error {
	if err := p.prepare(l); err != nil {
		return err
	}
	if _, err := p.next.WriteAt(data, 0); err != nil {
		return err
	}
	if err := p.next.Truncate(int64(len(data))); err != nil {
		return err
	}
	p.renames = []rename{{recordFile, prevFile}, {nextFile, recordFile}, {prevFile, nextFile}}
	if !p.published {
		p.renames = p.renames[1:]
	}
	p.next, p.other, p.published = p.other, p.next, true
	return p.swap(l)
}

func (p *recordPair) swap(l life) error {
	for ; len(p.renames) > 0; p.renames = p.renames[1:] {
		if err := os.Rename(l.path(p.renames[0].from), l.path(p.renames[0].to)); err != nil {
			return err
		}
	}
	return nil
}

// prepare makes sure that both files are open and in their places.
func (p *recordPair) prepare(l life) error {
	if err := p.swap(l); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	place := prevFile
	if p.published {
		place = recordFile
	}
	if p.next.isAt(l.path(nextFile)) && p.other.isAt(l.path(place)) {
		return nil
	}
	_ = p.close() // they were deleted or replaced, if they were ever open
	l.remove(nextFile, prevFile)
	const flag = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	var err error
	if p.next, err = hold(l.path(nextFile), flag); err == nil {
		p.other, err = hold(l.path(prevFile), flag)
	}
	return err
}

func (p *recordPair) close() error {
	var err error
	for _, f := range []*heldFile{p.next, p.other} {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	*p = recordPair{}
	return err
}
