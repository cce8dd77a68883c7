package procstat

import (
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (p *Process) countInotify() (int, error) {
	n := 0
	var failure error
	err := p.eachNumber(func(fd int) bool {
		if p.live && !mayBeInotify(fd) {
			return true
		}
		var is bool
		if is, failure = p.isInotify(fd); is {
			n++
		}
		return failure == nil
	})
	if err == nil {
		err = failure
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}

// mayBeInotify spares most descriptors the reading of a link, which costs kernel
// memory. An instance is read-only, unlike a socket, and lacks a file's O_LARGEFILE.
func mayBeInotify(fd int) bool {
	flags, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFL, 0)
	return errno == 0 && flags&^(unix.O_NONBLOCK|unix.O_ASYNC) == unix.O_RDONLY
}

// isInotify makes the system call itself, since unix.Readlinkat allocates.
func (p *Process) isInotify(fd int) (bool, error) {
	const want = "anon_inode:inotify"
	var name [24]byte // ends in a zero
	var link [len(want) + 1]byte
	strconv.AppendInt(name[:0], int64(fd), 10)

	p.mu.Lock()
	defer p.mu.Unlock()
	n, _, errno := unix.Syscall6(unix.SYS_READLINKAT, uintptr(p.fds.Fd()),
		uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&link)), uintptr(len(link)), 0, 0)
	switch errno {
	case 0:
		return string(link[:n]) == want, nil
	case unix.ENOENT, unix.ENAMETOOLONG: // closed meanwhile, or a file
		return false, nil
	}
	return false, p.fds.Error("readlink", errno)
}
