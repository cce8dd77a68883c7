//go:build e2e

package blame

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// alone is set in the process that the test has to itself.
const alone = "LEAKGUARD_TEST_ALONE"

// Nothing is sped up here: one call in ten seconds leaks, and a caller a
// hundred times as busy shares its client and host.
func TestOneLeakInTenSeconds(t *testing.T) {
	t.Parallel() // it sleeps
	if os.Getenv(alone) == "" {
		// The zoo's runner starts goroutines that wait, and those are a leak too.
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), alone+"=1")
		output, err := cmd.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Fatal(err)
		}
		return
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	defer server.Close()
	process := self.Open(nil)
	defer process.Close()
	investigator := blame.New(blame.Config{Target: process})
	defer investigator.Close()
	var situation blame.Situation
	investigator.Step(t.Context(), situation)

	stop := make(chan struct{})
	var work sync.WaitGroup
	defer work.Wait()
	defer close(stop)
	work.Go(func() {
		for tick, n := time.Tick(100*time.Millisecond), 0; ; n++ {
			select {
			case <-stop:
				return
			case <-tick:
			}
			if resp, err := server.Client().Get(server.URL); err == nil {
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
			if n%100 == 0 {
				slowProbe(server)
			}
		}
	})

	situation.Rises = blame.Rises{"goroutines": {Rate: 0.3}}
	for began := time.Now(); ; {
		report := investigator.Step(t.Context(), situation)
		list := report.Found["goroutines"].Suspects
		if len(list) > 0 && list[0].Function != "" && !strings.HasSuffix(list[0].Function, ".slowProbe") {
			t.Fatalf("blamed %+v", list[0])
		}
		if len(list) > 0 && list[0].Function != "" && !list[0].Weak {
			t.Logf("named after %v", time.Since(began).Round(time.Second))
			return
		}
		if time.Since(began) > 4*time.Minute {
			t.Fatalf("no line: %+v", report)
		}
		time.Sleep(report.Next)
	}
}

//nolint:bodyclose // The leak.
func slowProbe(server *httptest.Server) { _, _ = server.Client().Get(server.URL) }
