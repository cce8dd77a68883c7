// Package remote is the target for a guard that runs outside its process. Only the command links it.
//
// The process is untrusted. It is never stopped or written to, and all that is read of it is bounded. It may end
// at any moment, so whatever was read counts only if [Process.Ended] says no afterwards.
package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/procstat"
)

// ErrEnded is in the error for a process that has exited, or become another program.
var ErrEnded = errors.New("has ended")

// A Process is one life of another process: it ends with an exit or an exec.
type Process struct {
	PID int
	// Name is the program's, as the kernel has it.
	Name string
	// Denied says why its memory may not be read, and what would mend that. It is nil if it may.
	Denied error

	*life
	identity identity
	binary   binary
	// goRuntime is nil if it cannot be read, and unreadable says why.
	goRuntime  *goRuntime
	unreadable error
	ownGroup   *cgroup.Group
}

// Open begins to read a process. It succeeds for any that is running, with as much as can be seen of it.
func Open(pid int) (*Process, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("another process can be read only on Linux; here, give inspect its profiles or its pprof URL")
	}
	l, err := openLife(pid)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no process %d here; %s", pid, adviseNamespace)
	} else if err != nil {
		return nil, err
	}
	p := &Process{PID: pid, life: l}
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Process) open() error {
	credentials, err := readCredentials(p.path("status"))
	if err == nil && credentials.process != p.PID {
		return fmt.Errorf("%d is a thread of process %d", p.PID, credentials.process)
	}
	if p.PID == os.Getpid() {
		return fmt.Errorf("process %d is this command", p.PID)
	}
	p.identity, p.Denied = identify(p.PID), checkAccess(p.PID)
	p.Name = p.identity.name
	p.binary = openBinary(p.PID, p.Name)
	p.goRuntime, p.unreadable = p.attach()
	if p.Ended() {
		return fmt.Errorf("process %d %w, or is the kernel's", p.PID, ErrEnded)
	}
	p.ownGroup, _ = cgroup.Open() // without one, the command has no limit
	return nil
}

func procPath(pid int, file string) string { return filepath.Join("/proc", strconv.Itoa(pid), file) }

func (p *Process) path(file string) string { return procPath(p.PID, file) }

// Close releases its files. A target has files of its own.
func (p *Process) Close() error {
	if p.goRuntime != nil {
		p.goRuntime.close()
	}
	p.binary.close()
	if p.ownGroup != nil {
		_ = p.ownGroup.Close()
	}
	return p.close()
}

// Target returns the process as the engine reads it. The caller closes it.
func (p *Process) Target() target.Target {
	t := target.Target{Kernel: p.openKernel(), Binary: p.binary, Ending: p.life, Fate: p.life, ProcessorTime: p.processorTime, NotGo: p.binary.err != nil}
	if g := p.goRuntime; g != nil {
		t.Runtime, t.Binary, t.Holders = figures{g, noRuntime{t.Process}}, goBinary{p.binary, g}, g
		t.Heap, t.Goroutines = &heapProfiler{goRuntime: g}, &goroutineProfiler{goRuntime: g}
	} else {
		t.Runtime, t.Heap, t.Goroutines = noRuntime{t.Process}, noProfile{}, noProfile{}
		t.Notes = []string{"only what /proc shows is known, with no heap or goroutines, because " + p.unreadable.Error()}
	}
	if !p.sharesLimit() {
		t.Outlook = p.OwnOutlook
	}
	return t
}

func (p *Process) openKernel() (k target.Kernel) {
	process, err := procstat.OpenPID(p.PID)
	if k.ProcessErr = err; err == nil {
		k.Process = kernelProcess{process, p.path("fd")}
	}
	if program, err := os.Stat(p.path("exe")); err == nil {
		k.ProgramBytes = uint64(program.Size())
	}
	group, err := cgroup.OpenPID(p.PID)
	if k.GroupErr = err; err == nil {
		alone, err := group.Exclusive()
		k.Group, k.Exclusive = group, alone && err == nil
	}
	return k
}

type kernelProcess struct {
	*procstat.Process
	descriptors string
}

func (p kernelProcess) DescriptorLink(fd int) (string, error) {
	return os.Readlink(filepath.Join(p.descriptors, strconv.Itoa(fd)))
}

// NoInotifyLeft cannot tell, since a try would be made as the command's user.
func (kernelProcess) NoInotifyLeft() bool { return false }
