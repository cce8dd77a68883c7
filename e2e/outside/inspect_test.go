//go:build e2e && linux

package outside

import (
	"encoding/base64"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/leakguard/go-leakguard/internal/target/remote"
	"github.com/leakguard/go-leakguard/leakguard"
)

// An inspection is what inspect --json prints.
type inspection struct {
	HeapProfileBytes int64 `json:"heap_profile_bytes"`
	Grew             []leakguard.Suspect
	Holders          []struct {
		leakguard.Holder
		Bytes    float64
		Function string
	}
	Goroutines, Descriptors, Sites []struct {
		What, Function string
		Bytes, Count   float64
		CreatedBy      leakguard.Frame `json:"created_by"`
	}
	Notes []string
}

func inspect(t *testing.T, p *process, flags ...string) inspection {
	t.Helper()
	return decode[inspection](t, run(t, append(leakguardCommand(t, "inspect", "--json", p.pid()), flags...)))
}

// bytesInUse sums a heap profile.
func bytesInUse(t *testing.T, data []byte) (total int64) {
	t.Helper()
	p, err := profile.ParseData(data)
	check(t, err)
	column, err := p.SampleIndexByName("inuse_space")
	check(t, err)
	for _, s := range p.Sample {
		total += s.Value[column]
	}
	return total
}

func TestInspectAgreesWithTheProgram(t *testing.T) {
	for _, b := range builds() {
		t.Run(b.String(), func(t *testing.T) {
			app := startApp(t, b.app(t, "pods", "16"), "GOMEMLIMIT=1GiB", "GOGC=400")
			app.ask("collect")
			own, err := base64.StdEncoding.DecodeString(app.ask("profile"))
			check(t, err)
			holders := filepath.Join(t.TempDir(), "holders.pprof")
			got := inspect(t, app, "--for", "0", "--pprof", holders)
			if want := bytesInUse(t, own); got.HeapProfileBytes != want || !strings.HasPrefix(got.Sites[0].Function, "main.") {
				t.Errorf("the heap profile has %d bytes, and the program's own %d: %+v", got.HeapProfileBytes, want, got.Sites)
			}
			if h := got.Holders; len(h) < 2 || h[0].Name != "main.controller.store" || h[0].Entries != 16<<20/1700 || h[0].Function == "" || h[1].Name != "main.controller.cache" {
				t.Errorf("holders: %+v", h)
			}
			if g := got.Goroutines[0]; g.Function != "main.idleWorker" || g.Count != 100 || g.CreatedBy.Function != "main.newController" {
				t.Errorf("goroutines: %+v", got.Goroutines)
			}
			if len(got.Descriptors) == 0 || len(got.Notes) > 0 {
				t.Errorf("descriptors: %+v; notes: %q", got.Descriptors, got.Notes)
			}
			flames, err := os.ReadFile(holders)
			check(t, err)
			metrics := decode[map[string]float64](t, app.ask("metrics"))
			if live, drawn := metrics["/gc/heap/live:bytes"], float64(bytesInUse(t, flames)); math.Abs(drawn-live) > live/20 {
				t.Errorf("the holders' profile has %.0f bytes of %.0f", drawn, live)
			}
			compareFigures(t, app, metrics)
		})
	}
}

// compareFigures allows for what the program allocated to give its own.
func compareFigures(t *testing.T, app *process, metrics map[string]float64) {
	p, err := remote.Open(app.Process.Pid)
	check(t, err)
	defer p.Close()
	target := p.Target()
	defer target.Close()
	f, err := target.Runtime.Read()
	check(t, err)
	const slack, systemGoroutines = 1 << 20, 16 // before Go 1.26 the metric leaves the runtime's own out
	for name, c := range map[string]struct{ got, slack uint64 }{
		"/gc/heap/live:bytes": {f.LiveHeap, 0}, "/gc/heap/goal:bytes": {f.HeapGoal, 0}, "/gc/cycles/total:gc-cycles": {f.GCCycles, 0},
		"/gc/gogc:percent": {uint64(f.GOGC), 0}, "/gc/gomemlimit:bytes": {f.GOMEMLIMIT, 0}, "/gc/heap/allocs:bytes": {f.Allocated, slack},
		"/memory/classes/total:bytes": {f.Mapped, 5 * slack}, "/memory/classes/heap/released:bytes": {f.Released, 5 * slack},
		"/memory/classes/heap/objects:bytes": {f.HeapObjects, slack}, "/memory/classes/heap/unused:bytes": {f.HeapUnused, slack},
		"/memory/classes/heap/free:bytes": {f.HeapFree, slack}, "/memory/classes/heap/stacks:bytes": {f.Stacks, slack / 8},
		"/sched/goroutines:goroutines": {uint64(f.Goroutines), systemGoroutines + uint64(metrics["/sched/gomaxprocs:threads"])},
	} {
		if want, known := metrics[name]; !known || math.Abs(float64(c.got)-want) > float64(c.slack) {
			t.Errorf("%s is %d from outside, and %.0f", name, c.got, want)
		}
	}
}

func TestInspectSaysWhatGrows(t *testing.T) {
	app := startApp(t, build{}.app(t, "heap"))
	page := filepath.Join(t.TempDir(), "page.html")
	app.await("the holder", func() bool {
		grew := inspect(t, app, "--for", "1s", "--html", page).Grew
		return len(grew) > 0 && grew[0].Holder != nil && grew[0].Holder.Name == "main.controller.seen"
	})
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "main.controller.seen holds") || strings.Contains(string(html), secret) {
		t.Errorf("%v: %s", err, html)
	}
}

func TestAProgramThatIsNotGoHasDescriptorsAndANote(t *testing.T) {
	got := inspect(t, startApp(t, []string{"sh", "-c", "exec 3</etc/passwd; echo; read line"}), "--for", "0")
	if len(got.Descriptors) == 0 || len(got.Holders) > 0 || !slices.ContainsFunc(got.Notes, func(n string) bool { return strings.Contains(n, "not a Go program") }) {
		t.Errorf("got %+v", got)
	}
}

func TestInspectNoticesTheEndOfItsProcess(t *testing.T) {
	for says, end := range map[string]func(*process){
		"became another program": func(app *process) { app.ask("exec") },
		"was ended by signal 9":  func(app *process) { check(t, app.Process.Kill()) },
	} {
		app := startApp(t, build{}.app(t, "pods", "16"))
		look := start(t, leakguardCommand(t, "inspect", "--for", "1h", app.pid()))
		look.await("the command at work", func() bool { return hasOpen(look, app.Path) })
		end(app)
		if out, status := look.finish(); status != 2 || out != "" || !regexp.MustCompile(says+"|has ended").MatchString(look.log.String()) {
			t.Errorf("exit %d, want %q in %s%s", status, says, out, &look.log)
		}
	}
}

func hasOpen(p *process, path string) bool {
	links, _ := filepath.Glob("/proc/" + p.pid() + "/fd/*")
	return slices.ContainsFunc(links, func(link string) bool { to, _ := os.Readlink(link); return to == path })
}

func TestTheLibraryLinksNoneOfIt(t *testing.T) {
	deps := run(t, []string{"go", "list", "-deps", "../../leakguard/..."})
	for _, part := range []string{"/target/remote", "/layout/outside", "google/pprof"} {
		if strings.Contains(deps, part) || !strings.Contains(run(t, []string{"go", "list", "-deps", "../../cmd/leakguard"}), part) {
			t.Errorf("%s should be linked by the command alone", part)
		}
	}
}
