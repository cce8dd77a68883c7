// Package profiles reads heap and goroutine profiles, in each form that Go writes them, from files and pprof endpoints.
package profiles

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

// A stranger may have attached the profile to a bug report. These are far above what a real one has.
const (
	maxProtobufBytes, maxTextBytes, maxLineBytes = 32 << 20, 1 << 30, 1 << 20
	maxFrames, maxCalls                          = 1 << 18, 1 << 23 // distinct, and in all
)

// ErrNotProfile is returned for input in none of the forms.
var ErrNotProfile = errors.New("it is not a heap or goroutine profile, or a dump of goroutines")

// A Kind says what a profile counts.
type Kind string

// The kinds, by their names in a pprof URL.
const (
	Heap       Kind = "heap"
	Goroutines Kind = "goroutine"
)

// A Profile is one of either kind.
type Profile struct {
	Kind Kind
	// Time is zero for a text form.
	Time time.Time
	// Heap is scaled, and was sampled once in SampleRate bytes.
	Heap       []target.HeapRecord
	SampleRate float64
	Goroutines []target.GoroutineGroup

	// A location is an index of frames.
	frames    []model.Frame
	locations map[model.Frame]uintptr
	symbols   *target.Symbols
	calls     int
}

// Read reads pprof's own format, the text of debug=1, or the dump of debug=2, a panic or SIGQUIT. Each may be gzipped.
func Read(r io.Reader) (*Profile, error) {
	in := bufio.NewReader(r)
	if head, _ := in.Peek(2); isGzip(head) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(unzipped)
	}
	p := &Profile{locations: map[model.Frame]uintptr{}}
	p.symbols = target.NewSymbols(func(location uintptr) model.Frame { return p.frames[location] })
	head, err := in.Peek(256)
	switch {
	case len(head) == 0 && errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case isText(head):
		err = p.readText(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	default:
		err = p.readProtobuf(in)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }

// isText relies on a protocol buffer having small numbers near its start. PowerShell saves text as UTF-16.
func isText(head []byte) bool {
	const backspace = 8
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) ||
		!bytes.ContainsFunc(head, func(r rune) bool { return r <= backspace })
}

func errTooLarge(limit float64) error {
	return fmt.Errorf("it is larger than %s, which is the most that is read", human.Bytes(limit))
}

// stack keeps frames, innermost first.
func (p *Profile) stack(frames ...model.Frame) (target.Stack, error) {
	if p.calls += 1 + len(frames); p.calls > maxCalls || len(p.frames) > maxFrames {
		return target.Stack{}, errors.New("it has more stacks than any program's profile")
	}
	locations := make([]uintptr, len(frames))
	for i, f := range frames {
		location, known := p.locations[f]
		if !known {
			location = uintptr(len(p.frames))
			p.locations[f], p.frames = location, append(p.frames, f)
		}
		locations[i] = location
	}
	return p.symbols.Stack(locations), nil
}
