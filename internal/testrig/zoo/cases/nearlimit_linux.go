package cases

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// These programs come near the limits of a container of 128 MiB and 1,024 descriptors. Only a close look tells which will die.

func nearLimit() []zoo.Case {
	return []zoo.Case{fastHeapLeak(), leakBesideANeighbour(), cacheInALine(), sliceInItsLastCapacity(), fixedPool()}
}

func fastHeapLeak() zoo.Case {
	return zoo.Case{
		Name:  "heap-fast",
		About: "after a calm quarter of an hour the heap leaks 14 MiB a minute, which kills too soon for a verdict",
		Setup: func(e *zoo.Env) error {
			var log auditLog
			e.Garbage(2 * lightGarbage)
			steadyCache(e, 8*miB, 1)
			e.Go(func(ctx context.Context) error {
				if err := e.Sleep(ctx, 15*time.Minute); err != nil {
					return err
				}
				return e.Repeat(ctx, time.Second, times(120, log.record))
			})
			return nil
		},
	}
}

func leakBesideANeighbour() zoo.Case {
	return zoo.Case{
		Name:  "heap-beside-a-neighbour",
		About: "the first life leaves 32 MiB in tmpfs, charged to the pod as a neighbour's memory is; later ones leak as heap-quiet does",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			if os.Getenv(vm.EnvLife) != "0" {
				return quietHeapLeak().Setup(e)
			}
			e.Go(func(context.Context) error {
				defer e.Finish()
				return os.WriteFile("/dev/shm/neighbour", make([]byte, 32*miB), 0o600)
			})
			return nil
		},
	}
}

func cacheInALine() zoo.Case {
	return zoo.Case{
		Name:  "cache-levels",
		About: "no leak: a quiet cache fills in a line for 50 minutes, until memory peaks at about 115 MiB",
		Setup: func(e *zoo.Env) error {
			cache := new(objectCache)
			e.Garbage(lightGarbage / 4)
			periodicCollections(e)
			e.Every(time.Second, func(context.Context) error {
				cache.resize(int(103 * miB * ramp(e.Age(), 0, 50*time.Minute)))
				return nil
			})
			return nil
		},
	}
}

func sliceInItsLastCapacity() zoo.Case {
	return zoo.Case{
		Name:  "slice-stops",
		About: "no leak: one slice is filled to 30 MiB, within the last capacity that fits",
		Setup: fillContainer(growingSlice, 30),
	}
}

func fixedPool() zoo.Case {
	return zoo.Case{
		Name:  "fixed-pool",
		About: "no leak: a pool takes all but four descriptors at the start, and needs no more",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Go(func(context.Context) error {
				var spare [4]int
				var err error
				for i := 0; i < len(spare) && err == nil; i++ {
					spare[i], err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
				}
				if err := errors.Join(err, fillTable()); err != nil {
					return err
				}
				for _, fd := range spare {
					err = errors.Join(err, unix.Close(fd))
				}
				return err
			})
			return nil
		},
	}
}
