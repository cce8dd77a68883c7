package cases

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func blockedSend() zoo.Case {
	return zoo.Case{
		Name:  "blocked-send",
		About: "workers block on a send that nobody receives; a busier pool of workers is parked beside them",
		Setup: func(e *zoo.Env) error {
			e.Garbage(2 * lightGarbage)
			e.Every(5*time.Second, func(context.Context) error {
				firstAnswer([]string{"zone-a", "zone-b", "zone-c"})
				return nil
			})
			jobs := make(chan int)
			for range 300 {
				e.Go(func(ctx context.Context) error { return poolWorker(ctx, jobs) })
			}
			e.Every(time.Second/2, func(ctx context.Context) error {
				select {
				case jobs <- rand.Int():
				case <-ctx.Done():
				}
				return nil
			})
			return nil
		},
	}
}

// firstAnswer asks every zone, and forgets the slower ones.
func firstAnswer(zones []string) string {
	answers := make(chan string)
	for _, zone := range zones {
		go func() {
			answer := "capacity in " + zone
			answers <- answer //zoo:guilty
		}()
	}
	return <-answers
}

//zoo:innocent
func poolWorker(ctx context.Context, jobs <-chan int) error {
	for {
		select {
		case job := <-jobs:
			done := make(chan int)
			go func() { done <- job }()
			<-done
		case <-ctx.Done():
			return nil
		}
	}
}
