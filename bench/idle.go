//go:build leakguard_bench && linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

// settling covers the first ten minutes, in which the guard samples more often.
const settling = 11 * time.Minute

// measureIdle charges the guard with all that an otherwise idle process spends,
// the runtime's periodic collections included.
func measureIdle(d time.Duration) {
	dir := must(os.MkdirTemp("", "leakguard-bench-"))
	defer os.RemoveAll(dir)
	held := func() float64 {
		runtime.GC()
		runtime.GC() // pools are emptied in two
		s := memStats()
		return float64(s.HeapAlloc + s.StackInuse)
	}
	before, began := held(), cpu()
	guard := must(leakguard.Start(context.Background(), leakguard.Options{
		Dir:     dir,
		Logger:  slog.New(slog.DiscardHandler),
		Limits:  map[leakguard.Resource]float64{leakguard.Memory: 1 << 30},
		Restart: leakguard.RestartOptions{DryRun: true},
	}))
	defer guard.Stop()

	time.Sleep(settling)
	settled := cpu()
	fmt.Printf("first %v: %.4f%% of a core\n", settling, 100*float64(settled-began)/float64(settling))
	time.Sleep(d)
	fmt.Printf("next %v: %.4f%% of a core\n", d, 100*float64(cpu()-settled)/float64(d))
	fmt.Printf("heap and stacks held: %.0f KiB\n", (held()-before)/1024)
}
