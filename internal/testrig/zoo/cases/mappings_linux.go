package cases

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func mappings() zoo.Case {
	return zoo.Case{
		Name:  "mmap",
		About: "memory is mapped and never freed, as by a C library; a busier caller unmaps its own, beside a stable heap",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(heavyGarbage / 2)
			steadyCache(e, 12*miB, 4)
			e.Every(5*time.Second, func(context.Context) error { // 3 MiB a minute
				_, err := allocateOutside(256 * kiB) //zoo:guilty
				return err
			})
			e.Every(time.Second/2, func(context.Context) error { return compress() })
			return nil
		},
	}
}

// allocateOutside gets memory as malloc does for a large block.
func allocateOutside(size int) ([]byte, error) {
	block, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE) //zoo:guilty
	return zoo.Touch(block), err
}

//zoo:innocent
func compress() error {
	window, err := unix.Mmap(-1, 0, 32*kiB, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	return unix.Munmap(zoo.Touch(window))
}
