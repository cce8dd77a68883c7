package report

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// writeEvidence leaves two bundles and a record in dir, and returns the later bundle.
func writeEvidence(t *testing.T, dir string) string {
	status, err := json.Marshal(samplePage().Status)
	check(t, err)
	history := []evidence.Series{{Resource: model.FDs, Points: ramp(10, 100, 500, 1)}}
	store, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
	check(t, err)
	defer store.Close()
	_, err = store.WriteBundle(t.Context(), evidence.Bundle{Reason: "manual", Time: noon.Add(-time.Hour), Summary: "older"})
	check(t, err)
	written, err := store.WriteBundle(t.Context(), evidence.Bundle{
		Reason: "leak", Time: noon, Summary: "latest", Status: status, History: history,
		Descriptors: func() ([]evidence.Count, error) {
			return []evidence.Count{{Group: "TCP sockets to 127.0.0.1:8443", N: 371}}, nil
		},
		Limits: map[string]float64{"GOGC": 100},
	})
	check(t, err)
	check(t, store.SaveRecord(evidence.Record{Summary: "latest", Status: status, History: history}))
	return written.Dir
}

func fileOf(t *testing.T, write func(io.Writer) error) string {
	var buf bytes.Buffer
	check(t, write(&buf))
	name := filepath.Join(t.TempDir(), "attachment")
	check(t, os.WriteFile(name, buf.Bytes(), 0o600))
	return name
}

func tarOf(dir string) func(io.Writer) error {
	return func(w io.Writer) error {
		archive := tar.NewWriter(w)
		defer archive.Close()
		return archive.AddFS(os.DirFS(dir))
	}
}

func gzipOf(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		return write(zipped)
	}
}

func TestLoadTakesEvidenceAsPeopleSendIt(t *testing.T) {
	dir := t.TempDir()
	bundle := writeEvidence(t, dir)
	records, err := filepath.Glob(filepath.Join(dir, "life-*.record.json"))
	check(t, err)
	for form, name := range map[string]string{
		"the bundle":           bundle,
		"a file in it":         filepath.Join(bundle, "findings.json"),
		"a profile in it":      filepath.Join(bundle, "heap.pprof"),
		"the whole directory":  dir,
		"the download":         fileOf(t, func(w io.Writer) error { return evidence.Archive(w, bundle) }),
		"a tar of its files":   fileOf(t, tarOf(bundle)),
		"a tar.gz of them all": fileOf(t, gzipOf(tarOf(dir))),
		"the flight record":    records[0],
	} {
		t.Run(form, func(t *testing.T) {
			page, summary, err := Load(name)
			check(t, err)
			if !strings.HasPrefix(summary, "latest") || len(page.History["fds"]) != 10 {
				t.Errorf("summary = %q, history = %v", summary, page.History)
			}
			inOrder(t, render(t, page), "are leaking", `class="forecast"`, "probe.Check")
		})
	}
}

func TestLoadNamesTheTrouble(t *testing.T) {
	text := func(s string) func(io.Writer) error {
		return func(w io.Writer) error { _, err := io.WriteString(w, s); return err }
	}
	zipOf := func(name, content string) string {
		return fileOf(t, func(w io.Writer) error {
			archive := zip.NewWriter(w)
			defer archive.Close()
			entry, err := archive.Create(name)
			check(t, err)
			return text(content)(entry)
		})
	}
	for want, name := range map[string]string{
		"no bundle is in it":         t.TempDir(),
		"missing":                    filepath.Join(t.TempDir(), "missing"),
		"not a bundle's directory":   fileOf(t, text("time,value\n")),
		"not a valid zip":            fileOf(t, text("PK\x03\x04 cut short")),
		"as a tar file":              fileOf(t, gzipOf(text("not a tar"))),
		"it has no manifest.json":    zipOf("../notes.md", "hello"),
		"newer leakguard":            zipOf("b/manifest.json", `{"format":"leakguard-bundle","version":9}`),
		"summary.md":                 zipOf("b/manifest.json", `{"format":"leakguard-bundle","version":1,"files":{"summary.md":1}}`),
		"more than any bundle holds": zipOf("b/history.json", strings.Repeat(" ", evidence.MaxTextBytes+1)),
	} {
		if _, _, err := Load(name); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want %q and the file's name", err, want)
		}
	}
}

