package evidence

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

func TestRecordRoundTrip(t *testing.T) {
	dir := t.TempDir()
	want := sampleRecord()
	want.Ending, want.Program = model.EndingStopped, self.Binary{}.Name()
	leave(t, dir, want)
	if got := quietLives(t, dir); len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestProgramsKeepTheirLivesApart(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, Record{Cause: "ours", Updated: epoch})
	for i := range 2 * maxLives {
		other := open(t, dir, Config{})
		other.program = "example.com/sidecar"
		check(t, other.SaveRecord(Record{Ending: model.EndingStopped}))
		if ended, _ := other.Lives(); len(ended) != min(i, maxLives) {
			t.Fatalf("life %d of the other program finds %+v", i, ended)
		}
		check(t, other.Close())
	}
	if ended := quietLives(t, dir); len(ended) != 1 || ended[0].Cause != "ours" {
		t.Errorf("lives = %+v", ended)
	}
}

func TestOversizedRecordLosesDetailFirst(t *testing.T) {
	r := sampleRecord()
	r.History = history(150, 200)
	r.History[0].Points[7].High = 1e12
	data, err := encodeRecord(r)
	check(t, err)
	got, err := decodeRecord(data)
	check(t, err)
	points := got.History[0].Points
	if len(data) > maxRecordBytes || len(points) != 100 || points[3].High != 1e12 || got.Summary == "" {
		t.Errorf("%d bytes, %d points, with %v for the peak", len(data), len(points), points[3])
	}

	r.History, r.Status = nil, json.RawMessage(`"`+strings.Repeat("x", maxRecordBytes)+`"`)
	data, err = encodeRecord(r)
	check(t, err)
	if got, err = decodeRecord(data); err != nil || got.Status != nil || len(got.Restarts) != 1 {
		t.Errorf("restarts = %v, error = %v", got.Restarts, err)
	}
}

func TestEvidenceOfAnEndedLife(t *testing.T) {
	tests := []struct {
		name, wrote string
		ending      model.Ending
		want        string // the reason of the life's evidence
		bundles     int
	}{
		{name: "abrupt", want: reasonAbrupt, bundles: 1},
		{name: "abrupt after a leak", wrote: "leak", want: reasonAbrupt, bundles: 2},
		{name: "restart with its bundle", ending: model.EndingRestart, wrote: "restart", want: "restart", bundles: 1},
		{name: "restart with no time for one", ending: model.EndingRestart, want: "restart", bundles: 1},
		{name: "stopped", ending: model.EndingStopped},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, Config{})
			check(t, errors.Join(s.SaveProfile(EarlyHeap), s.SaveProfile(EarlyGoroutines)))
			check(t, s.SaveProfile(PeakHeap))
			peak := contentOf(t, s.life.path(heapPeakFile))
			if tt.wrote != "" {
				b := fullBundle()
				b.Reason, b.Time = tt.wrote, epoch.Add(2*time.Hour) // after the last record
				write(t, s, b)
			}
			r := sampleRecord()
			r.Ending = tt.ending
			check(t, s.SaveRecord(r))
			check(t, s.Close())

			for range 2 { // a later life finds the same
				evidence := quietLives(t, dir)[0].Evidence
				if n := len(bundlesIn(t, dir)); n != tt.bundles || (evidence == "") != (tt.want == "") {
					t.Fatalf("%d bundles, and the evidence is %q", n, evidence)
				}
				if evidence == "" {
					continue
				}
				c := checkWhole(t, evidence)
				if c.Manifest.Reason != tt.want || contentOf(t, evidence, heapPeakFile) != peak || c.Manifest.Files[heapEarlyFile] == 0 || c.Build.ID == "" {
					t.Errorf("manifest = %+v", c.Manifest)
				}
				if tt.want != tt.wrote && (c.Record.Cause != r.Cause || !strings.Contains(c.Summary, "main.load")) {
					t.Errorf("record = %+v, summary = %s", c.Record, c.Summary)
				}
			}
			if left, _ := filepath.Glob(filepath.Join(dir, "*life-"+s.life.id+".*")); len(left) != 1 {
				t.Errorf("left of the life: %v, want only its record", left)
			}
		})
	}
}

func TestPeakOfALifeWithNoRecordIsKept(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Config{})
	check(t, s.SaveProfile(PeakHeap))
	check(t, s.Close())
	quietLives(t, dir)
	if b := bundlesIn(t, dir); len(b) != 1 || checkWhole(t, b[0]).Manifest.Files[heapPeakFile] == 0 {
		t.Errorf("bundles = %v", b)
	}
}

