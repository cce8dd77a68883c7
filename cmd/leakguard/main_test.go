package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/analyze"
	"github.com/leakguard/go-leakguard/internal/testrig/apitest"
	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	exports  = "internal/series/testdata/"
	evidence = "../../internal/evidence/testdata/v1"
)

func command(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = run(args, console{strings.NewReader(stdin), &out, &errs})
	return code, out.String(), errs.String()
}

func TestEveryExportShowsTheLeak(t *testing.T) {
	files, _ := filepath.Glob(exports + "[a-z]*.*")
	if len(files) != 9 {
		t.Fatalf("found %q", files)
	}
	for _, file := range files {
		code, out, errs := command("", "analyze", "--json", file, "--limit", "1Gi")
		var status leakguard.Status
		if err := json.Unmarshal([]byte(out), &status); code != exitOK || err != nil || len(status.Findings) == 0 {
			t.Fatalf("%s: exit %d, %v, %s", file, code, err, errs)
		}
		for _, f := range status.Findings {
			ok := f.Verdict == leakguard.Stable
			if f.Name != "widget-v1" {
				ok = f.Verdict == leakguard.Leak && math.Abs(*f.RatePerHour/(25<<20)-1) < 0.1 && f.LimitAt.After(status.Time)
			}
			if !ok {
				t.Errorf("%s: %s is %s: %s", file, f.Name, f.Verdict, f.Reason)
			}
		}
		if restarted := strings.Contains(file, "two-lives"); restarted != (len(status.Lives) == 1) {
			t.Errorf("%s: %d earlier lives", file, len(status.Lives))
		}
	}
}

func TestCommands(t *testing.T) {
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"", exitError, "Usage:"},
		{"help", exitOK, "Exit codes:"},
		{"help report", exitOK, "BUNDLE"},
		{"analyze --help", exitOK, "Examples:"},
		{"version", exitOK, "leakguard "},
		{"analize", exitError, "unknown command"},
		{"analyze --limt 1Gi", exitError, "limt"},
		{"analyze -- --json", exitError, "open --json"},
		{"analyze --json --events", exitError, "choose one"},
		{"analyze --since 14d", exitError, "need --prometheus"},
		{"analyze --prometheus localhost --query up", exitError, "needs a URL"},
		{"analyze --caution 9", exitError, "0.5 to 4"},
		{"analyze .", exitError, "is a directory"},
		{"analyze", exitError, "standard input: it is empty"},
		{"analyze @/two-lives.csv --limit 1Gi", exitOK, "Life 1 ended after"},
		{"analyze @/long-form.csv --limit 1Gi --fail-on-leak", exitLeak, "25 MiB/h"},
		{"analyze @/long-form.csv --limit 1Gi --fail-on-leak --events", exitLeak, `"verdict":"leak"`},
		{"analyze @/long-form.csv --limit 1Gi --fail-on-leak --series widget-v1", exitOK, "stable"},
		{"analyze @/query-range.json --limit 1Gi --by namespace", exitOK, "1 of 2"},
		{"analyze @/query-range.json --by version", exitError, `they have "namespace", "pod"`},
		{"analyze @/clean.csv --html -", exitOK, "<svg"},
		{"report " + evidence, exitOK, "## fds leak"},
		{"report " + evidence + " --html -", exitOK, "<svg"},
		{"report", exitError, "one bundle"},
		{"report no-such-bundle", exitError, "no-such-bundle"},
	} {
		code, out, errs := command("", strings.Fields(strings.ReplaceAll(c.args, "@/", exports))...)
		if c.code == exitError {
			out = errs
		}
		if code != c.code || !strings.Contains(out, c.says) {
			t.Errorf("leakguard %s: exit %d, want %d and %q; it said %.300s", c.args, code, c.code, c.says, out+errs)
		}
	}
}

func TestGroupsInJSON(t *testing.T) {
	_, out, errs := command("", "analyze", "--json", "--by", "pod", "--limit", "1Gi", exports+"kubectl-top.txt")
	var got struct{ Groups []analyze.Group }
	if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Groups) != 2 {
		t.Fatalf("%v: %s%s", err, out, errs)
	}
	if v1, v2 := got.Groups[0], got.Groups[1]; v1.Value != "widget-v1" || v1.Leaking != 0 || v2.Leaking != 1 || v2.MedianRatePerHour < 20<<20 {
		t.Errorf("got %+v", got.Groups)
	}
}

