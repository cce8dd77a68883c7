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
// name is that of a bundle or a file in one, of a directory of bundles (the
// latest is read), of a zip or tar file of either, or of a flight record.
func Load(name string) (page Page, summary string, err error) {
	contents, found, err := read(name)
	if err != nil {
		return Page{}, "", err
	}
	page = Page{Title: found, History: byResource(contents.History), Bundle: &contents}
	if len(contents.Status) > 0 {
		if page.Status, err = legacy.DecodeStatus(contents.Status); err != nil {
			return Page{}, "", fmt.Errorf("%s: reading the findings: %w", name, err)
		}
	}
	if err := page.checkSize(); err != nil {
		return Page{}, "", fmt.Errorf("%s: %w", name, err)
	}
	return page, contents.Summary, nil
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

// read also returns the name of the bundle or record that it found.
func read(name string) (c evidence.Contents, found string, err error) {
	info, err := os.Stat(name)
	if err != nil {
		return c, "", err
	}
	if info.IsDir() {
		return readDir(name)
	}
	f, err := os.Open(name)
	if err != nil {
		return c, "", err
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
		c, found, err = files.latestBundle()
	}
	if err != nil {
		return c, "", fmt.Errorf("%s: %w", name, err)
	}
	if found == "." {
		found = filepath.Base(name)
	}
	return c, found, nil
}

func readDir(dir string) (evidence.Contents, string, error) {
	c, err := evidence.ReadBundle(dir)
	if errors.Is(err, evidence.ErrNotBundle) {
		latest, listErr := evidence.Latest(dir)
		if listErr != nil {
			return c, "", listErr
		}
		if latest == "" {
			return c, "", fmt.Errorf("%w, and no bundle is in it; a life-*.record.json file can be named instead", err)
		}
		dir = latest
		c, err = evidence.ReadBundle(dir)
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs // so that "." has a name
	}
	return c, filepath.Base(dir), err
}

func readLooseFile(name string, head []byte) (evidence.Contents, string, error) {
	if c, err := evidence.ReadBundle(filepath.Dir(name)); err == nil {
		if _, listed := c.Manifest.Files[filepath.Base(name)]; listed || filepath.Base(name) == "manifest.json" {
			return readDir(filepath.Dir(name))
		}
	}
	if !bytes.Contains(head, []byte("leakguard-record")) && !strings.HasSuffix(name, "record.json") {
		return evidence.Contents{}, "", fmt.Errorf("%s is not a bundle's directory, a zip or tar file of one, or a flight record", name)
	}
	c, err := evidence.ReadRecord(name)
	return c, filepath.Base(name), err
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

// latestBundle relies on bundles' names sorting by time.
func (u *unpacked) latestBundle() (evidence.Contents, string, error) {
	latest := ""
	for name := range u.content {
		if dir := path.Dir(name); path.Base(name) == "manifest.json" && (latest == "" || path.Base(dir) > path.Base(latest)) {
			latest = dir
		}
	}
	c, err := evidence.DecodeBundle(func(file string) ([]byte, error) {
		if data, ok := u.content[path.Join(latest, file)]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	})
	return c, path.Base(latest), err
}
