package sim

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func readText(t *testing.T, name, text string) ([]Source, error) {
	t.Helper()
	dir, data := t.TempDir(), bytes.NewBufferString(text)
	if strings.HasSuffix(name, ".gz") {
		data.Reset()
		w := gzip.NewWriter(data)
		if _, err := w.Write([]byte(text)); errors.Join(err, w.Close()) != nil {
			t.Fatal("gzip failed")
		}
	}
	if err := os.WriteFile(filepath.Join(dir, name), data.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFolder(dir)
}

func TestLayoutsGiveTheSameRecording(t *testing.T) {
	want := []Source{{"a", []Recording{{Name: "pod", Step: 300, Times: []float64{0, 300, 600, 1200}, Values: []float64{1024, 2048, 2048, 3072}}}}}
	for _, c := range [][2]string{
		{"a.csv", "time,pod\n1000,1024\n1300,2048\n1600,2048\n1900,\n2200,3072\n"},
		{"a.csv", "\ufeffTime, pod\r\n2026-01-01T00:00:00Z, 1024\r\n2026-01-01T00:05:00Z,2048\r\n2026-01-01T01:10:00+01:00,2048\r\n\r\n2026-01-01T00:20:00Z,3072"},
		{"a.csv.gz", "pod,,,1,2,2,,3\n"},
	} {
		if got, err := readText(t, c[0], c[1]); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", c[1], got, err)
		}
	}
}

func TestBadRecordingsNameTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"a.txt", "", "no file named *.csv"},
		{"a.csv", "", "no recordings"},
		{"a.csv", "time,pod\n1,5\n", `"pod" has fewer than two samples`},
		{"a.csv", "time,pod\n2,5\n1,5\n", "line 3: the time 1 is not after"},
		{"a.csv", "time,pod\nnoon,5\n", `line 2: "noon" is neither`},
		{"a.csv", "time,pod\n1,NaN\n", `"NaN" is not a number`},
		{"a.csv", "time,pod\n1,5,6\n", "2 values, but the header names 1"},
		{"a.csv", "date,pod\n1,5\n", `no header that begins with "time"`},
	} {
		if _, err := readText(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}
