//go:build e2e && linux

package outside

import (
	"cmp"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/remote"
)

// share has each kind of container and of root whose layout differs between releases.
var share = regexp.MustCompile(`^(map|map without pointers|local map|global map|sync\.Map|channel|captured map|blocked goroutines|timers|finalizer on a cycle|only caches)$`)

func (b build) before(release string) bool {
	return version.Compare(cmp.Or(b.toolchain, runtime.Version()), release) < 0
}

// retention builds the walker's own program of scenarios, with testdata/turns in the place of the library.
func (b build) retention(t *testing.T) []string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "retention")
	check(t, os.CopyFS(dir, os.DirFS("../../internal/heapwalk/testdata/retention")))
	check(t, os.CopyFS(dir+"/turns", os.DirFS("testdata/turns")))
	files, _ := filepath.Glob(dir + "/*.go")
	standIns, _ := filepath.Glob(dir + "/turns/*/*.txt")
	for _, file := range append(files, standIns...) {
		data, err := os.ReadFile(file)
		check(t, err)
		text := strings.ReplaceAll(string(data), "github.com/leakguard/go-leakguard/internal/", "example.com/app/turns/")
		if b.before("go1.24") && strings.Contains(text, "runtime.AddCleanup(") {
			text = strings.Replace(strings.ReplaceAll(text, "runtime.AddCleanup(", "heapwalk.AddCleanup("), "import (", `import ("example.com/app/turns/heapwalk"`, 1)
		}
		check(t, os.WriteFile(strings.TrimSuffix(file, ".txt"), []byte(text), 0o600))
	}
	return b.standalone(t, dir)
}

// walkScenario returns the holders of each walk, or nil if this release cannot play it.
func walkScenario(t *testing.T, command []string) (walks [][]model.GrowingHolder) {
	app := start(t, command)
	var finder *remote.Finder
	line := app.line()
	for ; line == "walk"; line = app.ask("") {
		if finder == nil {
			p, err := remote.Open(app.Process.Pid)
			check(t, err)
			defer p.Close()
			finder, err = p.NewFinder(nil, 1)
			check(t, err)
		}
		holders, err := finder.Walk(t.Context(), 1, func(float64) error { return nil })
		check(t, err)
		walks = append(walks, holders)
	}
	if line == "unsupported" {
		return nil
	}
	return walks
}

// A scenario is what the program expects of its first holder. A healthy one has no Name.
type scenario struct{ Name, Type, Element string }

func (s scenario) judge(b build, walks [][]model.GrowingHolder) error {
	last := walks[len(walks)-1]
	if all := slices.Concat(walks...); s.Name == "" && len(all) > 0 {
		return fmt.Errorf("a healthy program gave %+v", all[0])
	} else if s.Name == "" {
		return nil
	} else if len(last) == 0 {
		return fmt.Errorf("no holder, want %s", s.Name)
	}
	got := scenario{last[0].Name, last[0].Type, last[0].Element}
	if s.Element == "runtime.timerWhen" && b.before("go1.23") { // the heap was of pointers then
		got.Type, got.Element = s.Type, s.Element
	}
	if got != s {
		return fmt.Errorf("got %+v, want %+v; the path is %q", got, s, last[0].Path)
	}
	return nil
}

// TestRetention runs each scenario once. The caches churn as the scheduler allows, so the short test tries again.
func TestRetention(t *testing.T) {
	var leaks, named, healthy, quiet int
	for _, b := range builds() {
		t.Run(b.String(), func(t *testing.T) {
			program := b.retention(t)
			scenarios := decode[map[string]scenario](t, run(t, program))
			for _, name := range slices.Sorted(maps.Keys(scenarios)) {
				if !full() && !share.MatchString(name) {
					continue
				}
				t.Run(name, func(t *testing.T) {
					s, tries := scenarios[name], map[bool]int{false: 3, true: 1}[full()]
					var err error
					for seed := range tries {
						walks := walkScenario(t, append(slices.Clone(program), name, fmt.Sprint(seed)))
						if walks == nil {
							t.Skip("it needs a later Go")
						}
						if err = s.judge(b, walks); err == nil {
							break
						}
						t.Log(err)
					}
					runs, right := &leaks, &named
					if s.Name == "" {
						runs, right = &healthy, &quiet
					}
					if *runs++; err == nil {
						*right++
					} else if !full() || s.Name == "" {
						t.Fail()
					}
				})
			}
		})
	}
	t.Logf("%d of %d leaks were named, and %d of %d healthy programs were quiet", named, leaks, quiet, healthy)
	if 100*named < 98*leaks {
		t.Error("that is under 98%")
	}
}
