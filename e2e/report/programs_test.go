//go:build e2e

package report

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
)

// The programs that TestMain builds, and the directory that lasts as long as it does.
var cli, operatorBinary, workDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "leakguard-report-")
	if err != nil {
		log.Fatal(err)
	}
	cli, operatorBinary, workDir = filepath.Join(dir, "leakguard"), filepath.Join(dir, "operator"), dir
	ctx := context.Background()
	err = errors.Join(vm.Build(ctx, "../../cmd/leakguard", cli), vm.Build(ctx, "./testdata/operator", operatorBinary))
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		log.Print(err)
	}
	if chromium != nil {
		chromium.stop()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// pageOf runs the command with --html, and returns the page's URL.
func pageOf(t *testing.T, args ...string) string {
	t.Helper()
	page := filepath.Join(t.TempDir(), "report.html")
	if out, err := exec.Command(cli, append(args, "--html", page)...).CombinedOutput(); err != nil {
		t.Fatalf("leakguard %q: %v\n%s", args, err, out)
	}
	return "file://" + page
}

func write(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func serve(t *testing.T, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	return server.URL
}

func get(t *testing.T, url string) ([]byte, http.Header) {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if check(t, err); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", url, response.Status, body)
	}
	return body, response.Header
}

// An operator is a running testdata/operator.
type operator struct {
	page   string
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
}

func startOperator(t *testing.T, args ...string) operator {
	cmd := exec.Command(operatorBinary, args...)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	o := operator{cmd: cmd, stdin: stdin, stdout: bufio.NewReader(stdout)}
	_, err = fmt.Fscanln(o.stdout, &o.page)
	check(t, err)
	o.await(t, "a sample", func(s leakguard.Status) bool { return s.Health.Samples > 0 })
	return o
}

func (o operator) await(t *testing.T, what string, done func(leakguard.Status) bool) leakguard.Status {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		var status leakguard.Status
		body, _ := get(t, o.page+"?format=json")
		if check(t, json.Unmarshal(body, &status)); done(status) {
			return status
		}
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s:\n%s", what, status.Markdown())
		}
	}
}

// awaitRecord waits until the only life in a directory has written a flight record with such a status.
func (o operator) awaitRecord(t *testing.T, dir, what string, done func(leakguard.Status) bool) {
	t.Helper()
	o.await(t, what, func(leakguard.Status) bool {
		records, _ := filepath.Glob(filepath.Join(dir, "life-*.record.json"))
		if len(records) == 0 {
			return false
		}
		var status leakguard.Status
		c, err := evidence.ReadRecord(records[0])
		return err == nil && json.Unmarshal(c.Status, &status) == nil && done(status)
	})
}

func (o operator) stopGuard(t *testing.T) {
	_, err := fmt.Fprintln(o.stdin)
	check(t, err)
	_, err = o.stdout.ReadString('\n')
	check(t, err)
}

func (o operator) kill(t *testing.T) {
	check(t, o.cmd.Process.Kill())
	_ = o.cmd.Wait() // it reports the kill
}
