package cases

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func swappedLeak() zoo.Case {
	return zoo.Case{
		Name:  "swapped",
		About: "3 MiB a minute are mapped and never freed; they go to swap, so resident memory is flat",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(5*time.Second, func(context.Context) error { return allocateInSwap(256 * kiB) })
			return nil
		},
	}
}

func swappedCache() zoo.Case {
	return zoo.Case{
		Name:  "swapped-cache",
		About: "no leak: 60 MiB are loaded at the start, and go to swap at 3 MiB a minute",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			resident, err := allocateOutside(60 * miB)
			e.Every(5*time.Second, func(context.Context) error {
				if len(resident) == 0 {
					return nil
				}
				cold := resident[:256*kiB]
				resident = resident[len(cold):]
				return unix.Madvise(cold, unix.MADV_PAGEOUT)
			})
			return err
		},
	}
}

// allocateInSwap has new memory paged out at once, as a node that is short of memory would in time.
func allocateInSwap(size int) error {
	block, err := allocateOutside(size)
	if err != nil {
		return err
	}
	return unix.Madvise(block, unix.MADV_PAGEOUT)
}
