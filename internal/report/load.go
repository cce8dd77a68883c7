package report

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/leakguard"
)

// maxUnpackedBytes bounds the text taken from an archive, which a stranger may have attached to a bug report.
const maxUnpackedBytes = 4 * evidence.MaxTextBytes

// Load reads evidence, and returns its page and its summary in Markdown. The
// name is that of a bundle or a file in one, of a directory of bundles (the
// latest is read), of a zip or tar file of either, or of a flight record.
func Load(name string) (page Page, summary string, err error) {
	contents, found, err := read(name)
	if err != nil {
		return Page{}, "", err
	}
	page = Page{Title: found, History: map[string][]leakguard.Point{}, Bundle: &contents}
	if len(contents.Status) > 0 {
		if err := json.Unmarshal(contents.Status, &page.Status); err != nil {
			return Page{}, "", fmt.Errorf("%s: reading the findings: %w", name, err)
		}
	}
	for _, s := range contents.History {
		for _, p := range s.Points {
			page.History[s.Resource] = append(page.History[s.Resource], leakguard.Point(p))
		}
	}
	return page, contents.Summary, nil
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
	archive := tar.NewReader(r)
	for {
		entry, err := archive.Next()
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
