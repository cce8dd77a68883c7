package httpguard

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/report"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/leakguard"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts leakguard.Options) *leakguard.Guard {
	t.Helper()
	opts.Logger, opts.DisableTrace = slog.New(slog.DiscardHandler), true
	guard, err := leakguard.Start(t.Context(), opts)
	check(t, err)
	t.Cleanup(guard.Stop)
	return guard
}

// ask sends a request with headers given as name, value, name, value.
func ask(h http.Handler, method, target string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestRoutes(t *testing.T) {
	guard := start(t, leakguard.Options{Dir: t.TempDir()})
	h := Handler(guard)
	for _, tt := range []struct {
		method, target, accept string
		code                   int
		contentType, body      string
	}{
		{"GET", "/", "", 200, "text/html", "<h1>"},
		{"GET", "/any/path", "text/html,application/json", 200, "text/html", "Dump now"},
		{"GET", "/", "application/json", 200, "application/json", `"findings"`},
		{"GET", "/?format=json", "text/html", 200, "application/json", `"resource": "heap"`},
		{"GET", "/?format=markdown", "", 200, "text/plain", "| heap |"},
		{"GET", "/?format=zip", "", 404, "text/plain", "no bundle yet"},
		{"GET", "/?format=<b>", "", 400, "text/plain", "html, json, markdown or zip"},
		{"HEAD", "/", "", 200, "text/html", ""},
		{"DELETE", "/", "", 405, "text/plain", "use GET"},
	} {
		w := ask(h, tt.method, tt.target, "Accept", tt.accept)
		if w.Code != tt.code || !strings.HasPrefix(w.Header().Get("Content-Type"), tt.contentType) || !strings.Contains(w.Body.String(), tt.body) {
			t.Errorf("%s %s: %d %s\n%.200s", tt.method, tt.target, w.Code, w.Header().Get("Content-Type"), w.Body)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s %s has the policy %q", tt.method, tt.target, policy)
		}
	}
	if dir := guard.Status().Bundle; dir != "" {
		t.Errorf("reading wrote %s", dir)
	}
}

func TestAnyMount(t *testing.T) {
	guard := start(t, leakguard.Options{Dir: t.TempDir()})
	mux := http.NewServeMux()
	mux.Handle("/exact", Handler(guard))
	mux.Handle("/tree/", Handler(guard))
	mux.Handle("/stripped/", http.StripPrefix("/stripped", Handler(guard)))
	mux.Handle("/all/stripped", http.StripPrefix("/all/stripped", Handler(guard)))
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, path := range []string{"/exact", "/tree/", "/stripped/", "/all/stripped"} {
		r, err := http.NewRequest(http.MethodPost, server.URL+path, nil)
		check(t, err)
		r.Header.Set("Accept", "text/html")
		response, err := server.Client().Do(r)
		check(t, err)
		page, err := io.ReadAll(response.Body)
		check(t, err)
		check(t, response.Body.Close())
		if response.Request.URL.Path != path || !strings.Contains(string(page), filepath.Base(guard.Status().Bundle)) {
			t.Errorf("the button at %s leads to %s: %s", path, response.Request.URL, response.Status)
		}
	}
}

func TestDumpAndDownload(t *testing.T) {
	guard := start(t, leakguard.Options{Dir: t.TempDir()})
	h := Handler(guard)
	var dumped struct{ Bundle string }
	check(t, json.Unmarshal(ask(h, "POST", "/").Body.Bytes(), &dumped))

	w := ask(h, "GET", "/?format=zip")
	name := filepath.Base(dumped.Bundle) + ".zip"
	if got := w.Header().Get("Content-Disposition"); got != `attachment; filename="`+name+`"` {
		t.Errorf("Content-Disposition = %s", got)
	}
	saved := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(saved, w.Body.Bytes(), 0o600))
	if page, _, err := report.Load(saved); err != nil || len(page.Status.Findings) == 0 {
		t.Errorf("the download reads as %+v, %v", page.Status, err)
	}

	check(t, os.RemoveAll(dumped.Bundle))
	if w := ask(h, "GET", "/?format=zip"); w.Code != http.StatusNotFound || w.Header().Get("Content-Disposition") != "" {
		t.Errorf("a deleted bundle: %d %s", w.Code, w.Body)
	}
}