func TestEvidenceBeyondAnyRealSizeIsRefused(t *testing.T) {
	list := func(item string, n int) string { return "[" + item + strings.Repeat(","+item, n-1) + "]" }
	const fds, point = `{"resource":"fds"}`, `{"low":1}`
	for want, files := range map[string][2]string{
		"findings.json: too large": {`{"findings":` + list("{}", 5_000_000) + "}", "[]"},
		"history.json: too large":  {"{}", `[{"points":` + list("null", 2_000_000) + "}]"},
		"3000 findings":            {`{"lives":[{"findings":` + list("{}", 3000) + "}]}", "[]"},
		"20000 suspects":           {`{"findings":[{"suspects":` + list("{}", 20_000) + "}]}", "[]"},
		"500 earlier lives":        {`{"lives":` + list("{}", 500) + "}", "[]"},
		"1000000 points":           {`{"findings":` + list(fds, 1000) + "}", `[{"resource":"fds","points":` + list(point, 1000) + "}]"},
	} {
		name := fileOf(t, func(w io.Writer) error {
			archive := zip.NewWriter(w)
			return errors.Join(archive.AddFS(fstest.MapFS{
				"manifest.json": {Data: []byte(`{"format":"leakguard-bundle","version":1,"files":{"findings.json":1,"history.json":1}}`)},
				"findings.json": {Data: []byte(files[0])},
				"history.json":  {Data: []byte(files[1])},
			}), archive.Close())
		})
		if _, _, err := Load(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADirectoryStandsForItsNewestEvidence(t *testing.T) {
	hours := func(n time.Duration) time.Time { return noon.Add(n * time.Hour) }
	for name, c := range map[string]struct {
		// The bundle is of noon.
		own, other evidence.Record
		want       string
	}{
		"an older record":        {evidence.Record{Updated: hours(-1)}, evidence.Record{Updated: hours(-2)}, "bundle"},
		"the record that it has": {evidence.Record{Updated: noon}, evidence.Record{Updated: hours(-2)}, "bundle"},
		"a newer record":         {evidence.Record{Updated: hours(1)}, evidence.Record{Updated: hours(-2)}, "own"},
		"the next life":          {evidence.Record{Updated: hours(1)}, evidence.Record{Started: hours(2), Updated: hours(3)}, "other"},
		"a neighbour":            {evidence.Record{Updated: hours(-1)}, evidence.Record{Started: hours(-2), Updated: hours(3)}, "bundle"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c.own.Summary, c.other.Summary = "own", "other"
			for _, r := range []evidence.Record{c.own, c.other} {
				store, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
				check(t, err)
				if check(t, store.SaveRecord(r)); r.Summary == "own" {
					_, err = store.WriteBundle(t.Context(), evidence.Bundle{Reason: "leak", Time: noon, Summary: "bundle"})
				}
				check(t, errors.Join(err, store.Close()))
			}
			check(t, os.WriteFile(filepath.Join(dir, "life-0123456789ab.record.json"), []byte("{"), 0o600))
			for _, form := range []string{dir, fileOf(t, tarOf(dir))} {
				_, summary, err := Load(form)
				check(t, err)
				if pointer := strings.Contains(summary, "the profiles are in bundle-"); !strings.HasPrefix(summary, c.want) || pointer != (c.want != "bundle") {
					t.Errorf("want the summary of %q, got %s", c.want, summary)
				}
				inOrder(t, summary, "life-0123456789ab.record.json may be later, and was not read")
			}
		})
	}
}
