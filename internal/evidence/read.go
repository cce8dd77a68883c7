package evidence

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// MaxTextBytes is the most that is read of any file of a bundle but a profile.
const MaxTextBytes = 32 << 20

// Decoding takes memory for each value, however short its text. A usual status has
// under 5,000 values, and a usual history under 10,000.
const maxValues, maxHistoryValues = 100_000, 1_000_000

// ErrNotBundle means that there is no manifest.
var ErrNotBundle = errors.New("not a leakguard bundle: it has no " + manifestFile)

// Contents are the parts of a bundle that a report shows.
type Contents struct {
	// Name is that of the bundle or the record.
	Name     string
	Manifest Manifest
	Summary  string
	Status   json.RawMessage
	History  []Series
	// Descriptors are the largest groups first.
	Descriptors []Count
	Limits      map[string]float64
	Build       Build
	// Record is set in the bundle of a life that was cut short.
	Record *Record
	// Earlier are the older records in a flight record's directory, and Notes say what else is there. [Dir.Newest] sets them.
	Earlier []Record
	Notes   []string
}

// ReadBundle reads a bundle's directory.
func ReadBundle(dir string) (Contents, error) {
	var files reserve
	c, err := DecodeBundle(func(file string) ([]byte, error) { return files.read(filepath.Join(dir, file), MaxTextBytes) })
	if err != nil {
		return Contents{}, fmt.Errorf("%s: %w", dir, err)
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs // so that "." has a name
	}
	c.Name = filepath.Base(dir)
	return c, nil
}

// DecodeBundle reads a bundle through a function that returns the file of a
// given name, or an error that wraps [fs.ErrNotExist].
func DecodeBundle(read func(file string) ([]byte, error)) (Contents, error) {
	var c Contents
	data, err := read(manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return c, ErrNotBundle
	}
	if err == nil {
		c.Manifest, err = decodeManifest(data)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", manifestFile, err)
	}
	for _, part := range []struct {
		file   string
		decode func([]byte) error
	}{
		{summaryFile, func(b []byte) error { c.Summary = string(b); return nil }},
		{findingsFile, into(&c.Status, maxValues)},
		{historyFile, into(&c.History, maxHistoryValues)},
		{descriptorsFile, into(&c.Descriptors, maxValues)},
		{limitsFile, into(&c.Limits, maxValues)},
		{buildFile, into(&c.Build, maxValues)},
		{recordFile, func(b []byte) error { r, err := decodeRecord(b); c.Record = &r; return err }},
	} {
		if _, listed := c.Manifest.Files[part.file]; !listed {
			continue
		}
		if data, err = read(part.file); err == nil {
			err = part.decode(data)
		}
		if err != nil {
			return Contents{}, fmt.Errorf("%s: %w", part.file, err)
		}
	}
	return c, nil
}

func into[T any](v *T, limit int) func([]byte) error {
	return func(data []byte) error {
		if err := checkValues(data, limit); err != nil {
			return err
		}
		return json.Unmarshal(data, v)
	}
}

// checkValues counts the values of a JSON text by its commas, which overstates them a little.
func checkValues(data []byte, limit int) error {
	if n := bytes.Count(data, []byte(",")); n > limit {
		return fmt.Errorf("%w: it lists about %d values, and at most %d are read", errTooLarge, n, limit)
	}
	return nil
}

func decodeManifest(data []byte) (Manifest, error) {
	var m Manifest
	if err := checkHeader(data, bundleFormat, bundleVersion); err != nil {
		return m, err
	}
	return m, into(&m, maxValues)(data)
}

// ReadRecord presents a flight record as a bundle, for a life that no other has followed.
func ReadRecord(path string) (Contents, error) {
	var files reserve
	var r Record
	data, err := files.read(path, maxRecordBytes)
	if err == nil {
		r, err = decodeRecord(data)
	}
	if err != nil {
		return Contents{}, fmt.Errorf("%s: %w", path, err)
	}
	return r.contents(filepath.Base(path)), nil
}

func (r *Record) contents(name string) Contents {
	return Contents{Name: name, Summary: r.Summary, Status: r.Status, History: r.History, Record: r}
}

// ReadHistory reads a bundle's history alone, within a size that a running guard can afford.
func ReadHistory(dir string) (history []Series, err error) {
	var files reserve
	data, err := files.read(filepath.Join(dir, historyFile), maxRecordBytes)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &history)
	return history, err
}

// OfSameLife returns the directory for a bundle's name, if the life that wrote the bundle in dir wrote that one too.
func OfSameLife(dir, name string) (string, bool) {
	known, _ := parseBundleName(filepath.Base(dir))
	if wanted, ok := parseBundleName(name); !ok || wanted.life != known.life {
		return "", false
	}
	return filepath.Join(filepath.Dir(dir), name), true
}

// IsDeleted reports whether a bundle is known to be gone.
func IsDeleted(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, manifestFile))
	return errors.Is(err, fs.ErrNotExist)
}

// Latest returns the newest bundle in an evidence directory, or "" if it has none.
func Latest(dir string) (string, error) {
	var files reserve
	found, err := files.list(dir)
	for _, n := range slices.Backward(found.bundles) {
		if bundle := filepath.Join(dir, n.String()); isRegular(filepath.Join(bundle, manifestFile)) {
			return bundle, nil
		}
	}
	return "", err
}

// Archive writes a bundle as a zip file that unpacks to one directory. It takes
// only the bundle's own files, and writes nothing if dir is not a bundle.
func Archive(w io.Writer, dir string) error {
	var files reserve
	data, err := files.read(filepath.Join(dir, manifestFile), maxManifestBytes)
	if err != nil {
		return err
	}
	m, err := decodeManifest(data)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	archive := zip.NewWriter(w)
	for _, file := range bundleFiles() {
		if _, listed := m.Files[file]; !listed && file != manifestFile {
			continue
		}
		path := filepath.Join(dir, file)
		if !isRegular(path) {
			return fmt.Errorf("%s is missing, or not a regular file", path)
		}
		// Not compressed: the profiles already are, and a compressor takes a megabyte of the host's memory.
		entry := &zip.FileHeader{Name: filepath.Base(dir) + "/" + file, Method: zip.Store, Modified: m.Time}
		entry.SetMode(fileMode)
		err := files.with(path, os.O_RDONLY, func(f *os.File) error {
			out, err := archive.CreateHeader(entry)
			if err == nil {
				_, err = io.Copy(out, f)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
