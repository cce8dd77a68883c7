package target

import (
	"errors"
	"iter"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/procstat"
)

// Kernel is what the kernel knows of the process.
type Kernel struct {
	// Process is nil where there is no /proc, and Group where there is no cgroup. The errors say why.
	Process              Process
	Group                Group
	ProcessErr, GroupErr error
	// Exclusive says that the cgroup is the process's own. It is decided once, so that a visitor's shell makes no step in the history.
	Exclusive bool
	// ProgramBytes is the size of the executable, or 0 if that is unknown.
	ProgramBytes uint64
}

// A Process has the methods of [procstat.Process], and two more.
type Process interface {
	Memory() (procstat.Memory, error)
	Swapped() (uint64, error)
	Threads() (int, error)
	Children() ([]procstat.Child, error)

	Descriptors() iter.Seq2[procstat.Descriptor, error]
	CountDescriptors() (int, error)
	CountIsCheap() bool
	DescriptorLimit() (int, error)
	// DescriptorLink returns what an open descriptor refers to, as its link in /proc has it.
	DescriptorLink(fd int) (string, error)

	CountInotify() (int, error)
	InotifyLimit() (int, error)
	// NoInotifyLeft reports whether the process would be refused another inotify instance.
	NoInotifyLeft() bool

	Close() error
}

// A Group has the methods of [cgroup.Group].
type Group interface {
	MemoryWithDescriptors(descriptors int) (cgroup.Memory, error)
	PIDs() (cgroup.PIDs, error)
	Tasks() (uint64, error)
	OOMKills() (uint64, error)
	Close() error
}

// Close releases the files that are kept open.
func (k Kernel) Close() (err error) {
	if k.Process != nil {
		err = k.Process.Close()
	}
	if k.Group != nil {
		err = errors.Join(err, k.Group.Close())
	}
	return err
}
