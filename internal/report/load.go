package report

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/describe"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/legacy"
	"github.com/leakguard/go-leakguard/internal/model"
)

// A stranger may have attached the evidence to a bug report, so all that is read of it is bounded.
const (
	// maxUnpackedBytes is the text that is taken from an archive, and maxArchiveBytes
	// all that is unpacked to find it.
	maxUnpackedBytes, maxArchiveBytes = 4 * evidence.MaxTextBytes, 1 << 30
	// A guard has seven findings and one for each gauge, each with up to five suspects and
	// about 200 points, and ten earlier lives.
	maxFindings, maxSuspects, maxDrawnPoints, maxLives = 2_000, 10_000, 400_000, 100
)

// Load reads evidence, and returns its page and its summary in Markdown. The
// name is that of a bundle or a file in one, of a guard's directory (its newest
// bundle or flight record is read), of a zip or tar file of either, or of a flight record.
func Load(name string) (page Page, summary string, err error) {
	contents, err := read(name)
	if err != nil {
		return Page{}, "", err
	}
	page = Page{Title: contents.Name, History: byResource(contents.History), Bundle: &contents}
	if len(contents.Status) > 0 {
		if page.Status, err = legacy.DecodeStatus(contents.Status); err != nil {
			return Page{}, "", fmt.Errorf("%s: reading the findings: %w", name, err)
		}
	}
	page.Status.Notes = append(page.Status.Notes, contents.Notes...)
	if lives := page.Status.Lives; len(lives) > 0 {
		// A stored status leaves out the findings of earlier lives.
		if last := &lives[len(lives)-1]; page.recordOf(*last) != nil {
			last.Findings = page.recordOf(*last).Life(false).Findings
		}
	}
	if err := page.checkSize(); err != nil {
		return Page{}, "", fmt.Errorf("%s: %w", name, err)
	}
	return page, contents.Summary, nil
}

// recordOf returns an earlier life's flight record, or nil if that was not with the evidence.
func (p *Page) recordOf(life model.Life) *evidence.Record {
	if p.Bundle == nil {
		return nil
	}
	i := slices.IndexFunc(p.Bundle.Earlier, func(r evidence.Record) bool { return r.Started.Equal(life.Started) && r.Updated.Equal(life.LastSeen) })
	if i < 0 {
		return nil
	}
	return &p.Bundle.Earlier[i]
}

func byResource(history []evidence.Series) map[string][]model.Point {
	points := map[string][]model.Point{}
	for _, s := range history {
		points[string(s.Resource)] = s.Points
	}
	return points
}

// checkSize refuses a page that would take too long, or too much memory, to draw.
func (p *Page) checkSize() error {
	findings, suspects, points := slices.Clone(p.Status.Findings), 0, 0
	for _, life := range p.Status.Lives {
		findings, suspects = append(findings, life.Findings...), suspects+len(life.Suspects)
	}
	for _, f := range findings {
		suspects += len(f.Suspects)
		points += len(p.History[describe.Key(f)])
	}
	for _, c := range []struct {
		what     string
		n, limit int
	}{
		{"findings", len(findings), maxFindings}, {"suspects", suspects, maxSuspects},
		{"points to draw", points, maxDrawnPoints}, {"earlier lives", len(p.Status.Lives), maxLives},
	} {
		if c.n > c.limit {
			return fmt.Errorf("too large: it has %d %s, and at most %d are shown", c.n, c.what, c.limit)
		}
	}
	return nil
}

func read(name string) (c evidence.Contents, err error) {
	info, err := os.Stat(name)
	if err != nil {
		return c, err
	}
	if info.IsDir() {
		return readDir(name)
	}
	f, err := os.Open(name)
	if err != nil {
		return c, err
	}
	defer f.Close()

	in := bufio.NewReader(f)
	const tarMagicAt, tarMagic = 257, "ustar"
	head, _ := in.Peek(tarMagicAt + len(tarMagic)) // a shorter file is no archive, and the error below says so
	files := unpacked{content: map[string][]byte{}}
	switch {
	case bytes.HasPrefix(head, []byte("PK")):
		err = files.fromZip(f, info.Size())
	case bytes.HasPrefix(head, []byte("\x1f\x8b")) && !strings.HasSuffix(name, ".pprof"):
		var unzipped io.Reader
		if unzipped, err = gzip.NewReader(in); err == nil {
			err = files.fromTar(unzipped)
		}
	case len(head) > tarMagicAt && string(head[tarMagicAt:]) == tarMagic:
		err = files.fromTar(in)
	default:
		return readLooseFile(name, head)
	}
	if err == nil {
		c, err = files.newest()
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", name, err)
	}
	if c.Name == "." {
		c.Name = filepath.Base(name)
	}
	return c, nil
}

