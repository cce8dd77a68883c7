// Package kernfile reads the small text files of /proc and /sys again and
// again, without opening them again and without allocating.
package kernfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
)

const (
	// firstBuffer holds any of today's files, so that one read is enough.
	firstBuffer = 4 << 10
	// maxBuffer stops a file that never ends from taking the host's memory.
	maxBuffer = 1 << 20
)

// A File is a kernel file that is kept open. It has no lock: its owner must
// keep Close apart from reads.
//
// It is not an os.File, which would register cgroup files with the network
// poller and make a second system call to find their end.
type File struct {
	fd   int // -1 once closed
	path string
}

// A Buffer is the space that reads share. The zero value is ready.
type Buffer struct{ b []byte }

// Open opens a file or directory for reading.
func Open(path string) (*File, error) {
	fd, err := open(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &File{fd: fd, path: path}, nil
}

// Fd returns the descriptor's number, or -1 after Close.
func (f *File) Fd() int { return f.fd }

// Close closes the file. It does nothing to a nil or closed one.
func (f *File) Close() error {
	if f == nil || f.fd < 0 {
		return nil
	}
	fd := f.fd
	f.fd = -1
	return f.Error("close", closeFd(fd))
}

// Error adds the operation and the file's path to err, unless err is nil.
func (f *File) Error(op string, err error) error {
	if err == nil {
		return nil
	}
	if f.fd < 0 && op != "close" {
		err = fs.ErrClosed
	}
	return &fs.PathError{Op: op, Path: f.path, Err: err}
}

// Read returns what the file holds now. The result is valid until buf is used
// again.
func (f *File) Read(buf *Buffer) ([]byte, error) {
	if buf.b == nil {
		buf.b = make([]byte, firstBuffer)
	}
	for {
		n, err := readStart(f.fd, buf.b)
		switch {
		case err != nil:
			return nil, f.Error("read", err)
		case n < len(buf.b):
			return buf.b[:n], nil
		case n >= maxBuffer:
			return nil, f.Error("read", errors.New("larger than 1 MiB"))
		}
		buf.b = make([]byte, 2*n)
	}
}

// Max is what Number returns for the word "max".
const Max = math.MaxUint64

// Number reads a file that holds one number, or the word "max".
func (f *File) Number(buf *Buffer) (uint64, error) {
	text, err := f.Read(buf)
	if err != nil {
		return 0, err
	}
	text = bytes.TrimSpace(text)
	if string(text) == "max" {
		return Max, nil
	}
	n, rest, ok := CutNumber(text)
	if !ok || len(rest) > 0 {
		return 0, f.Error("parse", fmt.Errorf("want a number, got %.40q", text))
	}
	return n, nil
}

// Field reads a file of "key number" lines and returns the number of one key.
func (f *File) Field(buf *Buffer, key string) (uint64, error) {
	text, err := f.Read(buf)
	if err != nil {
		return 0, err
	}
	n, ok := Field(text, key)
	if !ok {
		return 0, f.Error("parse", fmt.Errorf("no number for %q", key))
	}
	return n, nil
}

// Field finds the line that starts with key and a blank, and returns the
// number that follows.
func Field(text []byte, key string) (n uint64, ok bool) {
	for line := range bytes.Lines(text) {
		if len(line) > len(key) && isBlank(line[len(key)]) && string(line[:len(key)]) == key {
			n, _, ok = CutNumber(line[len(key):])
			return n, ok
		}
	}
	return 0, false
}

// CutNumber parses the decimal number at the start of text, after any blanks.
// It fails if there is none or it overflows.
func CutNumber(text []byte) (n uint64, rest []byte, ok bool) {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	i := 0
	for ; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		digit := uint64(text[i] - '0')
		if n >= math.MaxUint64/10 && n > (math.MaxUint64-digit)/10 {
			return 0, nil, false
		}
		n = n*10 + digit
	}
	return n, text[i:], i > 0
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
