package procstat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// A Process reads one process's figures from /proc. It holds five or six
// descriptors until it is closed. Its methods may be called from any goroutine,
// and a long listing does not hold up the counts.
type Process struct {
	proc  string // where /proc is
	name  string // of the process's directory in it
	live  bool   // that is the kernel's, and the caller's own, so descriptor numbers in it are ours
	sized bool   // the size of the fd directory is the count
	pid   int    // as proc numbers it

	// mu is held for a system call or two at a time. It keeps Close from
	// freeing a descriptor's number while a read is about to use it.
	mu     sync.Mutex
	closed bool
	fds    *kernfile.File
	statm  *kernfile.File
	status *kernfile.File
	spare  *kernfile.File // given up to open a file when the table is full
	// limits is set for another process. Its fds is nil if it could not be opened, and fdsErr says why.
	limits *kernfile.File
	fdsErr error
	// sockets are another process's at the last listing, by inode.
	sockets socketTable
	// inotifyLimit is nil if it could not be opened, and inotifyErr says why.
	inotifyLimit *kernfile.File
	inotifyErr   error
	buf          kernfile.Buffer
	// shmem was read from status when statm showed sharedPages.
	shmem, sharedPages uint64
}

// Open prepares to read the calling process. It fails where there is no /proc;
// on systems other than Linux the error is [errors.ErrUnsupported].
func Open() (*Process, error) { return OpenRoot("/") }

// OpenRoot is like [Open], but finds proc/self under root. A test can put
// files of its own there: stat, statm, status and a directory fd of links.
// The descriptor limit is always the real one.
func OpenRoot(root string) (*Process, error) { return openProcess(root, self) }

// OpenPID prepares to read another process. Once that has ended, reads fail, whoever has its PID then.
//
// Anyone may read its memory, threads and children. Its descriptors need the same user, or CAP_SYS_PTRACE,
// and less is known of its sockets: see [Socket].
func OpenPID(pid int) (*Process, error) { return openProcess("/", strconv.Itoa(pid)) }

const self = "self"

func openProcess(root, name string) (*Process, error) {
	p := &Process{proc: filepath.Join(root, "proc"), name: name}
	if err := p.open(); err != nil {
		return nil, fmt.Errorf("procstat: %w", errors.Join(err, p.Close()))
	}
	return p, nil
}

func (p *Process) path(file string) string { return filepath.Join(p.proc, p.name, file) }

// Close releases the descriptors. Later reads fail with [fs.ErrClosed]. It may
// be called more than once, and during a read.
func (p *Process) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return errors.Join(p.fds.Close(), p.statm.Close(), p.status.Close(), p.spare.Close(), p.limits.Close(), p.inotifyLimit.Close())
}

func (p *Process) checkOpen() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("procstat: %w", fs.ErrClosed)
	}
	return nil
}

// Memory is the process's resident memory, in bytes.
type Memory struct {
	// Resident is the resident set size (RSS). It includes mapped files, such
	// as the program's code, which the kernel can drop and read again.
	Resident uint64
	// Unreclaimable is the part of Resident that has no file on disk behind
	// it: heaps, stacks, anonymous mappings and mapped shared memory.
	Unreclaimable uint64
	// Shared is the part of Unreclaimable that is shared memory or mapped
	// tmpfs files.
	Shared uint64
}

// Memory returns the process's resident memory. It does not allocate.
func (p *Process) Memory() (Memory, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	// statm is "size resident shared text lib data dirty", in pages.
	text, err := p.statm.Read(&p.buf)
	if err != nil {
		return Memory{}, err
	}
	_, text, _ = kernfile.CutNumber(text)
	resident, text, _ := kernfile.CutNumber(text)
	shared, _, ok := kernfile.CutNumber(text)
	if !ok || shared > resident {
		return Memory{}, p.statm.Error("parse", errors.New("want size, resident and shared pages"))
	}

	// "shared" lumps mapped files with shared memory. Only status tells them
	// apart, at several times the cost, so it is read when their sum has moved.
	if shared != p.sharedPages {
		if text, err = p.status.Read(&p.buf); err != nil {
			return Memory{}, err
		}
		kib, _ := kernfile.Field(text, "RssShmem:") // sandboxed kernels leave it out
		p.shmem, p.sharedPages = kib<<10, shared
	}
	page := uint64(os.Getpagesize())
	shmem := min(p.shmem, shared*page)
	return Memory{Resident: resident * page, Unreclaimable: (resident-shared)*page + shmem, Shared: shmem}, nil
}

// Swapped returns how many bytes of the process's private memory are in swap,
// and so in no figure of [Memory]. It does not allocate.
func (p *Process) Swapped() (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text, err := p.status.Read(&p.buf)
	kib, _ := kernfile.Field(text, "VmSwap:") // sandboxed kernels have no swap, and leave it out
	return kib << 10, err
}

// Threads returns the kernel's count of the process's threads, those started
// by C code included. It does not allocate.
func (p *Process) Threads() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := p.status.Field(&p.buf, "Threads:")
	return int(n), err
}

// A Child is a process that this one started, or inherited as PID 1.
type Child struct {
	PID int
	// Name is the program's name, which the kernel cuts at 15 bytes.
	Name string
	// State is "running", "sleeping", "waiting" (uninterruptibly), "stopped",
	// "zombie" (ended, and not waited for), or the kernel's letter for another.
	State string
	// Memory is the child's resident anonymous memory, in bytes.
	Memory uint64
}

// Children lists the process's direct children, by rising PID.
//
// Where there are any it has to open files. With the descriptor table full it
// gives up a spare descriptor to do so, and fails if another goroutine takes
// the free slot first.
func (p *Process) Children() ([]Child, error) {
	if err := p.checkOpen(); err != nil {
		return nil, err
	}
	return p.children()
}
