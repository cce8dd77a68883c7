//go:build e2e

package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const scriptTag = `"><script>alert(document.title)</script><img src=x>`

func build(t *testing.T, pkg string) string {
	binary := filepath.Join(t.TempDir(), filepath.Base(pkg))
	run(t, "go", "build", "-o", binary, pkg)
	return binary
}

func run(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
}

func serve(t *testing.T, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	return server.URL
}

func get(t *testing.T, url string) []byte {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if check(t, err); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", url, response.Status, body)
	}
	return body
}

// An operator is a guarded process that leaks.
type operator struct {
	page, dir string
	stdin     io.Writer
	stdout    io.Reader
}

func startOperator(t *testing.T, binary string) operator {
	dir := t.TempDir()
	cmd := exec.Command(binary, "-webhook", serve(t, "ok"), "-gauge", scriptTag, "-speedup", "200", "-dir", dir)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	o := operator{dir: dir, stdin: stdin, stdout: stdout}
	_, err = fmt.Fscanln(stdout, &o.page)
	check(t, err)
	return o
}

// freezeOnceNamed waits until the leak is traced to its line, and holds the page there, however slow the browser is.
func (o operator) freezeOnceNamed(t *testing.T) {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		var status leakguard.Status
		check(t, json.Unmarshal(get(t, o.page+"?format=json"), &status))
		if f, _ := status.Finding(leakguard.FDs); f.Verdict == leakguard.Leak && len(f.Suspects) > 0 && f.Suspects[0].Function == "main.checkWebhook" {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the leak was not named:\n%s", status.Markdown())
		}
	}
	_, err := fmt.Fprintln(o.stdin)
	check(t, err)
	_, err = bufio.NewReader(o.stdout).ReadString('\n')
	check(t, err)
}

// inspect opens a page on each screen. With LEAKGUARD_SCREENSHOTS set to a directory, it saves how each looks there.
func inspect(t *testing.T, b *browser, url string, texts ...string) {
	b.open(t, url)
	backgrounds := map[string]string{}
	for _, s := range []screen{{"light", "light", 1100, false}, {"dark", "dark", 1100, false}, {"phone", "light", 360, false}, {"grey", "light", 1100, true}} {
		b.use(t, s)
		backgrounds[s.scheme] = evaluate[string](t, b, "getComputedStyle(document.body).backgroundColor")
		if width := evaluate[int](t, b, "document.documentElement.scrollWidth"); width > s.width {
			t.Errorf("%s: the page is %d pixels wide, on a screen of %d", s.name, width, s.width)
		}
		if dir := os.Getenv("LEAKGUARD_SCREENSHOTS"); dir != "" {
			check(t, os.WriteFile(filepath.Join(dir, filepath.Base(t.Name())+"-"+s.name+".png"), b.screenshot(t), 0o600))
		}
	}
	if backgrounds["light"] == backgrounds["dark"] {
		t.Errorf("the stylesheet does not apply: the background is %v", backgrounds)
	}
	text := evaluate[string](t, b, "document.body.innerText")
	for _, want := range texts {
		if !strings.Contains(text, want) {
			t.Errorf("the page does not show %q:\n%s", want, text)
		}
	}
	if n := evaluate[int](t, b, "document.querySelectorAll('script, img').length"); n != 0 {
		t.Errorf("a name became %d elements", n)
	}
	for _, part := range []string{"mean", "fitted", "limit"} {
		if evaluate[float64](t, b, "document.querySelector('.chart ."+part+"').getBoundingClientRect().width") < 10 {
			t.Errorf("the chart's %s line cannot be seen", part)
		}
	}
	if outside := slices.DeleteFunc(b.requests, func(r string) bool { return r == url || strings.HasPrefix(r, "data:") }); len(outside)+len(b.complaints) > 0 {
		t.Errorf("requests: %q\nconsole: %q", outside, b.complaints)
	}
}

func TestPage(t *testing.T) {
	cli, binary := build(t, "../../cmd/leakguard"), build(t, "./testdata/operator")
	b := startBrowser(t)
	leaking := startOperator(t, binary)
	leaking.freezeOnceNamed(t)
	live := leaking.page
	story := []string{"leak", "main.checkWebhook", "operator/main.go:", "TCP sockets to 127.0.0.1", "app:" + scriptTag}

	t.Run("live", func(t *testing.T) { inspect(t, b, live, story...) })

	t.Run("button", func(t *testing.T) {
		o := startOperator(t, binary)
		b.open(t, serve(t, `<!doctype html><form method="post" action="`+o.page+`"><button></button></form>`))
		b.click(t, "button")
		if status := evaluate[int](t, b, "performance.getEntriesByType('navigation')[0].responseStatus"); status != http.StatusForbidden {
			t.Errorf("a form on another origin got %d", status)
		}

		b.open(t, o.page)
		b.click(t, "button")
		dumps, err := filepath.Glob(filepath.Join(o.dir, "bundle-*-manual-*"))
		check(t, err)
		if at := evaluate[string](t, b, "location.href"); !strings.HasPrefix(at, o.page) || len(dumps) != 1 || b.complaints != nil {
			t.Errorf("the page's own button led to %s and wrote %v; console: %q", at, dumps, b.complaints)
		}
	})

	t.Run("bundle", func(t *testing.T) {
		download, page := filepath.Join(t.TempDir(), "bundle.zip"), filepath.Join(t.TempDir(), "report.html")
		check(t, os.WriteFile(download, get(t, live+"?format=zip"), 0o600))
		run(t, cli, "report", "--html", page, download)
		inspect(t, b, "file://"+page, append(story, "Open descriptors")...)
	})

	t.Run("analyze", func(t *testing.T) {
		var csv bytes.Buffer
		fmt.Fprintf(&csv, "time,steady,\"%s\"\n", strings.ReplaceAll(scriptTag, `"`, `""`))
		for i := range 600 {
			fmt.Fprintf(&csv, "%d,%d,%d\n", 1772366400+60*i, (100+i*i%7)<<20, (100+i/2+i*i%7)<<20)
		}
		recording, page := filepath.Join(t.TempDir(), "memory.csv"), filepath.Join(t.TempDir(), "report.html")
		check(t, os.WriteFile(recording, csv.Bytes(), 0o600))
		run(t, cli, "analyze", "--limit", "512Mi", "--html", page, recording)
		inspect(t, b, "file://"+page, scriptTag+" is leaking", "steady", "Time left")
	})

	t.Run("control", func(t *testing.T) {
		other := serve(t, "")
		b.open(t, serve(t, `<!doctype html><img src="`+other+`/"><svg><path d="MNaN"/></svg>`))
		if evaluate[int](t, b, "0"); !slices.Contains(b.requests, other+"/") || b.complaints == nil {
			t.Errorf("a page that misbehaves goes unnoticed: requests %q, console %q", b.requests, b.complaints)
		}
	})
}
