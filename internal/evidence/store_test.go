package evidence

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

func TestOpenNamesTheTrouble(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	check(t, os.WriteFile(file, nil, fileMode))
	for _, tt := range []struct {
		dir    string
		config Config
		want   string
	}{
		{"", Config{}, "no name"},
		{dir, Config{MaxBundles: 1}, "at least 2"},
		{dir, Config{MaxBytes: -1}, "MaxBytes"},
		{file, Config{}, file},
	} {
		tt.config.Target = self.WithoutKernel(nil)
		if _, err := Open(tt.dir, tt.config); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("Open(%q, %v) = %v, want %q", tt.dir, tt.config, err, tt.want)
		}
	}
}

func TestClosedStore(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Config{})
	check(t, s.SaveProfile(PeakHeap))
	check(t, s.SaveRecord(Record{Ending: model.EndingStopped}))
	check(t, s.Close())
	if err := s.SaveRecord(Record{}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("SaveRecord after Close: %v", err)
	}
	if entries, _ := usage(t, dir); entries != 2 {
		t.Errorf("a clean stop left %d files, want only its record", entries-1)
	}
}

func TestVanishedDirIsReportedOnceAndStartedAfresh(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "evidence")
	s := open(t, dir, Config{})
	check(t, s.SaveRecord(Record{}))

	check(t, os.RemoveAll(dir))
	check(t, os.WriteFile(dir, nil, fileMode)) // in its way, for now
	first, second := s.SaveRecord(Record{}), s.SaveProfile(PeakHeap)
	if first == nil || second == nil || first.Error() != second.Error() {
		t.Fatalf("errors are %v and %v, want one lasting message", first, second)
	}

	check(t, os.Remove(dir))
	checkWhole(t, write(t, s, smallBundle("leak", 0)).Dir)
	if err := s.SaveRecord(Record{}); !errors.Is(err, ErrVanished) {
		t.Errorf("the first record afterwards: %v", err)
	}
	check(t, s.SaveRecord(Record{Cause: "latest"}))
	if ended := quietLives(t, dir); len(ended) != 0 {
		t.Errorf("the life is taken for ended: %v", ended)
	}
	check(t, s.Close())
	if ended := quietLives(t, dir); len(ended) != 1 || ended[0].Cause != "latest" {
		t.Errorf("lives = %+v", ended)
	}
}

func TestRecordSurvivesMeddling(t *testing.T) {
	for _, file := range []string{recordFile, nextFile} {
		dir := t.TempDir()
		s := open(t, dir, Config{})
		check(t, s.SaveRecord(Record{}))
		check(t, os.Remove(s.life.path(file)))
		check(t, os.WriteFile(s.life.path(file), []byte("replaced"), fileMode))
		for _, cause := range []string{"a", "b", "c"} {
			check(t, s.SaveRecord(Record{Cause: cause}))
			if c, err := ReadRecord(s.life.path(recordFile)); err != nil || c.Record.Cause != cause {
				t.Errorf("after %s was replaced, record %s reads as %+v, %v", file, cause, c.Record, err)
			}
		}
	}
}

func TestStoresShareADir(t *testing.T) {
	const stores, rounds = 4, 15
	dir := t.TempDir()
	leave(t, dir, Record{Cause: "ended"})
	var wg sync.WaitGroup
	for range stores {
		wg.Go(func() {
			s, err := Open(dir, Config{Target: self.WithoutKernel(nil), MaxBundles: 3})
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { check(t, s.Close()) })
			for range rounds {
				_, err := s.WriteBundle(t.Context(), Bundle{Reason: "manual"})
				ended, warnings := s.Lives()
				if err = errors.Join(err, s.SaveRecord(Record{Cause: "running"}), errors.Join(warnings...)); err != nil {
					t.Error(err)
				}
				if len(ended) != 1 || ended[0].Cause != "ended" {
					t.Errorf("lives = %+v", ended)
				}
			}
		})
	}
	wg.Wait()
	for _, b := range bundlesIn(t, dir) {
		checkWhole(t, b)
	}
	if n := len(bundlesIn(t, dir)); n < 2 || n > 3 {
		t.Errorf("%d bundles are left, want 2 or 3", n)
	}
}

func TestBuildInformation(t *testing.T) {
	info := &debug.BuildInfo{
		Deps: []*debug.Module{{Path: "example.com/dep", Version: "v1.0.0", Replace: &debug.Module{Path: "/home/secret", Version: "(devel)"}}},
		Settings: []debug.BuildSetting{
			{Key: "-ldflags", Value: "-X main.token=secret"}, {Key: "CGO_CFLAGS", Value: "-Dsecret"},
			{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "false"},
		},
	}
	b := describeBuild(info)
	data, err := indented(b)
	if check(t, err); strings.Contains(string(data), "secret") || !strings.Contains(string(data), "abc") {
		t.Errorf("build = %s", data)
	}
}

// BenchmarkSaveRecord saves seven resources with a full history each.
func BenchmarkSaveRecord(b *testing.B) {
	s := open(b, b.TempDir(), Config{})
	r := sampleRecord()
	r.History, r.Updated = history(7, 200), time.Now()
	b.ReportAllocs()
	for b.Loop() {
		check(b, s.SaveRecord(r))
	}
}

func BenchmarkWriteBundle(b *testing.B) {
	s := open(b, b.TempDir(), Config{})
	check(b, errors.Join(s.SaveProfile(EarlyHeap), s.SaveProfile(EarlyGoroutines)))
	bundle := fullBundle()
	bundle.History = history(7, 200)
	b.ReportAllocs()
	for b.Loop() {
		write(b, s, bundle)
	}
}
