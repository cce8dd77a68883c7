//go:build e2e

package report

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const statusOfPage = "performance.getEntriesByType('navigation')[0].responseStatus"

func wantStatus(t *testing.T, b *browser, want int) {
	t.Helper()
	if got := evaluate[int](t, b, statusOfPage); got != want {
		t.Errorf("the status is %d, want %d", got, want)
	}
}

// wantDownload follows a link, which must give the bundle in dir.
func wantDownload(t *testing.T, b tab, selector, dir string) {
	t.Helper()
	_, header := get(t, evaluate[string](t, b, "document.querySelector(`"+selector+"`).href"))
	if got := header.Get("Content-Disposition"); !strings.Contains(got, `"`+filepath.Base(dir)+`.zip"`) {
		t.Errorf("%s gives %s, want %s", selector, got, dir)
	}
}

// onlyDump returns the one bundle that was written on demand.
func onlyDump(t *testing.T, dir string) string {
	t.Helper()
	dumps, err := filepath.Glob(filepath.Join(dir, "bundle-*-manual-*"))
	if check(t, err); len(dumps) != 1 {
		t.Fatalf("want one dump, got %v", dumps)
	}
	return dumps[0]
}

// followLinkAndReturn goes to the last card, as a reader does with "Details", and scrolls up again.
const followLinkAndReturn = `([...document.querySelectorAll('a[href^="#"]')].at(-1).click(), (y => (scrollTo(0, 0), y))(scrollY))`

func TestDumpButton(t *testing.T) {
	// A file is in the directory's way at first.
	b, obstacle := useBrowser(t), write(t, "a-file", nil)
	dir := filepath.Join(obstacle, "evidence")
	o := startOperator(t, "-dir", dir)

	t.Run("other-site", func(t *testing.T) {
		b.open(t, serve(t, `<!doctype html><form method="post" action="`+o.page+`"><button></button></form>`))
		b.click(t, "button")
		wantStatus(t, b, http.StatusForbidden)
	})

	// press answers the same from anywhere on the page.
	press := func(t *testing.T) (status int) {
		b.use(t, phone)
		b.open(t, o.page)
		if evaluate[float64](t, b, followLinkAndReturn) == 0 {
			t.Fatal("the link did not scroll the page")
		}
		b.click(t, "button")
		wantInView(t, b, ".reply")
		return evaluate[int](t, b, statusOfPage)
	}
	t.Run("failure", func(t *testing.T) {
		for range 2 {
			if status := press(t); status != http.StatusInternalServerError {
				t.Errorf("the status is %d", status)
			}
		}
		inspect(t, b, "The dump failed", "not a directory", "Back to the report")
		b.click(t, ".reply a")
		wantStatus(t, b, http.StatusOK)
		wantNoText(t, b, "body", "The dump failed")
	})
	t.Run("success", func(t *testing.T) {
		check(t, os.Remove(obstacle))
		// The guard tries a directory that has failed once a second.
		for deadline := time.Now().Add(patience); press(t) == http.StatusInternalServerError && time.Now().Before(deadline); {
			time.Sleep(200 * time.Millisecond)
		}
		wantStatus(t, b, http.StatusOK)
		inspect(t, b, "The bundle is written", filepath.Base(onlyDump(t, dir)))
		wantDownload(t, b, ".reply a", onlyDump(t, dir))
	})
	t.Run("deleted", func(t *testing.T) {
		check(t, os.RemoveAll(onlyDump(t, dir)))
		b.load(t, "Page.reload", nil)
		inspect(t, b, "That bundle has since been deleted")
		wantNoText(t, b, "body", "Download")
	})
}

func TestDoubleClickOnDump(t *testing.T) {
	b, dir := useBrowser(t), t.TempDir()
	page, err := url.Parse(startOperator(t, "-dir", dir).page)
	check(t, err)
	// The answer to the first click is held back, so that the second cancels it.
	var posts atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(page)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && posts.Add(1) == 1 {
			select {
			case <-r.Request.Context().Done():
			case <-time.After(3 * time.Second): // on a busy machine, this may be the answer to the second
			}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()

	b.open(t, server.URL+"/")
	b.load(t, "Runtime.evaluate", object{"expression": "(button => (button.click(), setTimeout(() => button.click(), 300)))(document.querySelector('button'))"})
	inspect(t, b, "The bundle is written", filepath.Base(onlyDump(t, dir)))
	wantDownload(t, b, ".reply a", onlyDump(t, dir))
}
