package cases

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// These programs are paced to die in a container of 128 MiB, most in about half an hour.

func heapLeak() zoo.Case {
	return zoo.Case{
		Name:  "heap",
		About: "the heap leaks 2 MiB a minute for each unit of size, amid ordinary garbage",
		Setup: func(e *zoo.Env) error {
			var log auditLog
			e.Garbage(heavyGarbage)
			e.Every(time.Second, times(int(17*e.Size), log.record))
			return nil
		},
	}
}

func quietHeapLeak() zoo.Case {
	return zoo.Case{
		Name:  "heap-quiet",
		About: "the heap leaks 3 MiB a minute with so little garbage that it never reaches its goal",
		Setup: func(e *zoo.Env) error {
			var log auditLog
			e.Garbage(lightGarbage)
			periodicCollections(e)
			e.Every(time.Second, times(26, log.record))
			return nil
		},
	}
}

func lateHeapLeak() zoo.Case {
	return zoo.Case{
		Name:  "heap-late",
		About: "a heap of 44 MiB is steady for a quarter of an hour, and then leaks 1 MiB a minute",
		Setup: func(e *zoo.Env) error {
			var log auditLog
			e.Garbage(heavyGarbage)
			steadyCache(e, 44*miB, 10)
			e.Go(func(ctx context.Context) error {
				if err := e.Sleep(ctx, 15*time.Minute); err != nil {
					return err
				}
				return e.Repeat(ctx, time.Second, times(8, log.record))
			})
			return nil
		},
	}
}

func goroutineLeak() zoo.Case {
	return zoo.Case{
		Name:  "goroutines",
		About: "14 goroutines a second are left blocked, and their stacks fill memory",
		Setup: func(e *zoo.Env) error {
			e.Garbage(heavyGarbage)
			e.Every(time.Second, times(7, func(context.Context) error {
				firstAnswer([]string{"zone-a", "zone-b", "zone-c"})
				return nil
			}))
			return nil
		},
	}
}

func startupSpike() zoo.Case {
	return zoo.Case{
		Name:  "spike",
		About: "the first life parses a document that has no end, as fast as it can; later ones idle",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			if os.Getenv(vm.EnvLife) == "0" {
				e.Go(func(context.Context) error { return parseInventory() })
			}
			return nil
		},
	}
}

func parseInventory() error {
	type instanceType struct {
		Name   string
		Prices [128]float64
	}
	var inventory []*instanceType
	record := `{"Name":"m5.large","Prices":[0.096,0.112]}`
	for document := json.NewDecoder(endless(record)); ; {
		next := new(instanceType) //zoo:guilty
		if err := document.Decode(next); err != nil {
			return err
		}
		inventory = append(inventory, next) //nolint:staticcheck // Holding them is the point.
	}
}

// An endless reader gives one record over and over.
type endless string

func (r endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(r), len(p)/len(r))), nil
}
