package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/inspect"
	"github.com/leakguard/go-leakguard/internal/testrig/apitest"
)

func save(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func profileOf(t *testing.T, name string, debug int) []byte {
	t.Helper()
	runtime.GC()
	var b bytes.Buffer
	if err := pprof.Lookup(name).WriteTo(&b, debug); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func inspected(t *testing.T, args ...string) (r inspect.Report) {
	t.Helper()
	code, out, errs := command("", append([]string{"inspect", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &r); code != exitOK || err != nil {
		t.Fatalf("exit %d, %v: %s", code, err, errs)
	}
	return r
}

//go:noinline
func awaitAnswer(answers chan int) { <-answers }

// leakGoroutines returns once n more are in awaitAnswer.
func leakGoroutines(t *testing.T, n int) {
	waiting := func() int { return bytes.Count(profileOf(t, "goroutine", 2), []byte(".awaitAnswer(")) }
	answers, want := make(chan int), waiting()+n
	var running sync.WaitGroup
	t.Cleanup(func() { close(answers); running.Wait() })
	for range n {
		running.Go(func() { awaitAnswer(answers) })
	}
	for waiting() < want {
		runtime.Gosched()
	}
}

//go:noinline
func newDocuments(n int) (documents [][]byte) {
	for range n {
		documents = append(documents, make([]byte, 64<<10))
	}
	return documents
}

func TestInspectComparesEveryFormOfProfile(t *testing.T) {
	forms := []struct {
		name  string
		debug int
	}{{"goroutine", 0}, {"goroutine", 1}, {"goroutine", 2}, {"heap", 0}, {"heap", 1}, {"allocs", 0}}
	var old []string
	leakGoroutines(t, 3)
	for _, f := range forms {
		old = append(old, save(t, "old", profileOf(t, f.name, f.debug)))
	}
	leakGoroutines(t, 200)
	defer runtime.KeepAlive(newDocuments(800))
	for i, f := range forms {
		r := inspected(t, old[i], save(t, "new", profileOf(t, f.name, f.debug)))
		function, least, most := ".awaitAnswer", 200.0, 200.0
		if f.name != "goroutine" {
			function, least, most = ".newDocuments", 20<<20, 90<<20
		}
		if len(r.Grew) == 0 {
			t.Fatalf("%v: nothing grew", f)
		}
		if s := r.Grew[0]; !strings.HasSuffix(s.Function, function) || filepath.Base(s.File) != "inspect_test.go" || s.Growth < least || s.Growth > most || s.Weak {
			t.Errorf("%v: got %+v", f, s)
		}
	}
}

const dumpedGoroutine = `goroutine %d gp=0xc000002380 m=nil [chan send, 12 minutes labels:{"tenant": "s3cret"}]:
k8s.io/client-go/tools/cache.(*Reflector).send(0xc0005ec2e7, {0x1b2, 0x3})
	/go/pkg/mod/k8s.io/client-go@v0.31.0/tools/cache/reflector.go:300 +0x1d fp=0xc00005 sp=0xc00004 pc=0x47a10e
widget/internal/sync.(*Loop[...]).watch(...)
	/src/my widget/internal/sync/loop.go:%d
main.main.gowrap1()
	/src/my widget/main.go:20 +0x25
created by main.main in goroutine 1
	/src/my widget/main.go:20 +0x8f

`

func dumpOf(goroutines, line int) (dump string) {
	for i := range goroutines {
		dump += fmt.Sprintf(dumpedGoroutine, 1+i, line)
	}
	return dump
}

func TestInspectReadsADumpAsPeopleSaveIt(t *testing.T) {
	dump := dumpOf(40, 41)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(dump)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, dump)
	_ = w.Close()
	const stamp = "2026-01-31T12:00:00.000000001Z stderr F "
	old := save(t, "old.txt", []byte(dumpOf(2, 39))) // of an earlier build
	for name, text := range map[string]string{
		"as it is":   dump,
		"pasted":     "Here is the dump:\n```\n" + strings.NewReplacer("\t", "    ", "\n", "\r\n").Replace(dump) + "```\n",
		"in a log":   stamp + "SIGQUIT: quit\n" + stamp + strings.ReplaceAll(dump, "\n", "\n"+stamp),
		"PowerShell": utf16,
		"gzipped":    zipped.String(),
	} {
		path := save(t, "new.txt", []byte(text))
		_, out, errs := command("", "inspect", old, path)
		for _, want := range []string{"+38  goroutines running sync.(*Loop[...]).watch, blocked on a channel send", "loop.go:41", "started by main.main, main.go:20"} {
			if !strings.Contains(out, want) {
				t.Errorf("%s: no %q in\n%s%s", name, want, out, errs)
			}
		}
		if _, out, _ := command("", "inspect", "--json", path); strings.Contains(out, "s3cret") || strings.Contains(out, "c0005ec2e7") {
			t.Errorf("%s: a label or an argument is in %s", name, out)
		}
	}
}

func TestInspectFetchesAnEndpointTwice(t *testing.T) {
	var heaps int
	var kept [][]byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/debug/pprof/heap" {
			if heaps++; heaps == 2 {
				kept = newDocuments(800)
			}
		}
		httppprof.Index(w, r)
	}))
	r := inspected(t, "--for", "1ms", server.URL+"?gc=1")
	server.Close()
	if runtime.KeepAlive(kept); heaps != 2 || len(r.Goroutines) == 0 || !strings.HasSuffix(r.Sites[0].Function, ".newDocuments") || *r.Sites[0].Growth < 20<<20 {
		t.Errorf("after %d heap profiles: %+v", heaps, r)
	}
}

