package series

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leakguard/go-leakguard/internal/human"
)

// The head of an input is what its format and its columns are found from.
const (
	headLines = 500
	headBytes = 2 * MaxLine
	chunk     = 64 << 10
)

// A text is an input as UTF-8 with \n line ends, within the limits on size.
type text struct {
	head           string // whole lines, unless there is only one
	from           *bufio.Reader
	read, maxBytes int64
	allowed, left  int // a parser buffers a row or a series at a time; these bound the next one
}

func openText(from io.Reader, maxBytes int64) (*text, error) {
	b := bufio.NewReaderSize(from, chunk)
	from = b
	switch magic, err := b.Peek(4); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(magic) == "PK\x03\x04", string(magic) == "\xd0\xcf\x11\xe0":
		return nil, errors.New("it is a workbook or an archive; save the sheet as CSV")
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		if from, err = gzip.NewReader(b); err != nil {
			return nil, err
		}
	}
	// Windows-1252 loses only its accented letters and signs, which [Tidy] drops.
	from = transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder()))

	b = bufio.NewReaderSize(&lineReader{from: from}, headBytes)
	head, err := b.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	lines := bytes.SplitAfterN(head, []byte("\n"), headLines+1)
	if n := len(lines) - 1; n == headLines || (n > 0 && len(head) == headBytes) {
		head = head[:len(head)-len(lines[n])]
	}
	return &text{head: string(head), from: b, maxBytes: maxBytes, allowed: MaxLine, left: MaxLine}, nil
}

// allow lets the parser read n bytes before it next finds a sample.
func (t *text) allow(n int) { t.allowed, t.left = n, n }

func (t *text) Read(p []byte) (int, error) {
	if t.read > t.maxBytes {
		return 0, errTooManyBytes(t.maxBytes)
	} else if t.left < 0 {
		return 0, fmt.Errorf("%w: a line, a series in JSON or a stretch without a sample is over %s long", ErrTooLarge, human.Bytes(float64(t.allowed)))
	}
	n, err := t.from.Read(p[:min(len(p), chunk)])
	t.read, t.left = t.read+int64(n), t.left-n
	return n, err
}

// A lineReader turns \r\n and \r into \n.
type lineReader struct {
	from    io.Reader
	afterCR bool
}

func (r *lineReader) Read(p []byte) (kept int, err error) {
	n, err := r.from.Read(p)
	for _, c := range p[:n] {
		if c == '\r' {
			p[kept], kept = '\n', kept+1
		} else if c != '\n' || !r.afterCR {
			p[kept], kept = c, kept+1
		}
		r.afterCR = c == '\r'
	}
	return kept, err
}

func errTooManyBytes(limit int64) error {
	return fmt.Errorf("%w: over %s; take a shorter range or a longer step", ErrTooLarge, human.Bytes(float64(limit)))
}

// isDecoration reports whether a tidy line is blank, a comment, a code fence or a rule.
func isDecoration(line string) bool {
	if line != "" && isDigit(line[0]) {
		return false
	}
	return strings.Trim(line, "-=+|: ") == "" || strings.HasPrefix(line, "```") || strings.HasPrefix(line, "//") ||
		(line[0] == '#' && !isMissing(line))
}
