//go:build leakguard_bench && linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"runtime/trace"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	// The pair runs for pairSeconds. Under pairSpeedup the investigation begins after ten of
	// them, and takes censuses sixty times as often. Its share of the processor is not sped up.
	pairSeconds, pairSpeedup = 180, 60
	minute                   = 60
)

// A tick is what one server of the pair has done by the end of a second.
type tick struct {
	Requests    int64
	CPU, Traced time.Duration
	Suspect     string
}

// measureInvestigated runs two leaking servers at once, one of them guarded. They
// share one core, so that each wants more than it gets and noise hits both alike.
func measureInvestigated() {
	runtime.LockOSThread() // children inherit this thread's affinity
	var allowed, one unix.CPUSet
	must(0, unix.SchedGetaffinity(0, &allowed))
	for i := 0; one.Count() == 0; i++ {
		if allowed.IsSet(i) {
			one.Set(i)
		}
	}
	must(0, unix.SchedSetaffinity(0, &one))

	var outputs [2]*json.Decoder
	for i, role := range []string{"control", "guarded"} {
		server := exec.Command(must(os.Executable()), "-serve-as", role)
		server.Stderr = os.Stderr
		outputs[i] = json.NewDecoder(must(server.StdoutPipe()))
		must(0, server.Start())
		defer server.Wait() //nolint:errcheck // A server that fails leaves its output short.
	}
	var ticks [2][pairSeconds]tick
	for second := range pairSeconds {
		for i := range outputs {
			must(0, outputs[i].Decode(&ticks[i][second]))
		}
	}
	loss := func(from, to int) float64 {
		// The kernel does not share the core quite evenly, so requests are counted for each second of it.
		served := func(i int) float64 {
			return float64(ticks[i][to].Requests-ticks[i][from].Requests) / (ticks[i][to].CPU - ticks[i][from].CPU).Seconds()
		}
		return 100 * (1 - served(1)/served(0))
	}
	var minutes []float64
	for from := 0; from+minute < pairSeconds; from++ {
		minutes = append(minutes, loss(from, from+minute))
	}
	last := ticks[1][pairSeconds-1]
	fmt.Printf("control: %d requests/s\nguarded: %.1f%% fewer in all, %.1f%% in its worst minute; traced for %v; suspect: %s\n",
		ticks[0][pairSeconds-1].Requests/pairSeconds, loss(0, pairSeconds-1), slices.Max(minutes), last.Traced, last.Suspect)
	if slices.Max(minutes) >= 2 || last.Traced == 0 {
		log.Print("want a trace, and a loss of under 2%")
		defer os.Exit(1)
	}
}

// serveAs is one server of the pair, with its own clients.
func serveAs(role string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(r.Header)
	}))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var requests, traced atomic.Int64
	// A heap of a controller's size, so that the guard's own does not change how often it is collected.
	cache := make([]byte, 32<<20)
	defer runtime.KeepAlive(cache)
	for range clients {
		go func() {
			for ; ; requests.Add(1) {
				get(client, server.URL)
			}
		}()
	}
	go func() {
		const period = 50 * time.Millisecond
		for range time.Tick(period) {
			if trace.IsEnabled() {
				traced.Add(int64(period))
			}
			leakBody(client, server.URL)
		}
	}()
	suspect := func() string { return "" }
	if role == "guarded" {
		dir := must(os.MkdirTemp("", "leakguard-bench-"))
		defer os.RemoveAll(dir)
		guard := must(leakguard.Start(context.Background(), leakguard.Options{Speedup: pairSpeedup, Dir: dir, Logger: slog.New(slog.DiscardHandler)}))
		defer guard.Stop()
		suspect = func() string {
			if f, _ := guard.Status().Finding(leakguard.FDs); len(f.Suspects) > 0 {
				return fmt.Sprintf("%s at %q, weak %t", f.Suspects[0].What, f.Suspects[0].Function, f.Suspects[0].Weak)
			}
			return "none"
		}
	}
	out, seconds := json.NewEncoder(os.Stdout), time.Tick(time.Second)
	for range pairSeconds {
		<-seconds
		must(0, out.Encode(tick{requests.Load(), cpu(), time.Duration(traced.Load()), suspect()}))
	}
}

func leakBody(client *http.Client, url string) {
	must(client.Get(url)) //nolint:bodyclose // It is the leak.
}
