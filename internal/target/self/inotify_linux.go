package self

import (
	"errors"

	"golang.org/x/sys/unix"
)

// noInotifyLeft reports whether the kernel refuses another inotify instance.
func noInotifyLeft() bool {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err == nil {
		_ = unix.Close(fd) // it was never used
	}
	return errors.Is(err, unix.EMFILE)
}
