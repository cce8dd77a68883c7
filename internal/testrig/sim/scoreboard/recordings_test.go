package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestRecordings(t *testing.T) {
	// Four days of a healthy process, and of one that is wrongly taken to be.
	text := []byte("time,calm,leaking\n")
	for i := range 4 * 288 {
		text = fmt.Appendf(text, "%d,%d,%d\n", 1767225600+300*i, (200+i%3)<<20, (200+i)<<20)
	}
	o := options{seeds: []uint64{1, 2}, caution: 1, verbose: true, recordings: t.TempDir()}
	if err := os.WriteFile(filepath.Join(o.recordings, "ours.csv"), text, 0o600); err != nil {
		t.Fatal(err)
	}

	var out strings.Builder
	missed, err := o.scoreRecordings(&out)
	if err != nil || !slices.Contains(missed, "false alarms at most 0.5%") || !strings.Contains(out.String(), `wrong: "leaking", no limit`) {
		t.Errorf("missed %q, %v:\n%s", missed, err, &out)
	}

	// The leak of 10 days does not fit, and there is no real limit.
	out.Reset()
	o.only, o.baselines = "calm", true
	_, err = o.scoreRecordings(&out)
	if want := regexp.MustCompile(`(?s)\npredict_linear .*\nleakguard +0/2 +0/2 +4/4 `); err != nil || !want.MatchString(out.String()) {
		t.Errorf("%v:\n%s", err, &out)
	}

	o.only = "absent"
	if _, err := o.scoreRecordings(&out); err == nil {
		t.Error("no error for a name that matches nothing")
	}
}