func readDir(dir string) (evidence.Contents, error) {
	c, notBundle := evidence.ReadBundle(dir)
	if !errors.Is(notBundle, evidence.ErrNotBundle) {
		return c, notBundle
	}
	d, err := evidence.ReadDir(dir)
	if err != nil {
		return c, err
	}
	return newest(d, notBundle)
}

// newest adds to notBundle, the error from reading a directory as one bundle, if it has no evidence at all.
func newest(d evidence.Dir, notBundle error) (evidence.Contents, error) {
	c := d.Newest()
	if c.Name == "" {
		return c, fmt.Errorf("%w, and %s", notBundle, strings.Join(append([]string{"no bundle is in it, nor a flight record that can be read"}, c.Notes...), "; "))
	}
	return c, nil
}

func readLooseFile(name string, head []byte) (evidence.Contents, error) {
	if c, err := evidence.ReadBundle(filepath.Dir(name)); err == nil {
		if _, listed := c.Manifest.Files[filepath.Base(name)]; listed || filepath.Base(name) == "manifest.json" {
			return readDir(filepath.Dir(name))
		}
	}
	if !bytes.Contains(head, []byte("leakguard-record")) && !strings.HasSuffix(name, "record.json") {
		return evidence.Contents{}, fmt.Errorf("%s is not a bundle's directory, a zip or tar file of one, or a flight record", name)
	}
	return evidence.ReadRecord(name)
}

// unpacked holds an archive's text files in memory. Nothing is written to disk, so its paths can do no harm.
type unpacked struct {
	content map[string][]byte
	size    int
}

func (u *unpacked) add(name string, open func() (io.ReadCloser, error)) error {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/")) // as some Windows tools write them
	if ext := path.Ext(name); ext != ".json" && ext != ".md" {
		return nil
	}
	r, err := open()
	if err != nil {
		return err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, evidence.MaxTextBytes+1))
	if u.size += len(name) + len(data); len(data) > evidence.MaxTextBytes || u.size > maxUnpackedBytes {
		return fmt.Errorf("it unpacks to more than any bundle holds, at %s", name)
	}
	u.content[name] = data
	return err
}

func (u *unpacked) fromZip(r io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return err
	}
	for _, f := range archive.File {
		if err := u.add(f.Name, f.Open); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacked) fromTar(r io.Reader) error {
	bounded := &io.LimitedReader{R: r, N: maxArchiveBytes}
	archive := tar.NewReader(bounded)
	for {
		entry, err := archive.Next()
		if bounded.N == 0 || (err == nil && entry.Size > bounded.N) {
			return fmt.Errorf("it unpacks to more than %s, which is the most that is read", human.Bytes(maxArchiveBytes))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = u.add(entry.Name, func() (io.ReadCloser, error) { return io.NopCloser(archive), nil })
		}
		if err != nil {
			return fmt.Errorf("reading it as a tar file: %w", err)
		}
	}
}

// newest relies on bundles' names sorting by time.
func (u *unpacked) newest() (evidence.Contents, error) {
	read := func(name string) ([]byte, error) {
		if data, ok := u.content[name]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}
	d, latest := evidence.Dir{Files: slices.Sorted(maps.Keys(u.content)), Read: read}, ""
	for _, name := range d.Files {
		if dir := path.Dir(name); path.Base(name) == "manifest.json" && (latest == "" || path.Base(dir) > path.Base(latest)) {
			latest = dir
		}
	}
	if latest != "" {
		var err error
		if d.Bundle, err = evidence.DecodeBundle(func(file string) ([]byte, error) { return read(path.Join(latest, file)) }); err != nil {
			return d.Bundle, err
		}
		d.Bundle.Name = path.Base(latest)
	}
	return newest(d, evidence.ErrNotBundle)
}
