//go:build e2e

package main

import (
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo/zootest"
	"github.com/leakguard/go-leakguard/leakguard"
)

// TestZoo is the twin of the library's e2e/blame. Only the full suite runs these
// stripped, since -trimpath compiles client-go all over again.
func TestZoo(t *testing.T) {
	// oneCause is the share of the growth that shows several stacks to be told as one suspect.
	const oneCause = 0.8
	goroutines := func(advice string) []zootest.Leak {
		return []zootest.Leak{{Resource: leakguard.Goroutines, Advice: advice, Line: zootest.IfTraced, Share: oneCause}}
	}
	zootest.Suite{Command: ".", Source: ".", Answers: []zootest.Answer{
		{Case: "grpc", Leaks: goroutines("close|reuse"), Also: []string{"untraced"}},
		{Case: "informer", Leaks: goroutines("stop|cancel")},
		{Case: "workqueue", Leaks: goroutines("shut ?down")},
	}}.Run(t)
}
