package remote

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readMemory fills runs, in order, and returns how many bytes it read before one that it could not.
func readMemory(pid int, runs []run) (int, error) {
	var local [maxRuns]unix.Iovec
	var remote [maxRuns]unix.RemoteIovec
	places := 0
	for i, r := range runs {
		local[i].Base = unsafe.SliceData(r.data)
		local[i].SetLen(len(r.data))
		// The kernel looks up pages for each remote place, so runs that adjoin there are one.
		if i > 0 && r.addr == runs[i-1].addr+uint64(len(runs[i-1].data)) {
			remote[places-1].Len += len(r.data)
		} else {
			remote[places] = unix.RemoteIovec{Base: uintptr(r.addr), Len: len(r.data)}
			places++
		}
	}
	n, err := unix.ProcessVMReadv(pid, local[:len(runs)], remote[:places], 0)
	return max(n, 0), err
}

// notifyExit returns a channel that is closed when a process exits, until the file is closed. Before Linux 5.3 both are nil.
func notifyExit(pid int) (*os.File, <-chan struct{}) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, nil
	}
	_ = unix.SetNonblock(fd, true) // or else the wait below fails, and the exit is found by looking
	pidfd, exited := os.NewFile(uintptr(fd), "pidfd"), make(chan struct{})
	go func() {
		conn, err := pidfd.SyscallConn()
		if err == nil && conn.Read(func(fd uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		}) == nil {
			close(exited)
		}
	}()
	return pidfd, exited
}

// reapedStatus asks for the status of a process that its parent has collected, which Linux keeps from 6.15 on.
func reapedStatus(pidfd *os.File) (status syscall.WaitStatus, known bool) {
	const getInfo, exitInfo = 0xc040ff0b, 1 << 3 // PIDFD_GET_INFO and PIDFD_INFO_EXIT
	info := struct {
		mask     uint64
		_        [52]byte
		exitCode uint32
	}{mask: exitInfo}
	if conn, err := pidfd.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, getInfo, uintptr(unsafe.Pointer(&info)))
			known = errno == 0 && info.mask&exitInfo != 0
		})
	}
	return syscall.WaitStatus(info.exitCode), known
}

func waitStatus(code uint64) syscall.WaitStatus { return syscall.WaitStatus(code) }

// openRegular opens a path that the process controls only if it leads to a regular file. Opening a device can act on it.
func openRegular(path string) (*os.File, error) {
	handle, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrInvalid
	}
	return os.Open("/proc/self/fd/" + strconv.Itoa(int(handle.Fd())))
}
