package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

func analyzed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	code, out, errs := command(stdin, append([]string{"analyze", "--limit", "1Gi"}, args...)...)
	if code != exitOK {
		t.Fatalf("exit %d: %s", code, errs)
	}
	return out
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest, found := text, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or comes too early, in:\n%.3000s", part, text)
		}
	}
}

func TestTableAndSummaryPutWhatNeedsAttentionFirst(t *testing.T) {
	table := analyzed(t, "", "testdata/sixty-pods.csv")
	wantInOrder(t, table, "cx8vh", "vv6b6", "nq2h5", "rclps", "died 15m ago", "gktwq", "died 2h55m ago", "mzj7d", "last seen 30h ago", "stable")
	_, vanished, _ := strings.Cut(table, "mzj7d: ")
	if vanished, _, _ = strings.Cut(vanished, "\nwidget"); strings.Contains(vanished, "reaches") || !strings.Contains(vanished, "last seen 30h ago") {
		t.Errorf("of a pod that has vanished: %s", vanished)
	}

	var status leakguard.Status
	if err := json.Unmarshal([]byte(analyzed(t, "", "--json", "testdata/sixty-pods.csv")), &status); err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, status.Markdown(), "rclps died at its limit", "| Resource", "cx8vh", "rclps", "died ", "mzj7d", "last seen 30h ago", "stable", "mzj7d: leak", "It was last seen 30h ago")
}

func TestADeathShowsFromTheFirstSampleAfterIt(t *testing.T) {
	data, err := os.ReadFile("testdata/just-killed.csv")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	for cut, when := range []string{"15m ago", "10m ago", "5m ago", "a moment ago"} {
		table := analyzed(t, strings.Join(lines[:len(lines)-cut], "\n"))
		wantInOrder(t, table, "widget-v2", "died "+when, "widget-v1", "It died at its limit "+when+", still rising")
		if strings.Contains(table, "reaches") {
			t.Errorf("it has a countdown:\n%s", table)
		}
	}
}

func TestASeriesSampledSeldomHasNotEnded(t *testing.T) {
	csv := "time,pod,memory_bytes\n"
	for minute := range 1490 {
		csv += fmt.Sprintf("%d,often,%d\n", 1767225600+60*minute, 200<<20)
		if minute%60 == 0 {
			csv += fmt.Sprintf("%d,hourly,%d\n", 1767225600+60*minute, 200<<20)
		}
	}
	if table := analyzed(t, csv); strings.Contains(table, "last seen") || !strings.Contains(table, "hourly") {
		t.Error(table)
	}
}

func TestTheOnlySeriesOfAQueryMayHaveEnded(t *testing.T) {
	until := time.Date(2026, 1, 3, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name          string
		riseMiB       float64
		headline, row string
	}{
		{"at its limit", 820, "widget died at its limit 2h ago, still rising", "died 2h ago"},
		{"while leaking", 500, "widget was leaking, and was last seen 2h ago", "last seen 2h ago"},
		{"level", 0, "Every series has ended, and the latest was last seen 2h ago", "last seen 2h ago"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const minutes = 22 * 60
			var values [][2]any
			for i := range minutes + 1 {
				values = append(values, [2]any{until.Unix() - 24*3600 + 60*int64(i), strconv.Itoa(int((200 + c.riseMiB*float64(i)/minutes) * (1 << 20)))})
			}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_ = json.NewEncoder(w).Encode(map[string]any{"status": "success", "data": map[string]any{
					"resultType": "matrix", "result": []any{map[string]any{"metric": map[string]string{"pod": "widget", "version": "v2"}, "values": values}},
				}})
			}))
			defer server.Close()
			args := []string{"--prometheus", server.URL, "--query", "process_resident_memory_bytes", "--since", "1d", "--until", until.Format(time.RFC3339), "--by", "version"}
			wantInOrder(t, analyzed(t, "", args...), "widget", c.row, "VERSION", c.row)
			wantInOrder(t, analyzed(t, "", append(args, "--json")...), `"time": "2026-01-03T00:00:00Z"`, `"last_seen": "2026-01-02T22:00:00Z"`)
			wantInOrder(t, analyzed(t, "", append(args, "--html", "-")...), "<title>", "process_resident_memory_bytes", "<h1>"+c.headline)
		})
	}
}
