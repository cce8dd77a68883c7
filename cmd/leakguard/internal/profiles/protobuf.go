package profiles

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

func (p *Profile) readProtobuf(r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxProtobufBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("it is cut short or damaged, as by being saved as text: %w", err)
	case len(data) > maxProtobufBytes:
		return errTooLarge(maxProtobufBytes)
	}
	parsed, err := profile.ParseUncompressed(data)
	if err != nil || parsed.CheckValid() != nil || len(parsed.SampleType) == 0 {
		return ErrNotProfile
	}
	column, err := p.chooseColumn(parsed)
	if err != nil {
		return err
	}
	if len(parsed.Sample) > 0 && len(parsed.Function) == 0 {
		return errors.New("it has addresses and no names; add them with go tool pprof -proto BINARY PROFILE")
	}
	if parsed.TimeNanos > 0 {
		p.Time = time.Unix(0, parsed.TimeNanos)
	}
	for _, sample := range parsed.Sample {
		amount := sample.Value[column]
		if amount < 0 {
			return errors.New("it is already a difference of two profiles; take each without seconds= in its URL")
		}
		stack, err := p.stack(framesOf(sample)...)
		switch {
		case err != nil:
			return err
		case amount == 0:
		case p.Kind == Heap:
			p.Heap = append(p.Heap, target.HeapRecord{Stack: stack, LiveBytes: amount})
		default:
			p.Goroutines = append(p.Goroutines, target.GoroutineGroup{Stack: stack, Count: int(amount)})
		}
	}
	return nil
}

// chooseColumn sets the profile's kind, and returns which of a sample's values is its amount.
func (p *Profile) chooseColumn(parsed *profile.Profile) (int, error) {
	var types []string
	for _, t := range parsed.SampleType {
		types = append(types, t.Type)
	}
	if i := slices.Index(types, "inuse_space"); i >= 0 {
		p.Kind, p.SampleRate = Heap, float64(parsed.Period)
		return i, nil
	}
	if strings.HasPrefix(types[0], "goroutine") {
		p.Kind = Goroutines
		return 0, nil
	}
	return 0, fmt.Errorf("it is a profile of %.80s; take the one named heap or goroutine", strings.Join(types, " and "))
}

func framesOf(sample *profile.Sample) (frames []model.Frame) {
	const deepest = 1024 // as the runtime records at most
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if len(frames) == deepest {
				return frames
			}
			frames = append(frames, model.Frame{Function: line.Function.Name, File: line.Function.Filename, Line: int(line.Line)})
		}
	}
	return frames
}