func TestDownloadAfterAKill(t *testing.T) {
	dir := t.TempDir()
	earlier, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
	check(t, err)
	check(t, earlier.SaveRecord(evidence.Record{}))
	check(t, earlier.Close())

	guard := start(t, leakguard.Options{Dir: dir})
	for guard.Status().Lives == nil { // Start does not wait for a slow disk
		time.Sleep(time.Millisecond)
	}
	if w := ask(Handler(guard), "GET", "/?format=zip"); !strings.Contains(w.Header().Get("Content-Disposition"), "abrupt") {
		t.Errorf("%d %v", w.Code, w.Header())
	}
}

func TestDownloadByName(t *testing.T) {
	dir := t.TempDir()
	guard := start(t, leakguard.Options{Dir: dir})
	dump := func(g *leakguard.Guard) string {
		bundle, err := g.Dump(t.Context())
		check(t, err)
		return filepath.Base(bundle)
	}
	older, newer, neighbours := dump(guard), dump(guard), dump(start(t, leakguard.Options{Dir: dir}))
	h := Handler(guard)
	for name, ours := range map[string]bool{older: true, newer: true, neighbours: false, "../" + older: false, "notes": false} {
		w := ask(h, "GET", "/?format=zip&bundle="+name)
		if served := strings.Contains(w.Header().Get("Content-Disposition"), name); served != ours || (!ours && w.Code != http.StatusNotFound) {
			t.Errorf("%s: %d %v", name, w.Code, w.Header())
		}
		if confirmed := strings.Contains(ask(h, "GET", "/?dumped="+name).Body.String(), "The bundle is written"); confirmed != ours {
			t.Errorf("%s: confirmed is %t", name, confirmed)
		}
	}
}

func TestBrowsersAndProgramsGetTheSameStatus(t *testing.T) {
	stopped := start(t, leakguard.Options{Dir: t.TempDir()})
	stopped.Stop()
	noDir := start(t, leakguard.Options{})
	for _, c := range []struct {
		guard                *leakguard.Guard
		method, target, says string
		code                 int
	}{
		{noDir, "POST", "/", "nowhere to write", http.StatusConflict},
		{noDir, "GET", "/?format=zip", "no bundle yet", http.StatusNotFound},
		{stopped, "POST", "/", "not running", http.StatusServiceUnavailable},
	} {
		for accept, want := range map[string]string{"text/html": "text/html", "*/*": "text/plain"} {
			w := ask(Handler(c.guard), c.method, c.target, "Accept", accept)
			if got := w.Header().Get("Content-Type"); w.Code != c.code || !strings.HasPrefix(got, want) || !strings.Contains(w.Body.String(), c.says) {
				t.Errorf("%s %s for %s: %d %s, want %d and %q", c.method, c.target, accept, w.Code, got, c.code, c.says)
			}
		}
	}
}

func TestSummaryOfAStoppedGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := start(t, leakguard.Options{})
		time.Sleep(time.Minute)
		guard.Stop()
		time.Sleep(3 * time.Hour)
		if got := ask(Handler(guard), "GET", "/?format=markdown").Body.String(); !strings.HasPrefix(got, "> The guard has stopped. This is what it last saw, 3h ago.") {
			t.Error(got)
		}
	})
}

func TestDirFromTheEnvironmentAllowsDumps(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LEAKGUARD_DIR", dir)
	guard := start(t, leakguard.Options{})
	if guard.Dir() != dir || !strings.Contains(ask(Handler(guard), "GET", "/").Body.String(), "Dump now") {
		t.Errorf("Dir is %q, or the page has no button", guard.Dir())
	}
}

func TestDumpsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Handler(start(t, leakguard.Options{Dir: t.TempDir()}))
		var allowed atomic.Int32
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				if ask(h, "POST", "/").Code == http.StatusOK {
					allowed.Add(1)
				}
			})
		}
		if wg.Wait(); allowed.Load() != 1 {
			t.Errorf("%d of 10 at once were allowed", allowed.Load())
		}
		time.Sleep(dumpInterval - 1500*time.Millisecond)
		if w := ask(h, "POST", "/"); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "2" {
			t.Errorf("too early: %d, retry after %q", w.Code, w.Header().Get("Retry-After"))
		}
		time.Sleep(2 * time.Second)
		if w := ask(h, "POST", "/"); w.Code != http.StatusOK {
			t.Errorf("after the wait: %d %s", w.Code, w.Body)
		}
	})
}

func TestASecondClickGetsTheBundleOfTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := start(t, leakguard.Options{Dir: t.TempDir()})
		h := Handler(guard)
		// A request that has been cancelled may or may not get its turn.
		cancelled, cancel := context.WithCancel(t.Context())
		for cancel(); guard.Status().Bundle == ""; {
			w := httptest.NewRecorder()
			if h.ServeHTTP(w, httptest.NewRequestWithContext(cancelled, "POST", "/", nil)); w.Code == http.StatusTooManyRequests {
				t.Fatal("a turn was used, and no bundle written")
			}
		}
		name := filepath.Base(guard.Status().Bundle)
		for accept, want := range map[string]string{"text/html": "bundle=" + name + `">Download it`, "*/*": name} {
			if w := ask(h, "POST", "/", "Accept", accept); w.Code != http.StatusTooManyRequests || !strings.Contains(w.Body.String(), want) {
				t.Errorf("for %s: %d, without %q", accept, w.Code, want)
			}
		}
	})
}

func TestPostsFromOtherSitesAreRefused(t *testing.T) {
	guard := start(t, leakguard.Options{Dir: t.TempDir()})
	h := Handler(guard)
	for _, header := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"},
	} {
		if w := ask(h, "POST", "/", header...); w.Code != http.StatusForbidden || guard.Status().Bundle != "" {
			t.Errorf("with %v: %d", header, w.Code)
		}
	}
	if w := ask(h, "POST", "/", "Sec-Fetch-Site", "same-origin"); w.Code != http.StatusOK {
		t.Errorf("from the page itself, whose turn the others must not have used: %d %s", w.Code, w.Body)
	}
}

func TestGuardThatCannotDump(t *testing.T) {
	h := Handler(start(t, leakguard.Options{}))
	for range 2 {
		if w := ask(h, "POST", "/"); w.Code != http.StatusConflict || !strings.Contains(w.Body.String(), "Options.Dir") {
			t.Errorf("with no Dir: %d %s", w.Code, w.Body)
		}
	}
	stopped := start(t, leakguard.Options{Dir: t.TempDir()})
	stopped.Stop()
	if h := Handler(stopped); ask(h, "POST", "/").Code != http.StatusServiceUnavailable || ask(h, "GET", "/").Code != http.StatusOK {
		t.Error("a stopped guard should refuse a dump, and still show its page")
	}
}

func TestGuardThatIsSwitchedOff(t *testing.T) {
	t.Setenv("LEAKGUARD_DISABLE", "1")
	guard := start(t, leakguard.Options{Dir: t.TempDir()})
	h := Handler(guard)
	if w := ask(h, "GET", "/"); !strings.Contains(w.Body.String(), "<h1>The guard is switched off") {
		t.Errorf("the page: %d %s", w.Code, w.Body)
	}
	for request, want := range map[string]int{"GET ?format=json": 200, "GET ?format=markdown": 200, "GET ?format=zip": 404, "POST ": 503} {
		if method, query, _ := strings.Cut(request, " "); ask(h, method, "/"+query).Code != want {
			t.Errorf("%s does not give %d", request, want)
		}
	}
	check(t, Readiness(guard)(nil))
}

func TestReadinessGoesOffBeforeShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 500
		shutdown := make(chan struct{})
		guard := start(t, leakguard.Options{
			Limits:  map[leakguard.Resource]float64{leakguard.Goroutines: room},
			Restart: leakguard.RestartOptions{Shutdown: func(error) { close(shutdown) }},
		})
		ready := Readiness(guard)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		readyWhileLeaking := false
		for range 2 * room {
			go func() { <-ctx.Done() }()
			select {
			case <-time.After(10 * time.Second):
				f, _ := guard.Status().Finding(leakguard.Goroutines)
				readyWhileLeaking = readyWhileLeaking || f.Verdict == leakguard.Leak && ready(nil) == nil
			case <-shutdown:
				if !readyWhileLeaking || ready(nil) == nil {
					t.Errorf("ready while leaking: %v; at the shutdown: %v", readyWhileLeaking, ready(nil))
				}
				return
			}
		}
		t.Fatal("there was no restart")
	})
}
