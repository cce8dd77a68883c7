package evidence

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestBundleHoldsEverything(t *testing.T) {
	const secret = "hunter2-in-the-environment"
	t.Setenv("SECRET", secret)
	dir := filepath.Join(t.TempDir(), "not", "yet")
	s := open(t, dir, Config{})
	check(t, errors.Join(s.SaveProfile(EarlyHeap), s.SaveProfile(EarlyGoroutines)))
	check(t, s.SaveProfile(PeakHeap))
	b := fullBundle()
	w := write(t, s, b)

	c := checkWhole(t, w.Dir)
	want := slices.DeleteFunc(bundleFiles(), func(f string) bool { return f == manifestFile || f == recordFile })
	if got := slices.Sorted(maps.Keys(c.Manifest.Files)); !slices.Equal(got, slices.Sorted(slices.Values(want))) || w.Skipped != nil {
		t.Errorf("files = %v, skipped = %v", got, w.Skipped)
	}
	if !reflect.DeepEqual(c.History, b.History) || c.Limits["GOGC"] != 100 || c.Descriptors[0].N != 371 || c.Build.GoVersion == "" {
		t.Errorf("contents = %+v", c)
	}
	if !strings.HasPrefix(c.Summary, b.Summary) || !strings.Contains(c.Summary, "-diff_base heap-early.pprof heap.pprof") {
		t.Errorf("summary = %s", c.Summary)
	}
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
		info, err := e.Info()
		check(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if !e.IsDir() && info.Size() > 0 && strings.Contains(contentOf(t, path), secret) {
			t.Errorf("%s holds the environment", path)
		}
		return nil
	}))
}

func TestWhatIsLeftOutIsSaid(t *testing.T) {
	tests := []struct {
		name        string
		config      Config
		tmpfs       bool
		change      func(*Bundle, context.CancelFunc)
		absent, why string
		present     []string
	}{
		{
			name: "memory is short", config: Config{Allowance: roomOf(50<<20, 0)},
			absent: goroutineFile, why: "not enough memory", present: []string{heapFile, historyFile},
		},
		{
			name: "no memory at all", config: Config{Allowance: roomOf(0, 0)},
			absent: heapFile, why: "the guard may take 0 B", present: []string{limitsFile, buildFile},
		},
		{
			name: "files on tmpfs are memory", tmpfs: true, config: Config{Allowance: roomOf(0, 0)},
			absent: buildFile, why: "tmpfs",
		},
		{
			name: "over the byte cap", config: Config{MaxBytes: 200 << 10},
			change: func(b *Bundle, _ context.CancelFunc) { b.History = history(7, 200) },
			absent: historyFile, why: "200 KiB", present: []string{heapFile},
		},
		{
			name: "too many descriptors", config: Config{Allowance: roomOf(50<<20, 15<<20)},
			change: func(b *Bundle, _ context.CancelFunc) { b.OpenDescriptors = 40_000 },
			absent: descriptorsFile, why: "not enough memory", present: []string{historyFile},
		},
		{
			name: "the census fails",
			change: func(b *Bundle, _ context.CancelFunc) {
				b.Descriptors = func() ([]Count, error) { return nil, errors.New("no /proc") }
			},
			absent: descriptorsFile, why: "no /proc", present: []string{goroutineFile},
		},
		{
			name: "time runs out",
			change: func(b *Bundle, cancel context.CancelFunc) {
				b.Descriptors = func() ([]Count, error) { cancel(); return nil, nil }
			},
			absent: goroutineFile, why: "time ran out", present: []string{heapFile},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := open(t, t.TempDir(), tt.config)
			s.tmpfs = tt.tmpfs
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			b := fullBundle()
			if tt.change != nil {
				tt.change(&b, cancel)
			}
			w, err := s.WriteBundle(ctx, b)
			check(t, err)
			c := checkWhole(t, w.Dir)
			i := slices.IndexFunc(w.Skipped, func(s string) bool { return strings.HasPrefix(s, tt.absent) && strings.Contains(s, tt.why) })
			if i < 0 || !slices.Equal(w.Skipped, c.Manifest.Skipped) || !strings.Contains(c.Summary, w.Skipped[i]) {
				t.Errorf("skipped = %q, summary = %s", w.Skipped, c.Summary)
			}
			if isRegular(filepath.Join(w.Dir, tt.absent)) {
				t.Errorf("%s was written", tt.absent)
			}
			for _, file := range append(tt.present, summaryFile, findingsFile) {
				if c.Manifest.Files[file] == 0 {
					t.Errorf("%s is missing", file)
				}
			}
		})
	}
}

func TestNumbersThatJSONCannotHoldAreLeftOut(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Config{})
	b := fullBundle()
	b.Limits["GOMEMLIMIT"] = math.Inf(1)
	b.History[0].Points[0].Mean = math.NaN()
	if c := checkWhole(t, write(t, s, b).Dir); len(c.Limits) != 1 || len(c.History[0].Points) != 1 {
		t.Errorf("limits = %v, history = %v", c.Limits, c.History)
	}
	leave(t, dir, Record{History: b.History, HeapSites: []Site{{Bytes: math.NaN()}}})
	if r := quietLives(t, dir)[0]; len(r.History[0].Points) != 1 || len(r.HeapSites) != 0 {
		t.Errorf("record = %+v", r)
	}
}

