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
	head string // whole lines, unless there is only one

	from     io.Reader
	unread   []byte
	afterCR  bool
	read     int64
	maxBytes int64
	// A parser buffers one piece, such as a row, at a time. Past pieceEnd, that piece is too long.
	pieceEnd int64
	piece    int64
	blank    int // line ends in a row, which encoding/csv would skip for ever
	err      error
}

var errIdle = fmt.Errorf("%w: %d lines in a row without a sample", ErrTooLarge, maxIdleLines)

func errTooManyBytes(limit int64) error {
	return fmt.Errorf("%w: over %s; take a shorter range or a longer step", ErrTooLarge, human.Bytes(float64(limit)))
}

func openText(from io.Reader, maxBytes int64) (*text, error) {
	from, err := decode(from)
	if err != nil {
		return nil, err
	}
	t := &text{from: from, maxBytes: maxBytes}
	var head []byte
	buf := make([]byte, chunk)
	for lines := 0; t.err == nil && lines < headLines && len(head) < headBytes; {
		n := t.fill(buf)
		head = append(head, buf[:n]...)
		lines += bytes.Count(buf[:n], []byte{'\n'})
	}
	if t.err != nil && !errors.Is(t.err, io.EOF) {
		return nil, t.err
	}
	t.unread, t.read = head, 0
	end := 0
	for range headLines {
		end += bytes.IndexByte(head[end:], '\n') + 1
	}
	if end == 0 || t.err != nil && bytes.IndexByte(head[end:], '\n') < 0 {
		end = len(head)
	}
	t.head = string(head[:end])
	t.allow(MaxLine)
	return t, nil
}

// decode undoes gzip and UTF-16, and drops a byte order mark.
func decode(from io.Reader) (io.Reader, error) {
	b := bufio.NewReader(from)
	start, err := b.Peek(4)
	if bytes.HasPrefix(start, []byte{0x1f, 0x8b}) {
		var z *gzip.Reader
		if z, err = gzip.NewReader(b); err != nil {
			return nil, err
		}
		b = bufio.NewReader(z)
		start, err = b.Peek(4)
	}
	if errors.Is(err, io.EOF) {
		return bytes.NewReader(start), nil
	} else if err != nil {
		return nil, err
	}
	utf16 := func(order unicode.Endianness) io.Reader {
		return transform.NewReader(b, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	}
	switch s := string(start); {
	case s == "PK\x03\x04" || s == "\xd0\xcf\x11\xe0":
		return nil, errors.New("it is a workbook or an archive; save the sheet as CSV")
	case s[:3] == "\xef\xbb\xbf":
		_, err = b.Discard(3)
	case s[:2] == "\xff\xfe" || s[0] != 0 && s[1] == 0 && s[3] == 0:
		return utf16(unicode.LittleEndian), nil
	case s[:2] == "\xfe\xff" || s[0] == 0 && s[1] != 0 && s[2] == 0:
		return utf16(unicode.BigEndian), nil
	}
	return b, err
}

// fill reads from the source, and turns \r\n and \r into \n.
func (t *text) fill(p []byte) int {
	var n int
	n, t.err = t.from.Read(p)
	if !t.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n
	}
	kept := 0
	for _, c := range p[:n] {
		if c == '\r' {
			p[kept] = '\n'
			kept++
		} else if c != '\n' || !t.afterCR {
			p[kept] = c
			kept++
		}
		t.afterCR = c == '\r'
	}
	return kept
}

// allow begins a new piece of at most n bytes.
func (t *text) allow(n int64) { t.piece, t.pieceEnd = n, t.read+n }

func (t *text) Read(p []byte) (n int, err error) {
	p = p[:min(len(p), chunk)]
	switch {
	case t.read > t.maxBytes:
		return 0, errTooManyBytes(t.maxBytes)
	case t.read > t.pieceEnd:
		return 0, fmt.Errorf("%w: a line, a quoted cell or a series in JSON is over %s long", ErrTooLarge, human.Bytes(float64(t.piece)))
	case len(t.unread) > 0:
		n = copy(p, t.unread)
		t.unread = t.unread[n:]
	case t.err != nil:
		return 0, t.err
	default:
		n = t.fill(p)
	}
	t.read += int64(n)
	t.blank += n
	if len(bytes.TrimLeft(p[:n], "\n")) > 0 {
		t.blank = 0
	} else if t.blank > maxIdleLines {
		return 0, errIdle
	}
	return n, nil
}

// isDecoration reports whether a tidy line is blank, a comment, a code fence or a rule.
func isDecoration(line string) bool {
	if line != "" && isDigit(line[0]) {
		return false
	}
	return strings.Trim(line, "-=+|: ") == "" ||
		strings.HasPrefix(line, "```") || strings.HasPrefix(line, "//") || line[0] == '#' && !isMissing(line)
}
