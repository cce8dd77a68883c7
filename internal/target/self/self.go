// Package self is the target for a guard that runs inside its process.
package self

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// Open returns this process. It never fails: a part of the kernel that cannot be read has an error. holders may be nil.
func Open(holders model.HolderSearch) target.Target {
	t := WithoutKernel(holders)
	t.Kernel = OpenKernel("")
	return t
}

// WithoutKernel returns the parts of this process that keep no file open.
func WithoutKernel(holders model.HolderSearch) target.Target {
	var reader model.GoroutineReader
	if holders != nil {
		if finder, err := holders.NewFinder(nil, 1); err == nil {
			reader = finder
		}
	}
	return target.Target{
		Runtime: new(figures), Binary: Binary{}, Ending: ending{},
		Heap: heapProfiler{}, Goroutines: NewGoroutineProfiler(reader), Tracer: tracer{}, Holders: holders,
	}
}

// OpenKernel opens the kernel's files. In tests, root stands in for /.
func OpenKernel(root string) (k target.Kernel) {
	p, err := procstat.OpenRoot(cmp.Or(root, "/"))
	if k.ProcessErr = err; err == nil {
		k.Process = process{p, filepath.Join(cmp.Or(root, "/"), "proc", "self", "fd")}
	}
	if program, err := os.Stat(filepath.Join(cmp.Or(root, "/"), "proc", "self", "exe")); err == nil {
		k.ProgramBytes = uint64(program.Size())
	}
	open := cgroup.Open
	if root != "" {
		open = func() (*cgroup.Group, error) { return cgroup.OpenRoot(root) }
	}
	group, err := open()
	if k.GroupErr = err; err == nil {
		alone, err := group.Exclusive()
		k.Group, k.Exclusive = group, os.Getpid() == 1 || (alone && err == nil)
	}
	return k
}

type process struct {
	*procstat.Process
	descriptors string
}

func (p process) DescriptorLink(fd int) (string, error) {
	return os.Readlink(filepath.Join(p.descriptors, strconv.Itoa(fd)))
}

func (process) NoInotifyLeft() bool { return noInotifyLeft() }

type figures struct {
	mu     sync.Mutex
	reader procstat.RuntimeReader
}

func (f *figures) Read() (procstat.Runtime, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reader.Read()
}

type ending struct{}

func (ending) Kill() { os.Exit(1) }
