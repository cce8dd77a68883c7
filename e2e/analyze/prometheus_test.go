//go:build e2e

// Package analyze runs the built command against a real Prometheus.
package analyze

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	mib   = 1 << 20
	start = 1767225600
	hours = 20 // at a step of 5 s, 14,401 points: more than one query may return
)

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v: run make e2e", err)
	}
	return path
}

func mustRun(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(t *testing.T) string {
	t.Helper()
	bin := filepath.Join(t.TempDir(), "leakguard")
	mustRun(t, "go", "build", "-o", bin, "../../cmd/leakguard")
	return bin
}

// recording has two pods of v1, which is healthy, and two of v2, which leaks 25 MiB an hour.
func recording() string {
	var b strings.Builder
	b.WriteString("# TYPE process_resident_memory_bytes gauge\n")
	for pod, rate := range []int{0, 0, 25, 25} {
		for s := 0; s <= hours*3600; s += 15 {
			fmt.Fprintf(&b, "process_resident_memory_bytes{pod=\"widget-%d\",version=\"v%d\"} %d %d\n",
				pod, 1+pod/2, (200+s%7)*mib+int(float64(rate*mib)*float64(s)/3600), start+s)
		}
	}
	return b.String() + "# EOF\n"
}

// prometheus starts a server on loopback that holds the recording.
func prometheus(t *testing.T) *url.URL {
	t.Helper()
	data := t.TempDir()
	mustRun(t, tool(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=72h", write(t, "metrics", recording()), data)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := &url.URL{Scheme: "http", Host: free.Addr().String()}
	free.Close()

	var log bytes.Buffer
	server := exec.Command(tool(t, "prometheus"), "--config.file="+write(t, "prometheus.yml", "{}"),
		"--storage.tsdb.path="+data, "--storage.tsdb.retention.time=100y", "--web.listen-address="+address.Host)
	server.Stderr = &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = server.Wait(); close(exited) }()
	stop := func() { _ = server.Process.Kill(); <-exited }
	t.Cleanup(stop)
	for deadline := time.After(time.Minute); ; {
		if status, _ := get(address.String() + "/-/ready"); status == http.StatusOK {
			return address
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		stop()
		t.Fatalf("Prometheus did not get ready:\n%s", &log)
	}
}

func get(address string) (status int, body string) {
	resp, err := http.Get(address)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func analyze(t *testing.T, bin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), bin, append([]string{"analyze"}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), errs.String()
}

func TestPrometheus(t *testing.T) {
	bin, server := build(t), prometheus(t)
	end := time.Unix(start+hours*3600, 0).UTC()
	rangeQuery := func(step int) string {
		return fmt.Sprintf("%s/api/v1/query_range?query=process_resident_memory_bytes&start=%d&end=%d&step=%d", server, start, end.Unix(), step)
	}
	if status, body := get(rangeQuery(5)); status != http.StatusBadRequest || !strings.Contains(body, "11,000") {
		t.Fatalf("the range should need paging, but one query gave %d %.200s", status, body)
	}

	// Prometheus checks no tokens itself; a proxy in front of it does.
	var pages atomic.Int32
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer open-sesame" || r.Header.Get("X-Scope-OrgID") != "tenant-1" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		pages.Add(1)
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(w, r)
	}))
	defer gate.Close()
	token := write(t, "token", "open-sesame\n")
	ask := func(query string, args ...string) (int, string, string) {
		return analyze(t, bin, append([]string{"--prometheus", gate.URL, "--token-file", token, "--header", "X-Scope-OrgID: tenant-1", "--query", query,
			"--since", fmt.Sprint(hours, "h"), "--until", end.Format(time.RFC3339), "--limit", "1Gi"}, args...)...)
	}

	code, out, errs := ask("process_resident_memory_bytes", "--step", "5s", "--by", "version", "--json", "--fail-on-leak")
	var got struct {
		leakguard.Status
		Groups []struct {
			Value   string
			Leaking int
			Rate    float64 `json:"median_rate_per_hour"`
		}
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil || code != 1 || len(got.Findings) != 4 || len(got.Groups) != 2 {
		t.Fatalf("exit %d, %v:\n%s%s", code, err, out, errs)
	}
	if v1, v2 := got.Groups[0], got.Groups[1]; v1.Leaking != 0 || v2.Leaking != 2 || math.Abs(v2.Rate/(25*mib)-1) > 0.05 {
		t.Errorf("groups: %+v", got.Groups)
	}
	if pages.Load() != 2 || !got.Time.Equal(end) {
		t.Errorf("%d pages, up to %v", pages.Load(), got.Time)
	}

	// A saved answer and a live one tell the same story.
	_, saved := get(rangeQuery(15))
	_, fromFile, _ := analyze(t, bin, "--limit", "1Gi", write(t, "saved.json", saved))
	if _, live, errs := ask("max by (pod) (process_resident_memory_bytes)"); live != fromFile || !strings.Contains(live, "widget-3: leak") {
		t.Errorf("live:\n%s%s\nsaved:\n%s", live, errs, fromFile)
	}

	for query, says := range map[string]string{"sum(": "parse error", "absent_metric": "matches no series", "up[5m]": "invalid expression type"} {
		if code, _, errs := ask(query); code != 2 || !strings.Contains(errs, says) {
			t.Errorf("%s: exit %d, %s", query, code, errs)
		}
	}
	if code, _, errs := ask("up", "--token-file", write(t, "token", "wrong")); code != 2 || !strings.Contains(errs, "401") {
		t.Errorf("a wrong token: exit %d, %s", code, errs)
	}
}
