package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

func TestACrowdedDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, sampleRecord())
	s := open(t, dir, Config{})
	for i := range maxEntries {
		check(t, os.Symlink("elsewhere", filepath.Join(dir, fmt.Sprint(i))))
	}
	before, _ := usage(t, dir)
	_, atOpen := Open(dir, Config{Target: self.WithoutKernel(nil)})
	_, atBundle := s.WriteBundle(t.Context(), fullBundle())
	_, warnings := s.Lives()
	for _, err := range []error{atOpen, atBundle, errors.Join(warnings...)} {
		if err == nil || !strings.Contains(err.Error(), dir+": it has more than 10000 entries") {
			t.Errorf("got %v", err)
		}
	}
	if after, _ := usage(t, dir); after != before {
		t.Errorf("%d entries, and %d before", after, before)
	}
}

func TestRecordsPastTheLimitAreLeftUnread(t *testing.T) {
	dir := t.TempDir()
	const records = maxSweepBytes/(900<<10) + 2
	for i := range records {
		data, err := encodeRecord(Record{Program: fmt.Sprint("other", i), Ending: model.EndingStopped, Summary: strings.Repeat("x", 900<<10)})
		check(t, err)
		check(t, os.WriteFile(life{dir, newID()}.path(recordFile), data, fileMode))
	}
	mine := leave(t, dir, sampleRecord())
	check(t, os.Chtimes(mine.path(recordFile), time.Time{}, time.Now().Add(time.Minute)))
	ended, warnings := nextLife(t, dir)
	left, _ := filepath.Glob(filepath.Join(dir, "*"+recordFile))
	if len(ended) != 1 || len(left) != records+1 || !strings.Contains(fmt.Sprint(warnings), "of 2 earlier lives were skipped, and left in place: at most 16 MiB") {
		t.Errorf("%d lives, %d records left, and the warnings %v", len(ended), len(left), warnings)
	}
}

func TestOlderRecordsWaitForRoom(t *testing.T) {
	dir := t.TempDir()
	for i := range 3 {
		l := leave(t, dir, Record{Cause: fmt.Sprint(i), Ending: model.EndingStopped, Updated: epoch.Add(time.Duration(i) * time.Hour)})
		check(t, os.Chtimes(l.path(recordFile), time.Time{}, epoch.Add(time.Duration(i)*time.Hour)))
	}
	outlook := allowance.Outlook{Limit: 100 << 20, Peak: 110 << 20}
	s := open(t, dir, Config{Allowance: allowance.New(func() allowance.Outlook { return outlook })})
	if ended, warnings := s.Lives(); len(ended) != 1 || ended[0].Cause != "2" || !errors.Is(errors.Join(warnings...), allowance.ErrNoRoom) {
		t.Errorf("with no room: %+v, %v", ended, warnings)
	}
	outlook.Peak = 0
	if ended, warnings := s.Lives(); len(ended) != 3 || warnings != nil {
		t.Errorf("with room: %+v, %v", ended, warnings)
	}
}

func TestARecordWithEndlessFindingsIsRefused(t *testing.T) {
	dir := t.TempDir()
	l := leave(t, dir, Record{Status: json.RawMessage(`{"findings":[{}` + strings.Repeat(",{}", 200_000) + `]}`)})
	if ended, warnings := nextLife(t, dir); ended != nil || !errors.Is(errors.Join(warnings...), errTooLarge) || !isRegular(l.path(recordFile)) {
		t.Errorf("%d lives, and the warnings %v", len(ended), warnings)
	}
}
