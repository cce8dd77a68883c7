package profiles

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// The first line of each text form. Whatever comes before it is passed over.
var (
	heapHeader      = regexp.MustCompile(`heap profile: .*@ heap/(\d+)`)
	goroutineHeader = regexp.MustCompile(`goroutine\w* profile: total (\d+)`)
	dumpHeader      = regexp.MustCompile(`goroutine (\d+) (?:gp=[^[]*)?\[([^],]*).*:$`)
)

// A record of debug=1 is its figures and addresses, and then a comment for each frame.
var (
	recordLine = regexp.MustCompile(`^(\d+)(?:: (\d+) \[(\d+): (\d+)\])? @`)
	frameLine  = regexp.MustCompile(`^#\s+0x[0-9a-f]+\s+(.+)\+0x[0-9a-f]+\s+(.+):(\d+)$`)
)

// lines reads text as it was pasted or logged.
type lines struct {
	scanner *bufio.Scanner
	// prefix is how many words, such as a log's time, come before each line.
	prefix int
	text   string
}

func (l *lines) next() bool {
	ok := l.scanner.Scan()
	l.text = strings.TrimSpace(l.scanner.Text())
	for range l.prefix {
		l.text = strings.TrimSpace(l.text[strings.IndexAny(l.text+" ", " \t"):])
	}
	return ok
}

// begins returns the parts of a header in this line, or nil, and takes what is before it for every line's prefix.
func (l *lines) begins(header *regexp.Regexp) []string {
	match := header.FindStringSubmatch(l.text)
	if match != nil {
		before, _, _ := strings.Cut(l.text, match[0])
		l.text, l.prefix = match[0], len(strings.Fields(before))
	}
	return match
}

func (p *Profile) readText(r io.Reader) error {
	bounded := &io.LimitedReader{R: r, N: maxTextBytes}
	l := &lines{scanner: bufio.NewScanner(bounded)}
	l.scanner.Buffer(nil, maxLineBytes)
	err := ErrNotProfile
	for p.Kind == "" && l.next() {
		if match := l.begins(heapHeader); match != nil {
			p.Kind, p.SampleRate = Heap, float64(number(match[1]))/2 // as the header has twice the rate
			err = p.readRecords(l)
		} else if l.begins(goroutineHeader) != nil {
			p.Kind = Goroutines
			err = p.readRecords(l)
		} else if l.begins(dumpHeader) != nil {
			p.Kind = Goroutines
			err = p.readDump(l)
		}
	}
	switch {
	case bounded.N == 0:
		return errTooLarge(maxTextBytes)
	case errors.Is(l.scanner.Err(), bufio.ErrTooLong):
		return fmt.Errorf("%w: it has a line of over %d bytes", ErrNotProfile, maxLineBytes)
	}
	return cmp.Or(l.scanner.Err(), err)
}

// number reads digits. One that is too large for any amount is 0.
func number(digits string) int64 {
	n, err := strconv.ParseInt(digits, 10, 56)
	if err != nil {
		return 0
	}
	return n
}

var errSeveral = errors.New("it holds more than one profile; put each in a file of its own")

// readRecords reads the text of debug=1.
func (p *Profile) readRecords(l *lines) error {
	var figures []string
	var frames []model.Frame
	for l.next() {
		if match := frameLine.FindStringSubmatch(l.text); match != nil && len(frames) < maxFrames {
			frames = append(frames, model.Frame{Function: match[1], File: match[2], Line: int(number(match[3]))})
		} else if match := recordLine.FindStringSubmatch(l.text); match != nil {
			if err := p.addRecord(figures, frames); err != nil {
				return err
			}
			figures, frames = match, frames[:0]
		} else if heapHeader.MatchString(l.text) || goroutineHeader.MatchString(l.text) {
			return errSeveral
		}
	}
	return p.addRecord(figures, frames)
}

func (p *Profile) addRecord(figures []string, frames []model.Frame) error {
	if figures == nil || number(figures[1]) == 0 {
		return nil
	}
	stack, err := p.stack(frames...)
	if p.Kind == Goroutines {
		p.Goroutines = append(p.Goroutines, target.GoroutineGroup{Stack: stack, Count: int(number(figures[1]))})
	} else {
		record := target.HeapRecord{Stack: stack, LiveBytes: number(figures[2]), AllocatedObjects: number(figures[3]), AllocatedBytes: number(figures[4])}
		p.Heap = append(p.Heap, record.Scaled(p.SampleRate))
	}
	return err
}
