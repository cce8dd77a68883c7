package cases

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// These programs do not leak, though each has been reported as a leak.

// shapedCache adds a cache whose size in MiB is a function of the program's age.
func shapedCache(e *zoo.Env, size func(age time.Duration) float64) {
	cache := new(objectCache)
	e.Garbage(heavyGarbage)
	e.Every(time.Second, func(context.Context) error {
		cache.resize(int(size(e.Age()) * miB))
		cache.update(4)
		return nil
	})
}

// ramp rises from 0 to 1 over a span of time from start.
func ramp(age, start, span time.Duration) float64 {
	return min(1, max(0, float64(age-start)/float64(span)))
}

func relist() zoo.Case {
	return zoo.Case{
		Name:   "relist",
		About:  "no leak: every 25 minutes a relist doubles memory for a minute",
		Limits: memoryBudget(192 * miB),
		Setup: func(e *zoo.Env) error {
			shapedCache(e, func(age time.Duration) float64 {
				return 32 + 32*ramp(age%(25*time.Minute), 24*time.Minute, 20*time.Second)
			})
			return nil
		},
	}
}

func startupPeak() zoo.Case {
	return zoo.Case{
		Name:   "startup-peak",
		About:  "no leak: the first list takes eight times the steady level",
		Limits: memoryBudget(320 * miB),
		Setup: func(e *zoo.Env) error {
			shapedCache(e, func(age time.Duration) float64 {
				return 128*ramp(age, 0, 3*time.Minute) - 112*ramp(age, 4*time.Minute, time.Second)
			})
			return nil
		},
	}
}

// standby does not call Guard.Relearn, as most programs will not.
func standby() zoo.Case {
	return zoo.Case{
		Name:   "standby",
		About:  "no leak: after half an hour a standby wins the election, fills its caches and starts its workers",
		Limits: memoryBudget(192 * miB),
		Setup: func(e *zoo.Env) error {
			const elected = 30 * time.Minute
			shapedCache(e, func(age time.Duration) float64 { return 4 + 56*ramp(age, elected, 3*time.Minute) })
			for i := range 200 {
				e.Go(func(ctx context.Context) error {
					if err := e.Sleep(ctx, elected+time.Duration(i)*time.Second); err != nil {
						return err
					}
					go poolWorker(ctx, nil) //nolint:errcheck // It never fails.
					<-ctx.Done()
					return nil
				})
			}
			return nil
		},
	}
}

func connectionPool() zoo.Case {
	return zoo.Case{
		Name:  "pool",
		About: "no leak: bursts of requests grow a connection pool to its size",
		Serve: serveHTTP,
		Setup: func(e *zoo.Env) error {
			const size = 64
			client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: size, MaxIdleConnsPerHost: size}}
			url := "http://" + e.Peer + "/?delay=" + e.Real(2*time.Second).String()
			e.Garbage(lightGarbage)
			e.Every(20*time.Second, func(context.Context) error {
				// Traffic builds up for a quarter of an hour; the pool follows the largest burst so far.
				failures := make([]error, 1+rand.N(1+int(1.5*size*ramp(e.Age(), 0, 15*time.Minute))))
				var burst sync.WaitGroup
				for i := range failures {
					burst.Go(func() { failures[i] = fetch(client, url) })
				}
				burst.Wait()
				return errors.Join(failures...)
			})
			return nil
		},
	}
}

func churningCache() zoo.Case {
	return zoo.Case{
		Name:   "churn",
		About:  "no leak: a bounded cache turns over every few minutes",
		Limits: memoryBudget(128 * miB),
		Setup: func(e *zoo.Env) error {
			const capacity = 20_000
			entries, next := make(map[int][]byte), 0
			e.Every(time.Second, times(100, func(context.Context) error {
				entries[next] = zoo.Touch(make([]byte, 256+rand.N(3*kiB)))
				delete(entries, next-capacity)
				next++
				return nil
			}))
			e.Garbage(heavyGarbage)
			return nil
		},
	}
}

func droppedFiles() zoo.Case {
	return zoo.Case{
		Name:  "finalizers",
		About: "no leak: files are dropped unclosed, and finalizers close them far below the limit",
		Setup: func(e *zoo.Env) error {
			path := filepath.Join(e.Scratch, "token")
			e.Garbage(lightGarbage / 2)
			e.Every(time.Second, func(context.Context) error {
				_, err := os.Open(path)
				return err
			})
			return os.WriteFile(path, nil, 0o600)
		},
	}
}

func busy() zoo.Case {
	return zoo.Case{
		Name:  "busy",
		About: "no leak: requests, files, goroutines and a cache, all in steady use",
		Serve: serveHTTP,
		Setup: func(e *zoo.Env) error {
			e.Garbage(heavyGarbage)
			steadyCache(e, 24*miB, 10)
			e.Every(time.Second, func(context.Context) error { return fetch(http.DefaultClient, "http://"+e.Peer) })
			e.Every(time.Second, func(context.Context) error {
				onOwnThread(func() {})
				return saveCheckpoint(e.Scratch)
			})
			return nil
		},
	}
}

func plateau() zoo.Case {
	return zoo.Case{
		Name:  "plateau",
		About: "no leak: a cache warms up until memory peaks at about 115 MiB, and stays there",
		Setup: func(e *zoo.Env) error {
			shapedCache(e, func(age time.Duration) float64 { return 54.5 * (1 - math.Exp(-age.Minutes()/4)) })
			return nil
		},
	}
}
