package cases

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
	"github.com/leakguard/go-leakguard/leakguard"
)

func unprunedMap() zoo.Case {
	return zoo.Case{
		Name:   "map",
		About:  "a map is never pruned, beside a stable cache ten times its size",
		Limits: map[leakguard.Resource]float64{leakguard.Heap: 330 * miB},
		Setup: func(e *zoo.Env) error {
			// Frequent collections, without the garbage that doubling so large a heap takes.
			debug.SetGCPercent(20)
			e.Garbage(heavyGarbage / 2)
			// Filled now: on a busy machine it would take half of the story.
			steadyCache(e, 256*miB, 30).resize(256 * miB)
			applied := make(lastApplied)
			e.Every(time.Second, times(6, applied.remember)) // 22 MiB an hour
			return nil
		},
	}
}

// lastApplied holds a manifest for each object, deleted ones included.
type lastApplied map[int][]byte

func (m lastApplied) remember(context.Context) error {
	m[len(m)] = zoo.Touch(make([]byte, kiB)) //zoo:guilty
	return nil
}
