// Stress walks a small heap again and again while it changes, and prints what happened as JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
)

func main() {
	walks, seed := flag.Int("walks", 100, "how many walks to make"), flag.Uint64("seed", 1, "of the changes and the corruption")
	corrupt := flag.Bool("corrupt", false, "make some of the walk's loads return wrong values")
	flag.Parse()

	config, source := heapwalk.Config{Duty: 1}, new(corruptSource)
	var rest time.Duration
	if *corrupt {
		config.Memory, rest = rt.NewMemory(source), 2*time.Millisecond
	}
	s := startMutators(*seed, rest)

	var outcome struct {
		Walks, Holders, Corruptions int
		Mutations                   int64
		Errors                      map[string]int
		Longest                     time.Duration
	}
	outcome.Errors = map[string]int{}
	finder := heapwalk.New(config)
	_, err := finder.Walk(context.Background()) // the self-test would not pass with corrupt loads
	check(err)
	for ; outcome.Walks < *walks; outcome.Walks++ {
		if s.leak(outcome.Walks) {
			finder.Reset()
		}
		// One load in 64 to 8,192 is wrong: a low rate lets a walk get further.
		source.corrupt(64<<(outcome.Walks%8), *seed<<32+uint64(outcome.Walks))
		began := time.Now()
		holders, err := finder.Walk(context.Background())
		if err != nil {
			outcome.Errors[err.Error()]++
		}
		outcome.Holders += len(holders)
		outcome.Longest = max(outcome.Longest, time.Since(began))
	}
	outcome.Mutations, outcome.Corruptions = s.mutations.Load(), source.corruptions
	check(json.NewEncoder(os.Stdout).Encode(outcome))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
