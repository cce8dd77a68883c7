package self

import (
	"bufio"
	"bytes"
	"errors"
	"runtime/pprof"
	"strconv"
)

// scanProfile streams a runtime profile's text form, which has whole stacks, to line, which stops it by
// returning an error.
func scanProfile(name string, line func([]byte) error) error {
	w := &lineWriter{line: line}
	buffered := bufio.NewWriter(w)
	return errors.Join(pprof.Lookup(name).WriteTo(buffered, 1), buffered.Flush())
}

type lineWriter struct {
	line    func([]byte) error
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	const longest = 16 << 10 // more than a full stack; only labels can exceed it
	for rest := p; ; {
		text, after, whole := bytes.Cut(rest, []byte("\n"))
		w.partial = append(w.partial, text[:min(len(text), longest-len(w.partial))]...)
		if !whole {
			return len(p), nil
		}
		if err := w.line(w.partial); err != nil {
			return 0, err
		}
		w.partial, rest = w.partial[:0], after
	}
}

// splitRecord reads a profile's line of the form "figures @ 0x1 0x2".
func splitRecord(line []byte, pcs []uintptr) (figures string, stack []uintptr, ok bool) {
	if len(line) == 0 || line[0] < '0' || line[0] > '9' {
		return "", pcs, false
	}
	head, tail, ok := bytes.Cut(line, []byte(" @"))
	pcs = pcs[:0]
	for field := range bytes.FieldsSeq(tail) {
		if pc, err := strconv.ParseUint(string(field), 0, 64); err == nil {
			pcs = append(pcs, uintptr(pc))
		}
	}
	return string(head), pcs, ok
}