func TestRefusedBundlesLeaveNoTrace(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Config{})
	before, _ := usage(t, dir)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, try := range map[string]func() (Written, error){
		"a path as the reason": func() (Written, error) { return s.WriteBundle(t.Context(), smallBundle("../up", 0)) },
		"broken status": func() (Written, error) {
			return s.WriteBundle(t.Context(), Bundle{Reason: "leak", Status: []byte("{")})
		},
		"an ended context": func() (Written, error) { return s.WriteBundle(ended, smallBundle("leak", 0)) },
	} {
		w, err := try()
		if after, _ := usage(t, dir); err == nil || w.Dir != "" || after != before {
			t.Errorf("%s: %v, %v, and %d new entries", name, w, err, after-before)
		}
	}
}

func TestCapsKeepTheFirstAndTheLatest(t *testing.T) {
	for name, config := range map[string]Config{"count": {MaxBundles: 4}, "bytes": {MaxBundles: 100, MaxBytes: 100 << 10, Allowance: roomOf(0, 0)}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, config)
			var all []string
			for i := range 12 {
				b := smallBundle("manual", 0) // the clock stands still
				if b.Summary = strings.Repeat("x", 22<<10); i == 2 {
					b.Reason = "leak"
				}
				all = append(all, write(t, s, b).Dir)
			}
			if got, want := bundlesIn(t, dir), []string{all[0], all[2], all[10], all[11]}; !slices.Equal(got, want) {
				t.Errorf("kept %v, want %v", got, want)
			}
		})
	}
}

func TestOnlyOurOwnFilesAreDeleted(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	s := open(t, dir, Config{MaxBundles: 2})
	write(t, s, smallBundle("leak", 0))
	annotated := write(t, s, smallBundle("leak", 1)).Dir
	elsewhere := write(t, open(t, outside, Config{}), smallBundle("leak", 2)).Dir
	stranger := life{dir, "aaaaaaaaaaaa"}
	foreign := []string{
		filepath.Join(dir, "notes.txt"),
		filepath.Join(annotated, "uploaded"),
		filepath.Join(annotated+"-copy", manifestFile),
		filepath.Join(dir, bundleName{epoch.Add(1e9), "leak", stranger.id}.String(), summaryFile),
		stranger.path("notes"),
	}
	for _, path := range foreign {
		check(t, os.MkdirAll(filepath.Dir(path), dirMode))
		check(t, os.WriteFile(path, []byte("mine"), fileMode))
	}
	links := map[string]string{
		filepath.Join(dir, filepath.Base(elsewhere)): elsewhere,
		stranger.path(stagingDir):                    elsewhere,
		stranger.path(heapEarlyFile):                 filepath.Join(elsewhere, summaryFile),
	}
	for link, target := range links {
		if err := os.Symlink(target, link); err != nil && runtime.GOOS == "windows" {
			delete(links, link) // it takes a privilege there
		} else {
			check(t, err)
		}
	}

	for i := range 3 {
		write(t, s, smallBundle("leak", 10+i))
		quietLives(t, dir)
	}
	for _, path := range foreign {
		if contentOf(t, path) != "mine" {
			t.Errorf("%s was changed", path)
		}
	}
	for link := range links {
		_, err := os.Readlink(link)
		check(t, err)
	}
	checkWhole(t, elsewhere)
	if entries, _ := usage(t, annotated); entries != 2 {
		t.Errorf("the annotated bundle has %d entries, want itself and the foreign file", entries)
	}
}

func TestArchive(t *testing.T) {
	dir := write(t, open(t, t.TempDir(), Config{}), fullBundle()).Dir
	check(t, os.WriteFile(filepath.Join(dir, "private"), nil, fileMode))
	var buf bytes.Buffer
	check(t, Archive(&buf, dir))
	archive, err := zip.NewReader(bytes.NewReader(buf.Bytes()), int64(buf.Len()))
	check(t, err)
	got, err := DecodeBundle(func(file string) ([]byte, error) { return fs.ReadFile(archive, filepath.Base(dir)+"/"+file) })
	check(t, err)
	got.Name = filepath.Base(dir)
	if want := checkWhole(t, dir); !reflect.DeepEqual(got, want) || len(archive.File) != len(want.Manifest.Files)+1 {
		t.Errorf("the archive has %d files and reads as %+v, want %+v", len(archive.File), got, want)
	}
	buf.Reset()
	if err := Archive(&buf, t.TempDir()); err == nil || buf.Len() > 0 {
		t.Errorf("archiving an empty directory wrote %d bytes, with error %v", buf.Len(), err)
	}
}

func TestReadBundleNamesTheTrouble(t *testing.T) {
	s := open(t, t.TempDir(), Config{})
	for _, tt := range []struct{ file, content, want string }{
		{manifestFile, `{"format":"leakguard-bundle","version":2,"files":[]}`, "newer leakguard"},
		{manifestFile, `{"name":"a web app"}`, "not in the leakguard-bundle format"},
		{findingsFile, `{"findings":[`, findingsFile},
	} {
		dir := write(t, s, smallBundle("leak", 0)).Dir
		check(t, os.WriteFile(filepath.Join(dir, tt.file), []byte(tt.content), fileMode))
		if _, err := ReadBundle(dir); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("with %s: %v, want %q", tt.content, err, tt.want)
		}
	}
	if _, err := ReadBundle(t.TempDir()); !errors.Is(err, ErrNotBundle) {
		t.Errorf("an empty directory: %v", err)
	}
}
