package cases

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

// These programs fill a table of 1,024 descriptors in four minutes, and go on running.

func filledTable() zoo.Case {
	return zoo.Case{
		Name:  "table-filled",
		About: "from the twelfth minute sockets leak, so fast that the table is full before a trend can be told",
		Guest: true,
		Setup: func(e *zoo.Env) error { return holdSockets(e, 0) },
	}
}

func busyTable() zoo.Case {
	return zoo.Case{
		Name:  "table-busy",
		About: "no leak: from the twelfth minute sessions of about an hour keep the table full",
		Guest: true,
		Setup: func(e *zoo.Env) error { return holdSockets(e, 4*time.Second) },
	}
}

// holdSockets opens sockets while it can. If turnover is set, the oldest is replaced that often.
func holdSockets(e *zoo.Env, turnover time.Duration) error {
	e.Garbage(lightGarbage)
	var open []int
	var replaced time.Duration
	e.Every(time.Second/4, func(context.Context) error {
		if e.Age() < 12*time.Minute {
			return nil
		}
		if turnover > 0 && len(open) > 0 && e.Age()-replaced >= turnover {
			if err := unix.Close(open[0]); err != nil {
				return err
			}
			open, replaced = open[1:], e.Age()
		}
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			open = append(open, fd)
		} else if !errors.Is(err, unix.EMFILE) {
			return err
		}
		return nil
	})
	return nil
}
