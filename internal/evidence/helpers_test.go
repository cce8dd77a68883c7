package evidence

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// roomOf returns an allowance for a process that has that much memory free, and that much once it has peaked.
func roomOf(free, atPeak float64) *allowance.Allowance {
	const limit = 1 << 30
	return allowance.New(func() allowance.Outlook {
		return allowance.Outlook{Limit: limit, KernelLimit: limit, Used: limit - free, Peak: limit - atPeak}
	})
}

const sampleStatus = `{"findings":[{"resource":"fds","unit":"count","verdict":"leak","value":412}]}`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, config Config) *Store {
	t.Helper()
	config.Target = self.WithoutKernel(nil)
	s, err := Open(dir, config)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func history(series, points int) []Series {
	out := make([]Series, series)
	for i := range out {
		out[i].Resource = model.Resource("app:" + strings.Repeat("x", i%7+1))
		for j := range points {
			v := float64(1<<26 + j*4096)
			out[i].Points = append(out[i].Points, model.Point{Time: epoch.Add(time.Duration(j) * time.Minute), Low: v - 1, Mean: v + 1.0/3, High: v + 1})
		}
	}
	return out
}

func sampleRecord() Record {
	kills := uint64(2)
	return Record{
		Build: "0123456789abcdef", Started: epoch, Updated: epoch.Add(time.Hour), Ending: model.EndingRestart, Cause: "fds leak",
		DyingOf: []model.Resource{"fds"}, Restarts: []time.Time{epoch.Add(time.Hour)}, OOMKills: &kills,
		HeapSites: []Site{{model.Frame{Function: "main.load", File: "main.go", Line: 12}, 1 << 20}},
		Summary:   "## fds leak\n", Status: json.RawMessage(sampleStatus), History: history(1, 2),
	}
}

func smallBundle(reason string, minute int) Bundle {
	return Bundle{Reason: reason, Time: epoch.Add(time.Duration(minute) * time.Minute), Summary: "## Summary", Status: json.RawMessage(sampleStatus)}
}

func fullBundle() Bundle {
	b := smallBundle("leak", 0)
	b.History, b.Limits = history(1, 2), map[string]float64{"GOGC": 100}
	b.Descriptors = func() ([]Count, error) { return []Count{{"pipes", 2}, {"TCP sockets to 127.0.0.1:8443", 371}}, nil }
	return b
}

func write(t testing.TB, s *Store, b Bundle) Written {
	t.Helper()
	w, err := s.WriteBundle(context.Background(), b)
	check(t, err)
	return w
}

// leave runs a life that saves one record. Close releases its lock, as a kill would.
func leave(t testing.TB, dir string, r Record) life {
	t.Helper()
	s := open(t, dir, Config{})
	check(t, s.SaveRecord(r))
	check(t, s.Close())
	return s.life
}

// nextLife returns what a new life finds in dir.
func nextLife(t testing.TB, dir string) ([]Record, []error) {
	t.Helper()
	s := open(t, dir, Config{})
	ended, warnings := s.Lives()
	check(t, s.Close())
	return ended, warnings
}

func quietLives(t testing.TB, dir string) []Record {
	t.Helper()
	ended, warnings := nextLife(t, dir)
	if len(warnings) > 0 {
		t.Fatalf("warnings: %v", warnings)
	}
	return ended
}

func bundlesIn(t testing.TB, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "bundle-*"))
	check(t, err)
	return names
}

// usage counts the entries and bytes under dir.
func usage(t testing.TB, dir string) (entries int, size int64) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		check(t, err)
		entries++
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	}))
	return entries, size
}

func contentOf(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

// checkWhole fails unless a bundle reads, and has each file of its manifest at full length.
func checkWhole(t testing.TB, dir string) Contents {
	t.Helper()
	c, err := ReadBundle(dir)
	check(t, err)
	for file, size := range c.Manifest.Files {
		if got := len(contentOf(t, dir, file)); int64(got) != size {
			t.Fatalf("%s in %s has %d bytes, want %d", file, dir, got, size)
		}
	}
	return c
}
