package ctrlguard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

func TestFindDir(t *testing.T) {
	volume, temporary := t.TempDir(), t.TempDir()
	missing := filepath.Join(volume, "missing")
	t.Setenv("TMPDIR", temporary)
	find := func(volume, wantDir, wantProblem string) string {
		t.Helper()
		var opts leakguard.Options
		err := findDir(&opts, volume)
		if !strings.HasPrefix(opts.Dir, wantDir) || (wantDir == "") != (opts.Dir == "") ||
			(err != nil) != (wantProblem != "") || (err != nil && !strings.Contains(err.Error(), wantProblem)) {
			t.Fatalf("Dir is %q, with %v; want %q, with %q", opts.Dir, err, wantDir, wantProblem)
		}
		return opts.Dir
	}

	find(volume, volume, "")
	if left, _ := os.ReadDir(volume); len(left) > 0 {
		t.Errorf("the volume has %v", left)
	}
	dir := find(missing, temporary, "may not outlive")
	must(t, os.Mkdir(dir, 0o700)) // as an earlier life has
	find(missing, dir, "may not outlive")

	must(t, os.Remove(dir))
	must(t, os.Symlink(volume, dir))
	find(missing, "", "no evidence")
	t.Setenv("TMPDIR", missing)
	find(missing, "", "no evidence")
	t.Setenv("LEAKGUARD_DIR", volume)
	find(missing, "", "")
}
