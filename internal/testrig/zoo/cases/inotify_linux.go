package cases

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func inotifyWatcher() zoo.Case {
	return zoo.Case{
		Name:  "inotify",
		About: "a watcher is left open on an error path; a busier caller closes its own",
		Guest: true, // a user has only 128 inotify instances by default
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(time.Duration(float64(30*time.Second)/e.Size), func(context.Context) error {
				watcher, err := watchCertificate(filepath.Join(e.Scratch, "tls.crt"), io.Discard)
				if errors.Is(err, unix.ENOENT) {
					return nil // not mounted yet: try again
				} else if err != nil {
					return err
				}
				return watcher.Close()
			})
			e.Every(time.Second, func(context.Context) error { return checkWatchable(e.Scratch) })
			return nil
		},
	}
}

func watchersBesideNeighbours() zoo.Case {
	return zoo.Case{
		Name:  "inotify-shared",
		About: "10 watchers a minute are left open, and 40 of the user's instances are held outside this process's table",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(6*time.Second, func(context.Context) error {
				if _, err := watchCertificate(e.Scratch, io.Discard); !errors.Is(err, unix.EMFILE) {
					return err
				}
				return nil
			})
			return holdElsewhere(40)
		},
	}
}

func watchersCrowdedOut() zoo.Case {
	return zoo.Case{
		Name:  "watchers-shared",
		About: "no leak: 26 watchers are made in a warm-up, and then the user's other instances are taken outside this process's table",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			const wanted, warmUp = 26, 20 * time.Minute
			e.Garbage(lightGarbage)
			watchers, crowded := 0, false
			e.Every(time.Second, func(context.Context) error {
				for ; float64(watchers) < wanted*ramp(e.Age(), 0, warmUp); watchers++ {
					if _, err := watchCertificate(e.Scratch, io.Discard); err != nil {
						return err
					}
				}
				if crowded || watchers < wanted {
					return nil
				}
				crowded = true
				if err := holdElsewhere(128); !errors.Is(err, unix.EMFILE) {
					return err
				}
				return nil
			})
			return nil
		},
	}
}

// holdElsewhere uses up inotify instances as another process would, by leaving them in a message that is never read.
func holdElsewhere(instances int) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	for range instances {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if err != nil {
			return err
		}
		if err := errors.Join(unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(fd), nil, 0), unix.Close(fd)); err != nil {
			return err
		}
	}
	return nil
}

func manyWatchers() zoo.Case {
	return zoo.Case{
		Name:  "watchers",
		About: "no leak: 115 watchers are made in the first five minutes, and kept",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			watchers := 0
			e.Every(time.Second, func(context.Context) error {
				for ; float64(watchers) < 115*ramp(e.Age(), 0, 5*time.Minute); watchers++ {
					if _, err := watchCertificate(e.Scratch, io.Discard); err != nil {
						return err
					}
				}
				return checkWatchable(e.Scratch)
			})
			return nil
		},
	}
}

// watchCertificate reads its events from the start, as fsnotify's watchers do.
//
//nolint:errcheck // The copy ends when the watcher is closed.
func watchCertificate(path string, events io.Writer) (io.Closer, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) //zoo:guilty
	if err != nil {
		return nil, err
	}
	watcher := os.NewFile(uintptr(fd), "inotify") //zoo:guilty

	go io.Copy(events, watcher) //zoo:guilty

	if _, err := unix.InotifyAddWatch(fd, path, unix.IN_MODIFY); err != nil { //zoo:guilty
		return nil, err
	}
	return watcher, nil
}

//zoo:innocent
func checkWatchable(dir string) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CREATE)
	return errors.Join(err, unix.Close(fd))
}
