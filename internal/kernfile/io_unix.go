//go:build unix

package kernfile

import (
	"errors"
	"syscall"
)

// open does not wait, since another process may have put a FIFO among its cgroup's files.
func open(path string) (int, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		if !errors.Is(err, syscall.EINTR) {
			return fd, err
		}
	}
}

// readStart reads from offset 0, which makes the kernel write the file afresh.
func readStart(fd int, b []byte) (int, error) {
	for {
		n, err := syscall.Pread(fd, b, 0)
		if !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}

func closeFd(fd int) error { return syscall.Close(fd) }
