package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
)

const (
	recordFormat  = "leakguard-record"
	recordVersion = 1

	// maxRecordBytes is over ten times a usual record, and small enough to
	// read a dozen at the start of a process that is short of memory.
	maxRecordBytes = 1 << 20
	// maxRecordedStatusValues allows for a thousand gauges. The next life decodes them all.
	maxRecordedStatusValues = 20_000
)

// A header begins each stored format. Keys may be added within a version; the
// version rises only when an older reader would misunderstand.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// checkHeader is done before the rest is parsed, whose shape may differ in another version.
func checkHeader(data []byte, format string, version int) error {
	var h header
	switch err := json.Unmarshal(data, &h); {
	case err != nil:
		return fmt.Errorf("truncated or corrupt: %w", err)
	case h.Format != format || h.Version < 1:
		return fmt.Errorf("not in the %s format", format)
	case h.Version > version:
		return fmt.Errorf("written by a newer leakguard: its format version is %d, and this one reads up to %d", h.Version, version)
	}
	return nil
}

// A storedRecord has its history in rows, which take half the space and time of objects.
type storedRecord struct {
	Record
	Rows []storedSeries `json:"history,omitempty"`
}

type storedSeries struct {
	Resource model.Resource `json:"resource"`
	Points   []row          `json:"points"`
}

// A row is Unix milliseconds, low, mean and high.
type row [4]float64

func encodeRecord(r Record) ([]byte, error) {
	r.HeapSites = slices.DeleteFunc(slices.Clone(r.HeapSites), func(s Site) bool { return !model.Finite(s.Bytes) })
	stored := storedRecord{Record: r}
	for _, s := range r.History {
		rows := make([]row, 0, len(s.Points))
		for _, p := range s.Points {
			if p.Finite() {
				rows = append(rows, row{float64(p.Time.UnixMilli()), p.Low, p.Mean, p.High})
			}
		}
		stored.Rows = append(stored.Rows, storedSeries{s.Resource, rows})
	}
	for {
		body, err := json.Marshal(&stored)
		if err != nil {
			return nil, fmt.Errorf("encoding the flight record: %w", err)
		}
		data := sealRecord(body)
		if len(data) <= maxRecordBytes {
			return data, nil
		}
		if !stored.shrink() {
			return nil, fmt.Errorf("the flight record is %w: %d bytes, of %d allowed", errTooLarge, len(data), maxRecordBytes)
		}
	}
}

// sealRecord puts a compact body in its envelope.
func sealRecord(body []byte) []byte {
	head := fmt.Appendf(nil, `{"format":%q,"version":%d,"crc32":%d,"record":`, recordFormat, recordVersion, crc32.ChecksumIEEE(body))
	return slices.Concat(head, body, []byte("}\n"))
}

// shrink gives up the least valuable thing left, and reports whether there was one.
// How the life ended, and its restarts, matter more than any detail.
func (r *storedRecord) shrink() bool {
	thinned := false
	for i, s := range r.Rows {
		if len(s.Points) > 1 {
			r.Rows[i].Points, thinned = halve(s.Points), true
		}
	}
	switch {
	case thinned:
	case r.Rows != nil:
		r.Rows = nil
	case r.Summary != "":
		r.Summary = ""
	case r.Status != nil:
		r.Status = nil
	default:
		return false
	}
	return true
}

// halve merges neighbouring rows in place, keeping their extremes.
func halve(rows []row) []row {
	out := rows[:0]
	for pair := range slices.Chunk(rows, 2) {
		a, b := pair[0], pair[len(pair)-1]
		out = append(out, row{a[0]/2 + b[0]/2, min(a[1], b[1]), a[2]/2 + b[2]/2, max(a[3], b[3])})
	}
	return out
}

func decodeRecord(data []byte) (Record, error) {
	if err := checkHeader(data, recordFormat, recordVersion); err != nil {
		return Record{}, err
	}
	var envelope struct {
		Record json.RawMessage `json:"record"`
		CRC32  uint32          `json:"crc32"`
	}
	if err := json.Unmarshal(data, &envelope); err != nil {
		return Record{}, fmt.Errorf("corrupt: %w", err)
	}
	// The sum is that of the compact form, so a record that was pretty-printed still reads.
	var compact bytes.Buffer
	if json.Compact(&compact, envelope.Record) != nil || crc32.ChecksumIEEE(compact.Bytes()) != envelope.CRC32 {
		return Record{}, errors.New("corrupt: its checksum does not match")
	}
	// A record of the largest size, as a guard writes it, has fewer values than this.
	if err := checkValues(compact.Bytes(), maxRecordBytes/4); err != nil {
		return Record{}, err
	}
	var stored storedRecord
	if err := json.Unmarshal(compact.Bytes(), &stored); err != nil {
		return Record{}, fmt.Errorf("corrupt: %w", err)
	}
	if err := checkValues(stored.Status, maxRecordedStatusValues); err != nil {
		return Record{}, err
	}
	for _, s := range stored.Rows {
		points := make([]model.Point, len(s.Points))
		for i, p := range s.Points {
			points[i] = model.Point{Time: time.UnixMilli(int64(p[0])).UTC(), Low: p[1], Mean: p[2], High: p[3]}
		}
		stored.History = append(stored.History, Series{s.Resource, points})
	}
	return stored.Record, nil
}
