// Stress walks a small heap again and again while it changes, and prints what happened as JSON.
// Built with the tag leakguard_corrupt, it also corrupts the walk's loads.
//
//	stress WALKS SEED
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
)

// A build that corrupts loads replaces these.
var (
	beforeWalk = func(seed uint64) {}
	rest       time.Duration // of the mutator, after each hundred changes
)

func main() {
	walks, err := strconv.Atoi(os.Args[1])
	check(err)
	seed, err := strconv.ParseUint(os.Args[2], 10, 64)
	check(err)
	s := startMutators(seed)

	var outcome struct {
		Walks, Holders int
		Mutations      int64
		Errors         map[string]int
		Longest        time.Duration
	}
	outcome.Errors = map[string]int{}
	finder := heapwalk.New(heapwalk.Config{Duty: 1})
	_, err = finder.Walk(context.Background()) // the self-test would not pass with corrupt loads
	check(err)
	for ; outcome.Walks < walks; outcome.Walks++ {
		if s.leak(outcome.Walks) {
			finder.Reset()
		}
		beforeWalk(seed<<32 + uint64(outcome.Walks))
		began := time.Now()
		holders, err := finder.Walk(context.Background())
		if err != nil {
			outcome.Errors[err.Error()]++
		}
		outcome.Holders += len(holders)
		outcome.Longest = max(outcome.Longest, time.Since(began))
	}
	outcome.Mutations = s.mutations.Load()
	check(json.NewEncoder(os.Stdout).Encode(outcome))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
