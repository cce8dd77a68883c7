package procstat

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

func (p *Process) children() ([]Child, error) {
	if p.live && !hasChildren() {
		return nil, nil
	}
	children, err := p.scanChildren()
	if errors.Is(err, unix.EMFILE) {
		p.setSpare(false)
		children, err = p.scanChildren()
	}
	p.setSpare(true)
	if err != nil {
		return nil, fmt.Errorf("procstat: list children: %w", err)
	}
	return children, nil
}

// hasChildren spares most programs the scan. WNOWAIT leaves a child that has
// ended for its owner to collect.
func hasChildren() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return !errors.Is(err, unix.ECHILD)
}

// setSpare gives up the spare descriptor, or takes one again if there is room.
func (p *Process) setSpare(held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !held:
		_ = p.spare.Close() // the slot is free whatever close says
		p.spare = nil
	case p.spare == nil && !p.closed:
		p.spare, _ = kernfile.Open(p.proc) // tried again at the next listing
	}
}

// scanChildren has one file open at a time, so one free slot is enough.
func (p *Process) scanChildren() ([]Child, error) {
	fs, err := procfs.NewFS(p.proc)
	if err != nil {
		return nil, err
	}
	procs, err := fs.AllProcs()
	if err != nil {
		return nil, err
	}
	sort.Sort(procs)
	var children []Child
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err == nil && stat.PPID == p.pid {
			var memory uint64
			if memory, err = p.anonymousMemory(proc.PID); err == nil {
				children = append(children, Child{PID: proc.PID, Name: stat.Comm, State: stateName(stat.State), Memory: memory})
			}
		}
		// A process may end during the scan, and other users' may be hidden.
		if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) && !errors.Is(err, os.ErrPermission) {
			return nil, err
		}
	}
	return children, nil
}

// anonymousMemory reads another process's statm, which procfs cannot before v0.17.
func (p *Process) anonymousMemory(pid int) (uint64, error) {
	path := filepath.Join(p.proc, strconv.Itoa(pid), "statm")
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	var size, resident, shared uint64
	if _, err := fmt.Sscan(string(text), &size, &resident, &shared); err != nil {
		return 0, fmt.Errorf("parse %s: %w", path, err)
	}
	return (resident - min(shared, resident)) * uint64(os.Getpagesize()), nil
}

func stateName(letter string) string {
	switch letter {
	case "R":
		return "running"
	case "S":
		return "sleeping"
	case "D":
		return "waiting"
	case "T", "t":
		return "stopped"
	case "Z":
		return "zombie"
	}
	return letter
}
