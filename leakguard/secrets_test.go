package leakguard_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
	"github.com/leakguard/go-leakguard/leakguard/promguard"
)

const (
	// planted begins every secret.
	planted = "hunter2"
	// The host is this test's binary, with these set.
	outputVariable, holdersVariable = "LEAKY_HOST_OUTPUT", "LEAKY_HOST_HOLDERS"
)

// TestNoSecretIsInAnyOutput runs a host that leaks through everything that holds a secret.
func TestNoSecretIsInAnyOutput(t *testing.T) {
	if dir := os.Getenv(outputVariable); dir != "" {
		runLeakyHost(t, dir, os.Getenv(holdersVariable) == "true")
		return
	}
	// Goroutines are counted in another way with holders.
	for _, holders := range slices.Compact([]bool{false, heapwalk.Supported() == nil}) {
		t.Run(fmt.Sprint("holders=", holders), func(t *testing.T) {
			t.Parallel()
			wantNoSecret(t, holders)
		})
	}
}

func wantNoSecret(t *testing.T, holders bool) {
	dir := t.TempDir()
	host := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNoSecretIsInAnyOutput$", "-test.timeout=5m", planted+"-argument")
	host.Env = append(os.Environ(), outputVariable+"="+dir, fmt.Sprint(holdersVariable, "=", holders), "TOKEN="+planted+"-environment")
	log, err := host.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	outputs := map[string][]byte{"log": log}
	succeed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, err := os.ReadFile(path)
			succeed(t, err)
			unpack(t, outputs, path[len(dir):], data)
		}
		return err
	}))

	var names []string
	for name, data := range outputs {
		if at := bytes.Index(data, []byte(planted)); at >= 0 {
			t.Errorf("%s has %q", name, data[max(0, at-80):min(len(data), at+80)])
		}
		names = append(names, name)
	}
	for _, want := range []string{"goroutine.pprof, decompressed", "heap.pprof, decompressed", "record.json", "findings.json", "summary.md", "page.zip/", "termination"} {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, want) }) {
			t.Errorf("there is no %s among %q", want, names)
		}
	}
}

// unpack adds a file to outputs, and all that is compressed in it.
func unpack(t *testing.T, outputs map[string][]byte, name string, data []byte) {
	outputs[name] = data
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		inner, err := io.ReadAll(r)
		succeed(t, err)
		unpack(t, outputs, name+", decompressed", inner)
	} else if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		for _, f := range archive.File {
			if !f.FileInfo().IsDir() {
				inner, err := fs.ReadFile(archive, f.Name)
				succeed(t, err)
				unpack(t, outputs, name+"/"+f.Name, inner)
			}
		}
	}
}

type sessions struct{ byToken map[string]string }

var loggedIn = &sessions{byToken: map[string]string{}}

func logIn() {
	loggedIn.byToken[fmt.Sprint(planted, "-key-", len(loggedIn.byToken))] = strings.Repeat(planted+"-value", 800)
}

func awaitLogout(never <-chan struct{}) { <-never }

// runLeakyHost leaks until the guard has named each leak, has it restart, and saves all that it shows.
func runLeakyHost(t *testing.T, dir string, holders bool) {
	registry := prometheus.NewRegistry()
	logins := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "login_seconds", ConstLabels: prometheus.Labels{"tenant": planted + "-constant"}, Buckets: prometheus.LinearBuckets(1, 1, 200),
	}, []string{"user"})
	registry.MustRegister(logins)
	events, err := os.Create(filepath.Join(dir, "events"))
	succeed(t, err)
	defer events.Close()

	leaving, named := make(chan struct{}), make(chan struct{})
	opts := leakguard.Options{
		Speedup: 600, Dir: filepath.Join(dir, "evidence"), Censuses: []leakguard.Census{promguard.NewCensus(registry)},
		OwnPackages: []string{reflect.TypeFor[sessions]().PkgPath()},
		Logger:      slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnEvent:     func(_ context.Context, e leakguard.Event) { _ = json.NewEncoder(events).Encode(e) },
	}
	wanted := []string{"awaitLogout", "login_seconds"}
	if holders {
		opts.Holders = heapguard.New()
	}
	opts.Limits = map[leakguard.Resource]float64{leakguard.Goroutines: 1500}
	opts.Restart = leakguard.RestartOptions{Shutdown: func(error) { close(leaving) }, TerminationLog: filepath.Join(dir, "termination")}
	succeed(t, os.WriteFile(opts.Restart.TerminationLog, nil, 0o600))
	ctx := pprof.WithLabels(t.Context(), pprof.Labels("tenant", planted+"-constant"))
	pprof.SetGoroutineLabels(ctx) // the guard's own goroutines inherit them
	guard, err := leakguard.Start(ctx, opts)
	succeed(t, err)
	defer guard.Stop()

	for began, n := time.Now(), 0; !isClosed(leaving) || !isClosed(named); time.Sleep(20 * time.Millisecond) {
		for ; n < int(time.Since(began)/(4*time.Millisecond)); n++ {
			logIn()
			logins.WithLabelValues(fmt.Sprint(planted, "-user-", n)).Observe(1)
			logins.WithLabelValues(fmt.Sprint(planted, "-admin-", n)).Observe(1)
			pprof.Do(ctx, pprof.Labels("authorization", fmt.Sprint(planted, "-bearer-", n%2)), func(context.Context) { go awaitLogout(nil) })
		}
		runtime.GC()
		status, err := json.Marshal(guard.Status())
		succeed(t, err)
		_, _ = fmt.Fprintf(events, "%s\n", status)
		if wanted = slices.DeleteFunc(wanted, func(word string) bool { return bytes.Contains(status, []byte(word)) }); len(wanted) == 0 && !isClosed(named) {
			close(named)
		}
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("gave up waiting for %q and a restart: %s", wanted, status)
		}
	}
	_, err = guard.Dump(ctx)
	succeed(t, err)
	saveViews(t, dir, guard)
	if guard.Stop(); holders {
		saveHolders(t, dir)
	}
}

// saveHolders saves all that walks tell the guard about the map. The guard's
// own walks wait for processor time, so on a busy machine they may never name it.
func saveHolders(t *testing.T, dir string) {
	finder := heapwalk.New(heapwalk.Config{Duty: 1, IsUser: func(path string) bool { return path == reflect.TypeFor[sessions]().PkgPath() }})
	for range 10 {
		for range 200 {
			logIn()
		}
		holders, err := finder.Walk(t.Context())
		succeed(t, err)
		if slices.ContainsFunc(holders, func(h heapwalk.Holder) bool { return h.Type == "map[string]string" }) {
			succeed(t, os.WriteFile(filepath.Join(dir, "holders"), fmt.Appendf(nil, "%+v", holders), 0o600))
			return
		}
	}
	t.Error("the map is no holder")
}

// saveViews saves the page in each format, and the guard's metrics.
func saveViews(t *testing.T, dir string, guard *leakguard.Guard) {
	for name, query := range map[string]string{"html": "", "json": "?format=json", "md": "?format=markdown", "zip": "?format=zip"} {
		page := httptest.NewRecorder()
		httpguard.Handler(guard).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/"+query, nil))
		if page.Code != http.StatusOK {
			t.Errorf("the page as %s has status %d", name, page.Code)
		}
		succeed(t, os.WriteFile(filepath.Join(dir, "page."+name), page.Body.Bytes(), 0o600))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(promguard.NewCollector(guard))
	succeed(t, prometheus.WriteToTextfile(filepath.Join(dir, "metrics"), registry))
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
