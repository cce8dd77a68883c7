package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// A Group reads one process's cgroup and its visible ancestors. It holds
// about seven descriptors for each level until it is closed. Its methods may be
// called from any goroutine.
type Group struct {
	proc    string // where /proc is
	process string // the name of the process's directory in it

	// mu keeps Close from freeing a descriptor's number during a read.
	mu     sync.Mutex
	buf    kernfile.Buffer
	memory controller
	pids   controller
	events *kernfile.File // holds the count of OOM kills; nil if there is none
	files  []*kernfile.File
}

// A controller is memory or pids: each has its own version and place.
type controller struct {
	v1     bool
	levels []level // the process's own first; empty if err is set
	err    error
}

// A level is one cgroup on the way from the process to the root.
type level struct {
	path string // in the hierarchy
	dir  string // in the file system

	usage, limit *kernfile.File
	// These are memory's, and nil where the kernel has no such file.
	stat       *kernfile.File
	kernel     *kernfile.File // v1 only
	high, swap *kernfile.File // v2 only
}

// Open finds the calling process's cgroups. It fails if neither the memory nor
// the pids controller can be read. If only one can, the other's methods return
// the reason. On systems other than Linux the error is [errors.ErrUnsupported].
func Open() (*Group, error) { return openLive(self) }

// OpenPID is like [Open], for another process. If the caller's mounts do not show its cgroup, as from another
// container, it is read through that process's own, which needs the same user or CAP_SYS_PTRACE.
func OpenPID(pid int) (*Group, error) { return openLive(strconv.Itoa(pid)) }

const self = "self"

func openLive(process string) (*Group, error) {
	if runtime.GOOS != "linux" && runtime.GOOS != "android" {
		return nil, fmt.Errorf("cgroup: %s has no cgroups: %w", runtime.GOOS, errors.ErrUnsupported)
	}
	return open("/", process)
}

// OpenRoot is like [Open], but finds proc/self/cgroup, proc/self/mountinfo and
// the mounts that it names under root. A test can put files of its own there,
// and change them in place between readings.
func OpenRoot(root string) (*Group, error) { return open(root, self) }

func open(root, process string) (*Group, error) {
	g := &Group{proc: filepath.Join(root, "proc"), process: process}
	membership, err := os.ReadFile(filepath.Join(g.proc, process, "cgroup"))
	if err != nil {
		return nil, fmt.Errorf("cgroup: %w", err)
	}
	mountinfo, err := os.ReadFile(filepath.Join(g.proc, self, "mountinfo"))
	if err != nil {
		return nil, fmt.Errorf("cgroup: %w", err)
	}
	l := layout{root: root, membership: string(membership), mounts: parseMounts(string(mountinfo))}
	if process != self {
		// The kernel gives both the cgroup and the mounts' roots as the reader's namespace sees them.
		theirs, _ := os.ReadFile(filepath.Join(g.proc, process, "mountinfo")) // without them, locate says what is missing
		for _, m := range parseMounts(string(theirs)) {
			m.point = filepath.Join("/proc", process, "root", m.point)
			l.mounts = append(l.mounts, m)
		}
	}
	g.memory = openController(l, "memory", g.openMemory)
	g.pids = openController(l, "pids", g.openPIDs)
	if g.memory.err != nil && g.pids.err != nil {
		return nil, errors.Join(fmt.Errorf("%w; %w", g.memory.err, g.pids.err), g.Close())
	}
	if g.memory.err == nil {
		name := "memory.events"
		if g.memory.v1 {
			name = "memory.oom_control"
		}
		g.events, _ = g.keep(g.memory.levels[0].dir, name) // OOMKills reports its absence
	}
	return g, nil
}

func openController(l layout, name string, open func(lv *level, v1 bool) error) controller {
	candidates, v1, err := l.locate(name)
	c := controller{v1: v1}
	for _, lv := range candidates {
		// Files are missing at the root, and on v2 where the controller is not
		// enabled; the process is then charged to the nearest level above. An
		// ancestor that may not be read is as good as hidden.
		if err = open(&lv, v1); err == nil {
			c.levels = append(c.levels, lv)
		} else if errors.Is(err, fs.ErrNotExist) || len(c.levels) > 0 && errors.Is(err, fs.ErrPermission) {
			err = nil
		} else {
			break
		}
	}
	if err == nil && len(c.levels) == 0 {
		err = fmt.Errorf("%s has no %s files: it is the root, or the controller is not enabled", candidates[0].dir, name)
	}
	if err != nil {
		return controller{err: fmt.Errorf("cgroup: %s controller: %w", name, err)}
	}
	return c
}

// keep opens a file that stays open until Close.
func (g *Group) keep(dir, name string) (*kernfile.File, error) {
	f, err := kernfile.Open(filepath.Join(dir, name))
	if err == nil {
		g.files = append(g.files, f)
	}
	return f, err
}

// keepIfPresent is keep for a file that a kernel may lack. It is then nil.
func (g *Group) keepIfPresent(dir, name string) (*kernfile.File, error) {
	f, err := g.keep(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return f, err
}

// Close releases the descriptors. Later readings fail with [fs.ErrClosed]. It
// may be called more than once, and during a reading.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	for _, f := range g.files {
		err = errors.Join(err, f.Close())
	}
	return err
}

// less returns a-b, or 0 if b is the greater.
func less(a, b uint64) uint64 { return a - min(a, b) }
