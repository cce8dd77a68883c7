//go:build leakguard_bench && linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

const (
	clients, spells, spell = 16, 15, 2 * time.Second
	// hurried is a hundred times the default sampling rate.
	hurried = 100 * time.Millisecond
)

// measureServer loads a loopback server in alternating spells with and without a guard.
func measureServer() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(r.Header)
	}))
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	dir := must(os.MkdirTemp("", "leakguard-bench-"))
	defer os.RemoveAll(dir)
	load(client, server.URL)

	var rates, tails [2][]float64
	for i := range 2 * spells {
		guarded := (i + 1) / 2 % 2 // ABBA, so that drift favours neither
		stop := func() {}
		if guarded == 1 {
			stop = must(leakguard.Start(context.Background(), leakguard.Options{Interval: hurried, Dir: dir, Logger: slog.New(slog.DiscardHandler)})).Stop
		}
		rate, tail := load(client, server.URL)
		stop()
		rates[guarded], tails[guarded] = append(rates[guarded], rate), append(tails[guarded], tail)
	}
	for guarded, name := range []string{"without", "with"} {
		low, median, high := spread(rates[guarded])
		fmt.Printf("%-7s a guard: %.0f requests/s (%.0f to %.0f)", name, median, low, high)
		low, median, high = spread(tails[guarded])
		fmt.Printf(", p99 %.2f ms (%.2f to %.2f)\n", median, low, high)
	}
}

// load returns the requests a second, and the 99th percentile of their times in milliseconds.
func load(client *http.Client, url string) (rate, p99 float64) {
	var wg sync.WaitGroup
	times, end := make([][]time.Duration, clients), time.Now().Add(spell)
	for c := range clients {
		wg.Go(func() {
			for began := time.Now(); began.Before(end); began = time.Now() {
				get(client, url)
				times[c] = append(times[c], time.Since(began))
			}
		})
	}
	wg.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	return float64(len(all)) / spell.Seconds(), all[len(all)*99/100].Seconds() * 1000
}

func get(client *http.Client, url string) {
	resp, err := client.Get(url)
	must(0, err)
	must(io.Copy(io.Discard, resp.Body))
	must(0, resp.Body.Close())
}
