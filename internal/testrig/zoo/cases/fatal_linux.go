package cases

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func socketLeak() zoo.Case {
	return zoo.Case{
		Name:  "sockets",
		About: "sockets are left open after a refused connection, and only the kernel's memory grows",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			// A port that is bound but not listening refuses, and stays ours.
			closed, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				return err
			}
			if err := unix.Bind(closed, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
				return err
			}
			address, err := unix.Getsockname(closed)
			e.Garbage(lightGarbage)
			e.Every(time.Second, times(18, func(context.Context) error { return probePort(address) }))
			return err
		},
	}
}

func probePort(address unix.Sockaddr) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) //zoo:guilty
	if err != nil {
		return err
	}
	if unix.Connect(fd, address) != nil { //zoo:guilty
		return nil //nolint:nilerr // The port is closed, which is an answer.
	}
	return unix.Close(fd)
}

func crowdedDump() zoo.Case {
	return zoo.Case{
		Name:  "dump-crowded",
		About: "Dump is called with 50,000 goroutines, at 95% of the memory limit",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Go(func(ctx context.Context) error {
				for range 50_000 {
					go func() { select {} }()
				}
				// Let them all park, and the collector finish.
				if err := e.Sleep(ctx, time.Second); err != nil {
					return err
				}
				if err := fillMemory(0.95); err != nil {
					return err
				}
				return dumpAndFinish(ctx, e)
			})
			return nil
		},
	}
}

// fillMemory maps memory until this share of the cgroup's limit is in use.
func fillMemory(share float64) error {
	group, err := cgroup.Open()
	if err != nil {
		return err
	}
	defer group.Close()
	for {
		memory, err := group.Memory()
		switch {
		case err != nil:
			return err
		case !memory.Limited:
			return errors.New("there is no memory limit to fill")
		case float64(memory.Used) >= share*float64(memory.Limit):
			return nil
		}
		if _, err := allocateOutside(256 * kiB); err != nil {
			return err
		}
	}
}

// dumpAndFinish stays for a while after the dump, since a kill may come at the next collection.
func dumpAndFinish(ctx context.Context, e *zoo.Env) error {
	if err := errors.Join(e.Dump(ctx), e.Sleep(ctx, 2*time.Second)); err != nil {
		return err
	}
	e.Finish()
	return nil
}

func fullTableDump() zoo.Case {
	return zoo.Case{
		Name:  "dump-full-table",
		About: "Dump is called with no descriptor free, while a leaker takes any that is freed",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Go(func(ctx context.Context) error {
				if err := errors.Join(e.Sleep(ctx, time.Second), fillTable()); err != nil {
					return err
				}
				go e.Repeat(ctx, time.Millisecond, func(context.Context) error { return fillTable() }) //nolint:errcheck // It worked just now.
				return dumpAndFinish(ctx, e)
			})
			return nil
		},
	}
}

func fillTable() error {
	for {
		if _, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); errors.Is(err, unix.EMFILE) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func fullDisk() zoo.Case {
	return zoo.Case{
		Name:  "heap-full-disk",
		About: "the heap leaks, and from the second minute something else keeps the disk full",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			filler, err := os.CreateTemp(e.Scratch, "filler")
			if err != nil {
				return err
			}
			block := make([]byte, 4*kiB)
			e.Every(10*time.Second, func(context.Context) error {
				for e.Age() > time.Minute {
					if _, err := filler.Write(block); errors.Is(err, unix.ENOSPC) {
						break
					} else if err != nil {
						return err
					}
				}
				return nil
			})
			return heapLeak().Setup(e)
		},
	}
}