func TestHTMLOverwritesOnlyPages(t *testing.T) {
	dir := t.TempDir()
	data, page := filepath.Join(dir, "a.csv"), filepath.Join(dir, "a.html")
	const csv = "time,<script>\n1767225600,1\n"
	if err := os.WriteFile(data, []byte(csv), 0o600); err != nil {
		t.Fatal(err)
	}
	code, _, _ := command(csv, "analyze", "--html", data)
	if kept, _ := os.ReadFile(data); code != exitError || string(kept) != csv {
		t.Errorf("exit %d, and the data is now %.40q", code, kept)
	}
	for range 2 {
		code, _, errs := command("", "analyze", data, "--html", page)
		if html, _ := os.ReadFile(page); code != exitOK || !bytes.Contains(html, []byte("&lt;script&gt;")) {
			t.Errorf("exit %d, %s; the page has %d bytes", code, errs, len(html))
		}
	}
}

func TestControlCharactersStayOffTheTerminal(t *testing.T) {
	const name = "a\x1b]0;title\a\u009b\u202e\x7fz"
	for _, args := range []string{"", "--json", "--events", "--by pod", "--series x", "--limit 1"} {
		_, out, errs := command("time,pod,value\n1767225600,"+name+",3e8\n", append([]string{"analyze"}, strings.Fields(args)...)...)
		if text := out + errs; strings.ContainsAny(text, "\x1b\a\u009b\u202e\x7f") || !strings.Contains(text, "title") {
			t.Errorf("%s: %q", args, text)
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/analyze.md")
	if err != nil {
		t.Fatal(err)
	}
	new(request).flags(nil).VisitAll(func(f *flag.Flag) {
		if !strings.Contains(analyzeHelp, "\n  --"+f.Name+" ") || !bytes.Contains(manual, []byte("--"+f.Name)) {
			t.Errorf("--%s is missing from the help or the manual", f.Name)
		}
	})
}

func TestFlagsAreAsRecorded(t *testing.T) {
	var lines []string
	new(request).flags(nil).VisitAll(func(f *flag.Flag) { lines = append(lines, "analyze --"+f.Name) })
	new(inspectRequest).flags().VisitAll(func(f *flag.Flag) { lines = append(lines, "inspect --"+f.Name) })
	new(watchRequest).flags().VisitAll(func(f *flag.Flag) { lines = append(lines, "watch --"+f.Name) })
	apitest.Check(t, "../../api/flags.txt", lines)
}

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for s, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "14d": 14 * day, "1.5d": 36 * time.Hour, "1w1d12h": 8*day + 12*time.Hour,
		"": 0, "14": 0, "-1d": 0, "0s": 0, "d": 0, "NaNd": 0, "9999w": 0,
	} {
		if got, err := parseDuration(s); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v", s, got, err)
		}
	}
}

func TestVersionOf(t *testing.T) {
	dirty := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"}}
	for want, info := range map[string]*debug.BuildInfo{
		"(unknown)": nil,
		"v1.2.3":    {Main: debug.Module{Version: "v1.2.3"}},
		"(devel)":   {Main: debug.Module{Version: "v1.2.3", Replace: &debug.Module{Path: "../fork"}}},
		"(devel) (commit 0123456789ab, modified)": {Settings: dirty},
	} {
		if got := versionOf(info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgressShowsOnlyForLongWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for takes, shown := range map[time.Duration]bool{progressAfter / 2: false, 2 * progressAfter: true} {
			var p progress
			var out bytes.Buffer
			p.read.Store(2_500_000)
			stop := p.show(&out)
			time.Sleep(takes)
			stop()
			stop()
			if s := out.String(); shown != (s != "") || shown && (!strings.Contains(s, "2.5 million") || !strings.HasSuffix(s, strings.Repeat(" ", 40)+"\r")) {
				t.Errorf("after %v: %q", takes, s)
			}
		}
	})
}

// BenchmarkScaling runs the whole command on one series of 1 and of 10 million points.
func BenchmarkScaling(b *testing.B) {
	sizes := [2]int{1_000_000, 10_000_000}
	var inputs [2]string
	for i, n := range sizes {
		csv := []byte("time,memory\n")
		for j := range n {
			csv = fmt.Appendf(csv, "%d,%d\n", 1767225600+j, 200<<20+50*j+j*j%97<<16)
		}
		inputs[i] = string(csv)
	}
	timed := func(input string) time.Duration {
		start := time.Now()
		if code, _, errs := command(input, "analyze", "--limit", "1Gi"); code != exitOK {
			b.Fatal(errs)
		}
		return time.Since(start)
	}
	var small, large time.Duration
	for b.Loop() {
		// Five small runs on each side of the large one even out a noisy machine.
		for i := range 10 {
			if small += timed(inputs[0]) / 10; i == 4 {
				large += timed(inputs[1])
			}
		}
	}
	b.ReportMetric(small.Seconds()/float64(b.N), "s/1M")
	b.ReportMetric(large.Seconds()/float64(b.N), "s/10M")
	b.ReportMetric(float64(large)/float64(small), "ratio")
}
