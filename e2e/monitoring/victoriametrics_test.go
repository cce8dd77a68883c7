//go:build e2e

package monitoring_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/metric/metrictest"
)

// serve starts one of VictoriaMetrics's programs on the loopback, and returns its URL.
func serve(t *testing.T, program string, args ...string) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.25.1:0", 1+os.Getpid()%250)) // an address of its own keeps the port free
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), program, append(args, "-httpListenAddr="+listener.Addr().String())...)
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: run make e2e", err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's end kills it
		if t.Failed() {
			t.Logf("log of %s:\n%s", program, &log)
		}
	})
	address := "http://" + listener.Addr().String()
	waitForAnswer(t, address+"/health", "OK")
	return address
}

func waitForAnswer(t *testing.T, address, want string) {
	t.Helper()
	metrictest.Eventually(t, want+" at "+address, func() bool {
		resp, err := http.Get(address)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return err == nil && strings.Contains(string(body), want)
	})
}

// Debian's release is too old to take OTLP, so it is given the exposition under the names that later ones store.
func TestVictoriaMetrics(t *testing.T) {
	store := serve(t, "victoria-metrics", "-storageDataPath="+t.TempDir(), "-search.disableCache")
	var samples strings.Builder
	for line := range strings.Lines(metrictest.Translate(exposition(t), metrictest.Dotted)) {
		for minutes := 1; minutes < 20 && line[0] != '#'; minutes++ {
			fmt.Fprintln(&samples, strings.TrimSpace(line), time.Now().Add(-time.Duration(minutes)*time.Minute).UnixMilli())
		}
	}
	resp, err := http.Post(store+"/api/v1/import/prometheus?extra_label=service.name=shop&extra_label=service.instance.id=pod-1", "text/plain", strings.NewReader(samples.String()))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	for _, expr := range panelQueries(t, "victoriametrics/dashboard.json") {
		waitForAnswer(t, store+"/api/v1/query?query="+url.QueryEscape(strings.ReplaceAll(expr, `service.name=~".*"`, `service.name=~"shop"`)), `"value":[`)
	}

	// The rules wait for minutes, and promtool has tested that.
	rules := regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(metrictest.ReadFile(t, dir+"/victoriametrics/alerts.yaml"), "")
	file := filepath.Join(t.TempDir(), "alerts.yaml")
	if err := os.WriteFile(file, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	// The store stands in for an Alertmanager, and refuses what it is sent.
	alerts := serve(t, "vmalert", "-rule="+file, "-datasource.url="+store, "-datasource.queryStep=5m", "-notifier.url="+store, "-evaluationInterval=1s")
	for _, description := range []string{
		"fds in pod-1 is leaking", "fds in pod-1 keeps growing", "memory in pod-1 stays close", "in pod-1 cannot read pids", "in pod-1 has stopped sampling",
	} {
		waitForAnswer(t, alerts+"/api/v1/alerts", description)
	}
}
