// Operator leaks a socket at each health check, and serves its guard's report
// on a loopback address that it prints. At a line on its standard input it writes
// a bundle and stops the guard, which freezes the report. It ends when that input does.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
)

func checkWebhook(url string) error {
	resp, err := http.Get(url) //nolint:bodyclose // It is the leak.
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("webhook: %s", resp.Status)
	}
	return nil
}

func main() {
	webhook := flag.String("webhook", "", "the URL to check")
	gauge := flag.String("gauge", "nodes", "the name of a gauge")
	speedup := flag.Float64("speedup", 1, "how many times faster than real time")
	dir := flag.String("dir", "", "where evidence goes")
	flag.Parse()

	guard, err := leakguard.Start(context.Background(), leakguard.Options{
		Dir: *dir, Speedup: *speedup, Limits: map[leakguard.Resource]float64{leakguard.FDs: 1024},
		Gauges: []leakguard.Gauge{{Name: *gauge, Read: func(context.Context) (float64, error) { return 12, nil }}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Stop()

	mux := http.NewServeMux()
	mux.Handle("/debug/leakguard/", http.StripPrefix("/debug/leakguard", httpguard.Handler(guard)))
	server := httptest.NewServer(mux)
	defer server.Close()
	fmt.Println(server.URL + "/debug/leakguard/")

	checks := time.NewTicker(time.Duration(float64(4*time.Second) / *speedup))
	go func() {
		for range checks.C {
			if err := checkWebhook(*webhook); err != nil {
				log.Print(err)
			}
		}
	}()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		bundle, err := guard.Dump(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		guard.Stop()
		checks.Stop()
		fmt.Println(bundle)
	}
}