// The states on disk that a kill can leave, which random kills reach too seldom.
func TestKillAtEachStepOfASave(t *testing.T) {
	swap := []rename{{recordFile, prevFile}, {nextFile, recordFile}, {prevFile, nextFile}}
	newer, err := encodeRecord(Record{Cause: "new", Updated: epoch})
	check(t, err)
	for _, tt := range []struct {
		next    []byte
		renames int
		want    string
	}{{newer[:len(newer)/2], 0, "old"}, {newer, 0, "old"}, {newer, 1, "new"}, {newer, 2, "new"}, {newer, 3, "new"}} {
		dir := t.TempDir()
		l := leave(t, dir, Record{Cause: "old"})
		check(t, os.WriteFile(l.path(nextFile), tt.next, fileMode))
		check(t, (&recordPair{renames: swap[:tt.renames]}).swap(l))
		if ended := quietLives(t, dir); len(ended) != 1 || ended[0].Cause != tt.want {
			t.Errorf("after %d renames: %+v, want the %s record", tt.renames, ended, tt.want)
		}
	}
}

func TestUnreadableRecordWarnsOnceAndStays(t *testing.T) {
	data, err := encodeRecord(sampleRecord())
	check(t, err)
	good := string(data)
	for _, tt := range []struct{ name, content, want string }{
		{"truncated", good[:len(good)/2], "truncated"},
		{"empty", "", "truncated"},
		{"one digit changed", strings.Replace(good, "412", "413", 1), "checksum"},
		{"huge", good + strings.Repeat(" ", maxRecordBytes), "too large"},
		{"newer", `{"format":"leakguard-record","version":2,"record":[]}`, "version is 2"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			leave(t, dir, Record{Cause: "sound"})
			path := leave(t, dir, Record{}).path(recordFile)
			check(t, os.WriteFile(path, []byte(tt.content), fileMode))
			ended, warnings := nextLife(t, dir)
			if len(ended) != 1 || len(warnings) != 1 || !strings.Contains(warnings[0].Error(), tt.want) || !strings.Contains(warnings[0].Error(), path) {
				t.Errorf("%d lives, warnings %v, want one that says %q", len(ended), warnings, tt.want)
			}
			for range maxLives + 1 {
				leave(t, dir, Record{Ending: model.EndingStopped})
			}
			if quietLives(t, dir); contentOf(t, path) != tt.content {
				t.Error("the record was changed")
			}
		})
	}
}

func TestUnreadableRecordsAreBounded(t *testing.T) {
	dir := t.TempDir()
	records := func() int {
		paths, err := filepath.Glob(filepath.Join(dir, "*"+recordFile))
		check(t, err)
		return len(paths)
	}
	for range 2 * maxUnreadable {
		check(t, os.WriteFile(leave(t, dir, Record{}).path(recordFile), nil, fileMode))
	}
	if _, warnings := nextLife(t, dir); len(warnings) != 2*maxUnreadable || records() != len(warnings) {
		t.Errorf("%d warnings and %d records, want all reported and none deleted yet", len(warnings), records())
	}
	if quietLives(t, dir); records() != maxUnreadable {
		t.Errorf("%d records are left, want %d", records(), maxUnreadable)
	}
}

func TestCrashLoopLeavesDirFlat(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, sampleRecord()) // a restart, which none of the later lives lasts long enough to carry forward
	var entries int
	var size int64
	for i := range 300 {
		s := open(t, dir, Config{})
		check(t, s.keep(heapPeakFile, []byte("a profile")))
		check(t, s.SaveRecord(Record{Updated: epoch.Add(time.Duration(100+i) * time.Minute)}))
		ended, warnings := s.Lives()
		check(t, os.Mkdir(s.life.path(stagingDir), dirMode))
		check(t, s.Close())
		inOrder := slices.IsSortedFunc(ended, func(a, b Record) int { return a.Updated.Compare(b.Updated) })
		if len(ended) != min(i+1, maxLives) || warnings != nil || !inOrder || len(ended[0].Restarts) != 1 || ended[len(ended)-1].Evidence == "" {
			t.Fatalf("life %d finds %+v, with warnings %v", i, ended, warnings)
		}
		if i == 2*maxLives {
			entries, size = usage(t, dir)
		}
	}
	if e, s := usage(t, dir); e != entries || s > size+size/100 {
		t.Errorf("Dir went from %d entries and %d bytes to %d and %d", entries, size, e, s)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	data := contentOf(f, "testdata", "v1", "life-0123456789ab."+recordFile)
	f.Add([]byte(data))
	f.Add([]byte(`{"history":[{"resource":"fds","points":[[1e308,-1,0,1],[]]}],"restarts":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Few inputs would pass the checksum, so each is also tried as the body of a record that does.
		for _, input := range [][]byte{data, sealRecord(data)} {
			r, err := decodeRecord(input)
			if err != nil {
				continue
			}
			lifeSummary(r)
			if again, err := encodeRecord(r); err == nil {
				_, err = decodeRecord(again)
				check(t, err)
			}
		}
	})
}
