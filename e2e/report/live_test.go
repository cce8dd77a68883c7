//go:build e2e

package report

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/leakguard"
)

const scriptTag = `"><script>alert(document.title)</script><img src=x>`

func TestRunningLeak(t *testing.T) {
	b := useBrowser(t)
	o := startOperator(t, "-webhook", serve(t, "ok"), "-gauge", scriptTag, "-speedup", "200", "-dir", t.TempDir())
	o.await(t, "the leak's line", func(s leakguard.Status) bool {
		named := func(r leakguard.Resource) bool {
			f, _ := s.Finding(r)
			return f.Verdict == leakguard.Leak && len(f.Suspects) > 0 && f.Suspects[0].Function == "main.checkWebhook"
		}
		return named(leakguard.FDs) && named(leakguard.Goroutines)
	})
	// A copy holds still, however slow the browser is.
	page, _ := get(t, o.page)
	response, err := http.Post(o.page, "", nil)
	check(t, err)
	check(t, response.Body.Close())
	bundle, _ := get(t, o.page+"?format=zip")
	o.kill(t)

	for name, url := range map[string]string{"live": serve(t, string(page)), "bundle": pageOf(t, "report", write(t, "bundle.zip", bundle))} {
		t.Run(name, func(t *testing.T) {
			b.open(t, url)
			inspect(t, b, "are leaking", "Time left", "1024", "TCP sockets to 127.0.0.1", "main.checkWebhook", "operator/leaks.go:", "What to do", "response body")
			wantText(t, b, "body", "app:"+scriptTag)
			wantDrawn(t, b, ".chart .mean", ".chart .fitted", ".chart .limit")

			row := textOf(t, b, ".rows > .verdicts > li:first-child")
			if strings.Count(row, "throughout") != 1 || !strings.Contains(row, "Goroutines") || !strings.Contains(row, "File descriptors") {
				t.Errorf("the resources of one cause do not share one sentence: %s", row)
			}
			rate := regexp.MustCompile(`by (\S+ an? (?:hour|second))( on average)?`).FindStringSubmatch(row)
			if rate == nil {
				t.Fatalf("no rate in %q", row)
			}
			// Where the pace has varied, the sentence gives the average and says so.
			if rate[2] == "" {
				wantText(t, b, "#finding-1", "Growth "+rate[1])
			}

			backgrounds := map[string]bool{}
			for _, s := range []screen{dark, grey} {
				b.use(t, s)
				backgrounds[evaluate[string](t, b, "getComputedStyle(document.body).backgroundColor")] = true
				saveScreenshot(t, b, s)
			}
			if len(backgrounds) != 2 {
				t.Errorf("the dark scheme does not apply: %v", backgrounds)
			}
		})
	}
}

func TestGuardWithNoDir(t *testing.T) {
	b := useBrowser(t)
	b.open(t, startOperator(t).page)
	inspect(t, b, "Too early to say", "What to do")
	wantText(t, b, "#verdicts", "no dump", "no directory", "Options.Dir")
	wantNoText(t, b, "body", "Dump now", "Download")
}

func TestDownloadInASecondLife(t *testing.T) {
	b, dir := useBrowser(t), t.TempDir()
	first := startOperator(t, "-dir", dir)
	first.awaitRecord(t, dir, "a flight record", func(leakguard.Status) bool { return true })
	first.kill(t)
	second := startOperator(t, "-dir", dir)
	status := second.await(t, "the last life", func(s leakguard.Status) bool { return len(s.Lives) == 1 })

	b.open(t, second.page)
	inspect(t, b, "The last life ended abruptly", "No fatal limit was near", "may have been a sudden OOM kill", "OOMKilled", "kubectl logs --previous")
	wantNoText(t, b, "body", "most likely of")
	wantText(t, b, "nav", "Download the last life's bundle")
	wantDownload(t, b, "nav a[href*=zip]", status.Lives[0].Bundle)

	b.click(t, "button")
	wantText(t, b, "nav", "Download this life's bundle")
	wantDownload(t, b, "nav a[href*=zip]", second.await(t, "a bundle", func(s leakguard.Status) bool { return s.Bundle != "" }).Bundle)
	wantDownload(t, b, "#lives a[href*=zip]", status.Lives[0].Bundle)

	check(t, os.RemoveAll(status.Lives[0].Bundle))
	b.open(t, second.page)
	wantNoText(t, b, "#lives", "Download", "Evidence")
}

func TestStoppedGuard(t *testing.T) {
	b, o := useBrowser(t), startOperator(t, "-dir", t.TempDir())
	o.stopGuard(t)
	last := o.await(t, "its status", func(leakguard.Status) bool { return true }).Time
	b.open(t, o.page)
	inspect(t, b, "The guard has stopped", " ago", last.UTC().Format("2006-01-02 15:04:05"), "Nothing is watching", "What to do")
	wantNoText(t, b, "body", "Dump now")
}
