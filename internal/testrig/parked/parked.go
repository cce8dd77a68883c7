// Package parked gives a test many waiting goroutines.
package parked

import (
	"sync"
	"testing"
)

// Goroutines starts n goroutines that each wait under depth frames until the test ends.
func Goroutines(t testing.TB, n, depth int) {
	var waiting, ended sync.WaitGroup
	waiting.Add(n)
	for range n {
		ended.Go(func() { parkDeep(depth, &waiting, t.Context().Done()) })
	}
	waiting.Wait()
	t.Cleanup(ended.Wait)
}

//go:noinline
func parkDeep(depth int, waiting *sync.WaitGroup, done <-chan struct{}) {
	if depth > 1 {
		parkDeep(depth-1, waiting, done)
		return
	}
	waiting.Done()
	<-done
}
