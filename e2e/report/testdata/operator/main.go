// Operator is a guarded program that can leak. It serves its guard's report on a
// loopback address that it prints, and ends when its standard input does. A line
// on that input stops the guard.
//
// With -save it reads no input. It leaks until it is killed, and its next life
// saves what the handler serves there and exits.
//
// docs/report.png is its page once it says leak, with -pods 8 -memory 512 and a -dir.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
	"github.com/leakguard/go-leakguard/leakguard/httpguard"
)

var (
	webhook = flag.String("webhook", "", "a URL to check, which leaks a socket each time")
	pods    = flag.Int("pods", 0, "how many pods to leak each second")
	budget  = flag.Float64("memory", 0, "a budget for memory, in MiB")
	gauge   = flag.String("gauge", "", "the name of a gauge")
	speedup = flag.Float64("speedup", 1, "how many times faster than real time")
	dir     = flag.String("dir", "", "where evidence goes")
	save    = flag.String("save", "", "where the second life saves its report")
)

func main() {
	flag.Parse()
	guard, err := leakguard.Start(context.Background(), options())
	check(err)
	defer guard.Stop()

	mux := http.NewServeMux()
	mux.Handle("/debug/leakguard/", http.StripPrefix("/debug/leakguard", httpguard.Handler(guard)))
	server := httptest.NewServer(mux)
	defer server.Close()
	page := server.URL + "/debug/leakguard/"
	fmt.Println(page)

	if *save != "" && os.Getenv(vm.EnvLife) != "0" {
		saveReport(guard, page)
		return
	}
	if *webhook != "" {
		go every(4*time.Second, func() error { return checkWebhook(*webhook) })
	}
	if *pods > 0 {
		index := &groupIndex{members: map[string]*Pod{}}
		go every(time.Second, func() error { return index.observe(*pods) })
	}
	if *save != "" {
		select {}
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		guard.Stop()
		fmt.Println("stopped")
	}
}

func options() leakguard.Options {
	opts := leakguard.Options{Dir: *dir, Speedup: *speedup, Holders: heapguard.New(), Limits: map[leakguard.Resource]float64{leakguard.FDs: 1024}}
	if *budget > 0 {
		opts.Limits[leakguard.Memory] = *budget * (1 << 20)
	}
	if *gauge != "" {
		opts.Gauges = []leakguard.Gauge{{Name: *gauge, Read: func(context.Context) (float64, error) { return 12, nil }}}
	}
	return opts
}

func every(period time.Duration, work func() error) {
	for range time.Tick(time.Duration(float64(period) / *speedup)) {
		if err := work(); err != nil {
			log.Print(err)
		}
	}
}

func saveReport(guard *leakguard.Guard, page string) {
	// Start waits neither for the disk nor for the first sample.
	for status := guard.Status(); status.Lives == nil || status.Health.Samples == 0; status = guard.Status() {
		time.Sleep(10 * time.Millisecond)
	}
	for _, format := range []string{"html", "markdown", "zip"} {
		response, err := http.Get(page + "?format=" + format)
		check(err)
		body, err := io.ReadAll(response.Body)
		check(err)
		check(response.Body.Close())
		check(os.WriteFile(filepath.Join(*save, "report."+format), body, 0o600))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
