package evidence

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// The samples were written by the first release of each format, and are never regenerated.
func TestVersion1Samples(t *testing.T) {
	c, err := ReadRecord(filepath.Join("testdata", "v1", "life-0123456789ab."+recordFile))
	if check(t, err); !reflect.DeepEqual(*c.Record, sampleRecord()) {
		t.Errorf("record = %+v", *c.Record)
	}

	dir, err := Latest(filepath.Join("testdata", "v1"))
	check(t, err)
	c, want := checkWhole(t, dir), fullBundle()
	if c.Manifest.Reason != want.Reason || !c.Manifest.Time.Equal(want.Time) || !reflect.DeepEqual(c.History, want.History) ||
		c.Limits["GOGC"] != 100 || !slices.Contains(c.Descriptors, Count{"pipes", 2}) || c.Build.GoVersion == "" || len(c.Manifest.Skipped) != 2 {
		t.Errorf("bundle = %+v", c)
	}
}
