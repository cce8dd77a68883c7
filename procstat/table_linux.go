package procstat

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// longGap is the run of free numbers after which asking the directory for the
// next descriptor is cheaper than trying more numbers.
const longGap = 32

func (p *Process) descriptorLimit() (int, error) {
	if p.name != self {
		p.mu.Lock()
		defer p.mu.Unlock()
		n, err := p.limits.Field(&p.buf, "Max open files")
		return int(min(n, math.MaxInt32)), err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, os.NewSyscallError("getrlimit", err)
	}
	return int(min(limit.Cur, math.MaxInt32)), nil
}

func (p *Process) countDescriptors() (int, error) {
	if p.sized {
		return p.directorySize()
	}
	n := 0
	if err := p.eachNumber(func(int) bool { n++; return true }); err != nil {
		return 0, err
	}
	return n, nil
}

func (p *Process) directorySize() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var st unix.Stat_t
	if err := unix.Fstat(p.fds.Fd(), &st); err != nil {
		return 0, p.fds.Error("stat", err)
	}
	return int(st.Size), nil
}

// eachNumber calls yield with each open descriptor's number, in rising order.
//
// It tries numbers with fcntl, which looks only at the table. Listing the
// directory is slower and charges the cgroup a kilobyte for each entry. poll
// misses O_PATH descriptors and calls into each file, which can block (FUSE) or
// swallow an event that the host is waiting for (mountinfo, perf).
func (p *Process) eachNumber(yield func(int) bool) error {
	if err := p.checkOpen(); err != nil {
		return err
	}
	if !p.live {
		return p.eachListed(yield)
	}
	for fd, gap := 0, 0; ; fd++ {
		if gap == longGap {
			next, err := p.nextOpen(fd)
			if next < 0 {
				return err
			}
			fd, gap = next, 0
		}
		switch _, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFD, 0); errno {
		case 0:
			if gap = 0; !yield(fd) {
				return nil
			}
		case unix.EBADF:
			gap++
		default:
			return os.NewSyscallError("fcntl", errno)
		}
	}
}

// nextOpen returns the lowest open descriptor that is at least from, or -1.
func (p *Process) nextOpen(from int) (int, error) {
	const (
		dots   = 2 // descriptor n is at position n+2, after "." and ".."
		nameAt = unsafe.Offsetof(unix.Dirent{}.Name)
	)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := unix.Seek(p.fds.Fd(), int64(from)+dots, io.SeekStart); err != nil {
		return -1, p.fds.Error("seek", err)
	}
	var entry [40]byte // room for any one entry, and never for two
	for {
		n, err := unix.Getdents(p.fds.Fd(), entry[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return -1, p.fds.Error("list", err)
		}
		if fd, _, ok := kernfile.CutNumber(entry[nameAt:n]); ok && int(fd) >= from {
			return int(fd), nil
		}
	}
}

// eachListed is eachNumber for another process, or a root that is not the kernel's.
func (p *Process) eachListed(yield func(int) bool) error {
	if p.fds == nil {
		return p.fdsErr
	}
	dir, err := os.Open(p.path("fd"))
	if err != nil {
		return err
	}
	defer dir.Close()
	var numbers []int
	for !errors.Is(err, io.EOF) {
		const batch = 1024
		var names []string
		if names, err = dir.Readdirnames(batch); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for _, name := range names {
			if n, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	// The path may lead to a later process with the same PID, but a file that was kept open does not.
	if p.name != self {
		if _, err := p.Threads(); err != nil {
			return err
		}
	}
	slices.Sort(numbers)
	slices.Values(numbers)(yield)
	return nil
}

func (p *Process) describeAll(yield func(Descriptor) bool) error {
	if p.name != self {
		return p.describeOthers(yield)
	}
	return p.describeEach(yield)
}

func (p *Process) describeEach(yield func(Descriptor) bool) error {
	// Only the listeners tell an accepted connection from a dialled one, and a
	// listener can have the higher number.
	var listening listeners
	if p.live {
		if err := p.eachNumber(func(fd int) bool { listening.note(fd); return true }); err != nil {
			return err
		}
	}
	link := make([]byte, unix.PathMax)
	var failure error
	err := p.eachNumber(func(fd int) bool {
		// Sockets are asked directly, since reading a link costs kernel memory
		// and they are what leaks by the ten thousand.
		if p.live {
			if d, ok := describeSocket(fd, listening); ok {
				return yield(d)
			}
		}
		n, err := p.readLink(fd, link)
		switch {
		case errors.Is(err, unix.ENOENT): // closed meanwhile
			return true
		case errors.Is(err, unix.ENAMETOOLONG):
			return yield(Descriptor{Number: fd, Kind: KindFile})
		case err != nil:
			failure = err
			return false
		}
		return yield(parseLink(fd, string(link[:n])))
	})
	return errors.Join(err, failure)
}

func (p *Process) readLink(fd int, buf []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := unix.Readlinkat(p.fds.Fd(), strconv.Itoa(fd), buf)
	return n, p.fds.Error("readlink", err)
}