func TestInspectSaysWhatIsWrong(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler(elsewhere.URL, http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()
	withSecrets := strings.Replace(server.URL, "//", "//me:s3cret@", 1)
	heapProfile := profileOf(t, "heap", 0)
	heap, dump := save(t, "heap.pb.gz", heapProfile), save(t, "dump.txt", []byte(dumpOf(2, 1)))
	for says, args := range map[string][]string{
		"two of one kind":       {"inspect", heap, dump},
		"a profile of contenti": {"inspect", save(t, "mutex", profileOf(t, "mutex", 0))},
		"cut short":             {"inspect", save(t, "half", heapProfile[:len(heapProfile)/2])},
		"more than one profile": {"inspect", save(t, "two", []byte(dumpOf(2, 1)+dumpOf(3, 1)))},
		"is not a heap":         {"inspect", exports + "clean.csv"},
		"is empty":              {"inspect", save(t, "empty", nil)},
		"overwrite the input":   {"inspect", "--html", dump, dump},
		"no such profile":       {"inspect", withSecrets + "/heap?token=s3cret"},
		"redirects to":          {"inspect", withSecrets + "/moved?token=s3cret"},
		"without seconds=":      {"inspect", server.URL + "/debug/pprof/profile"},
		"heap profile; use":     {"report", heap},
		"goroutine profile; us": {"report", dump},
	} {
		if code, _, errs := command("", args...); code != exitError || !strings.Contains(errs, says) || strings.Contains(errs, "s3cret") {
			t.Errorf("%q: exit %d, want %q in %s", args, code, says, errs)
		}
	}
}

func TestInspectKeepsNamesAsText(t *testing.T) {
	dump := save(t, "dump.txt", []byte(strings.ReplaceAll(dumpOf(3, 1), "watch", "<b>\x1b]0;title\u009b\u202e")))
	for _, flags := range []string{"", "--json", "--html -"} {
		_, out, errs := command("", append(strings.Fields("inspect "+flags), dump)...)
		if strings.ContainsAny(out, "\x1b\u009b\u202e") || !strings.Contains(out, "0;title") || (flags == "--html -" && strings.Contains(out, ").<b>")) {
			t.Errorf("%s: %q %s", flags, out, errs)
		}
	}
}

func TestInspectsJSONKeysAreAsRecorded(t *testing.T) {
	apitest.Check(t, "../../api/inspect-json.txt", apitest.JSONKeys(reflect.TypeFor[inspect.Report]()))
}
