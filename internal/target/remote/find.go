package remote

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// ErrNotFound is returned by [Find] if there is no candidate.
var ErrNotFound = errors.New("no other Go process can be seen from here; " + adviseNamespace)

// others lists the PIDs of all processes but this one.
func others() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without it there are none
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

func readStat(pid int) stat {
	text, _ := os.ReadFile(procPath(pid, "stat")) // one that has gone has no name
	return parseStat(text)
}

// Find returns the one other Go process that can be seen. Failing that, it returns the one process that may not be
// read, for [Open] to say why.
func Find() (pid int, err error) {
	own, _ := debug.ReadBuildInfo()
	var found, closed []int
	for _, pid := range others() {
		// A pod's first process, and a container that the runtime is still setting up, are no one's program.
		name := readStat(pid).name
		if name == "pause" || strings.HasPrefix(name, "runc:") {
			continue
		}
		b := openExecutable(procPath(pid, "exe"), name)
		switch b.close(); {
		case errors.Is(b.err, fs.ErrPermission):
			closed = append(closed, pid)
		case b.err == nil && (own == nil || b.info.Path != own.Path):
			found = append(found, pid)
		}
	}
	if len(found) == 0 {
		found = closed
	}
	switch len(found) {
	case 0:
		return 0, ErrNotFound
	case 1:
		return found[0], nil
	}
	const mostNamed = 10
	var names []string
	for _, pid := range found[:min(len(found), mostNamed)] {
		names = append(names, fmt.Sprintf("%d (%s)", pid, readStat(pid).name))
	}
	return 0, fmt.Errorf("%d processes may be meant, so give a PID: %s", len(found), strings.Join(names, ", "))
}

// An identity is what the lives of one program have in common, and its replicas in other pods do not.
type identity struct {
	name, cgroups string
	started       uint64
	// command is a hash, so that no argument is kept.
	command [sha256.Size]byte
	user    uint64
}

func identify(pid int) identity {
	s := readStat(pid)
	id := identity{name: s.name, started: s.started}
	cgroups, _ := os.ReadFile(procPath(pid, "cgroup")) // what cannot be read is alike in every life
	credentials, _ := readCredentials(procPath(pid, "status"))
	id.cgroups, id.user = string(cgroups), credentials.users[0]
	if f, err := os.Open(procPath(pid, "cmdline")); err == nil {
		defer f.Close()
		const most = 64 << 10
		command, _ := io.ReadAll(io.LimitReader(f, most))
		id.command = sha256.Sum256(command)
	}
	return id
}

// pod is the parents of its cgroups. A container that is started again gets new ones of its own.
func (id identity) pod() (parents string) {
	for line := range strings.Lines(id.cgroups) {
		parents += line[:strings.LastIndexByte(line, '/')+1]
	}
	return parents
}

// Successors returns a function that looks for the next life of a process that has just ended: one of the same
// user and pod, with the same command, that has started since. The function returns 0 until there is one.
func (p *Process) Successors() func() (pid int) {
	const overlap = 3 // seconds, for a supervisor that is quicker than the command
	var uptime float64
	text, _ := os.ReadFile("/proc/uptime")
	_, _ = fmt.Sscan(string(text), &uptime) // without it, any that is younger will do
	last := p.identity
	since := max(last.started, uint64(100*max(0, uptime-overlap)))
	return func() int {
		for _, pid := range others() {
			if s := readStat(pid); s.name != last.name || s.started < since || s.state == "Z" || (pid == p.PID && s.started == last.started) {
				continue
			}
			if id := identify(pid); id.command == last.command && id.user == last.user && id.pod() == last.pod() {
				return pid
			}
		}
		return 0
	}
}
