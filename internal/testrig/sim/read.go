package sim

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// gridStep is the time between the values of a file that has a recording on each line.
const gridStep = 5 * minute

// A Source is the recordings of one file.
type Source struct {
	Name       string
	Recordings []Recording
}

// ReadFolder reads the files *.csv and *.csv.gz in dir. Each has one of two layouts:
//
//   - A header that begins with "time", then a line for each moment: Unix seconds or
//     an RFC 3339 time, and the bytes of each recording.
//   - A line for each recording: its name, its capacity or nothing, and a value for
//     every five minutes, all in KiB.
//
// An empty value is a gap.
func ReadFolder(dir string) ([]Source, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var sources []Source
	for _, entry := range entries {
		name, isCSV := strings.CutSuffix(strings.TrimSuffix(entry.Name(), ".gz"), ".csv")
		if !isCSV {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		recordings, err := readFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		sources = append(sources, Source{name, recordings})
	}
	if sources == nil {
		return nil, fmt.Errorf("%s has no file named *.csv or *.csv.gz", dir)
	}
	return sources, nil
}

func readFile(path string) (recordings []Recording, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	buffered := bufio.NewReader(text)
	if first, _, err := buffered.ReadRune(); err == nil && first != '\ufeff' {
		_ = buffered.UnreadRune() // cannot fail after ReadRune
	}
	lines := csv.NewReader(buffered)
	lines.FieldsPerRecord, lines.TrimLeadingSpace, lines.ReuseRecord = -1, true, true

	byColumn := false
	for first := true; ; first = false {
		cells, err := lines.Read()
		switch {
		case errors.Is(err, io.EOF):
			return recordings, finish(recordings)
		case err != nil:
			return nil, err
		case first && strings.EqualFold(strings.TrimSpace(cells[0]), "time"):
			byColumn = true
			for _, name := range cells[1:] {
				recordings = append(recordings, Recording{Name: name})
			}
		case byColumn:
			err = addMoment(recordings, cells)
		default:
			recordings = append(recordings, Recording{Name: cells[0]})
			err = recordings[len(recordings)-1].fill(cells[1:])
		}
		if err != nil {
			line, _ := lines.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// addMoment takes a time, and a value for each recording.
func addMoment(recordings []Recording, cells []string) error {
	if len(cells)-1 > len(recordings) {
		return fmt.Errorf("%d values, but the header names %d", len(cells)-1, len(recordings))
	}
	t, ok, _ := number(cells[0])
	if !ok {
		stamp, err := time.Parse(time.RFC3339, strings.TrimSpace(cells[0]))
		if err != nil {
			return fmt.Errorf("%q is neither Unix seconds nor an RFC 3339 time", cells[0])
		}
		t = float64(stamp.UnixMilli()) / 1000
	}
	for i, cell := range cells[1:] {
		r := &recordings[i]
		switch value, ok, err := number(cell); {
		case err != nil:
			return err
		case ok && len(r.Times) > 0 && t <= r.Times[len(r.Times)-1]:
			return fmt.Errorf("the time %s is not after the one before it", cells[0])
		case ok:
			r.Times, r.Values = append(r.Times, t), append(r.Values, value)
		}
	}
	return nil
}

// fill takes a capacity, and the values on the grid.
func (r *Recording) fill(cells []string) error {
	for i, cell := range cells {
		switch kib, ok, err := number(cell); {
		case err != nil:
			return fmt.Errorf("%w, and the file has no header that begins with \"time\"", err)
		case ok && i == 0:
			r.Capacity = kib * 1024
		case ok:
			r.Times, r.Values = append(r.Times, float64(i-1)*gridStep), append(r.Values, kib*1024)
		}
	}
	return nil
}

// finish finds each recording's step, and counts its times from its first sample.
func finish(recordings []Recording) error {
	if recordings == nil {
		return errors.New("no recordings")
	}
	for i := range recordings {
		r := &recordings[i]
		if len(r.Times) < 2 {
			return fmt.Errorf("%q has fewer than two samples", r.Name)
		}
		steps := make([]float64, len(r.Times)-1)
		for j := range steps {
			steps[j] = r.Times[j+1] - r.Times[j]
		}
		r.Step = quantile(steps, 0.5)
		for j, first := 0, r.Times[0]; j < len(r.Times); j++ {
			r.Times[j] -= first
		}
	}
	return nil
}

// number parses a cell. An empty one has no number, and is no error.
func number(cell string) (value float64, ok bool, err error) {
	if cell = strings.TrimSpace(cell); cell == "" {
		return 0, false, nil
	}
	if value, err = strconv.ParseFloat(cell, 64); err != nil || math.IsNaN(value-value) {
		return 0, false, fmt.Errorf("%q is not a number", cell)
	}
	return value, true, nil
}
