package evidence

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/human"
)

// A Dir is a guard's directory, on disk or in an archive.
type Dir struct {
	// Bundle is its latest, and is zero if it has none. Its Name must be set.
	Bundle Contents
	// Files are the names of its entries, of which only flight records are read.
	Files []string
	Read  func(file string) ([]byte, error)
}

// ReadDir reads the latest bundle of a guard's directory, and lists its flight records.
func ReadDir(dir string) (Dir, error) {
	var files reserve
	d := Dir{Read: func(file string) ([]byte, error) { return files.read(filepath.Join(dir, file), maxRecordBytes) }}
	found, err := files.list(dir)
	if err != nil {
		return d, err
	}
	for _, id := range found.lives {
		if record := (life{dir, id}).path(recordFile); isRegular(record) {
			d.Files = append(d.Files, filepath.Base(record))
		}
	}
	latest, err := Latest(dir)
	if latest != "" {
		d.Bundle, err = ReadBundle(latest)
	}
	return d, err
}

// Newest returns the latest bundle or, if one has been written since, the latest flight record
// of that bundle's life or of one that followed it. With neither, the result has no Name.
func (d Dir) Newest() Contents {
	records, notes := d.records()
	b := d.Bundle
	name, _ := parseBundleName(b.Name)
	var program string
	if i := slices.IndexFunc(records, func(r lifeRecord) bool { return r.id == name.life }); i >= 0 {
		program = records[i].Program
	}
	// The directory may be shared, and a neighbour's record says nothing of this process.
	i := slices.IndexFunc(records, func(r lifeRecord) bool {
		follows := !r.Started.Before(b.Manifest.Time) && (program == "" || r.Program == program)
		return r.Updated.After(b.Manifest.Time) && (r.id == name.life || follows)
	})
	if i < 0 {
		return b.withNotes(notes)
	}

	r := records[i]
	c := r.contents(r.file)
	if r.id == name.life {
		c.Descriptors, c.Limits, c.Build, c.Manifest.Skipped = b.Descriptors, b.Limits, b.Build, b.Manifest.Skipped
	}
	for _, earlier := range records[i+1:] {
		c.Earlier = append(c.Earlier, earlier.Record)
	}
	if b.Name != "" {
		age := human.Duration(r.Updated.Sub(b.Manifest.Time).Round(time.Millisecond))
		notes = append(notes, fmt.Sprintf("this is the flight record; the profiles are in %s, which is %s older, and can be named instead", b.Name, age))
	}
	return c.withNotes(notes)
}

// A lifeRecord is a flight record, with the names of its life and its file.
type lifeRecord struct {
	Record
	id, file string
}

// records returns the flight records, the latest first, and a note for each that may be later and was not read.
func (d Dir) records() (records []lifeRecord, notes []string) {
	total := 0
	for _, file := range d.Files {
		id, ok := lifeID(path.Base(file))
		if !ok || !strings.HasSuffix(file, "."+recordFile) {
			continue
		}
		data, err := d.Read(file)
		if total += max(len(data), leastRecordBytes); total > maxSweepBytes {
			notes = append(notes, fmt.Sprintf("only %s of flight records were read, so there may be a later one", human.Bytes(maxSweepBytes)))
			break
		}
		r := lifeRecord{id: id, file: path.Base(file)}
		if err == nil {
			r.Record, err = decodeRecord(data)
		}
		if err != nil {
			notes = append(notes, fmt.Sprintf("%s may be later, and was not read: %v", r.file, err))
			continue
		}
		records = append(records, r)
	}
	slices.SortStableFunc(records, func(a, b lifeRecord) int { return b.Updated.Compare(a.Updated) })
	return records, notes
}

func (c Contents) withNotes(notes []string) Contents {
	c.Notes, c.Summary = notes, c.Summary+section("About this evidence", "", notes)
	return c
}
