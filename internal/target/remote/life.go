package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leakguard/go-leakguard/cgroup"
	"github.com/leakguard/go-leakguard/internal/kernfile"
	"github.com/leakguard/go-leakguard/internal/wake"
)

const (
	// An exit wakes the command, but an exec must be looked for. A script that execs does so soon after its start.
	firstPoll, longestPoll = 50 * time.Millisecond, 5 * time.Second
	// teardown is how long the kernel may take to free a large process, during which its status is not yet known.
	teardown, teardownPoll = 10 * time.Second, 2 * time.Millisecond
)

// A life notices the end of a process, and brings it about. Its files stay with that process, whoever has the PID later.
type life struct {
	pid     int
	process *os.Process
	// exited is closed if the kernel reports an exit.
	exited <-chan struct{}
	pidfd  *os.File
	// group counts OOM kills, of which there were kills when the process was last seen alive. It may be nil.
	group *cgroup.Group
	kills uint64

	ended, clean atomic.Bool

	mu          sync.Mutex
	buffer      kernfile.Buffer
	stat, statm *kernfile.File
	used        time.Duration // of the processor, as last read
	// maps stays with the address space, and is empty after an exec. It is nil without the right to read it.
	maps *os.File
}

func openLife(pid int) (_ *life, err error) {
	l := &life{pid: pid}
	if l.stat, err = kernfile.Open(procPath(pid, "stat")); err != nil {
		return nil, err
	}
	if l.statm, err = kernfile.Open(procPath(pid, "statm")); err == nil {
		l.process, err = os.FindProcess(pid)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.maps, _ = os.Open(procPath(pid, "maps"))
	l.pidfd, l.exited = notifyExit(pid)
	l.group, _ = cgroup.OpenPID(pid) // the target's kernel has the error
	l.kills = l.oomKills()
	return l, nil
}

func (l *life) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.maps.Close(), l.pidfd.Close() // either may be nil
	if l.group != nil {
		_ = l.group.Close()
	}
	return errors.Join(l.stat.Close(), l.statm.Close())
}

// Ended implements [target.Fate].
func (l *life) Ended() bool {
	if l.ended.Load() {
		return true
	}
	if !l.hasMemory() || l.lostMemory() {
		l.ended.Store(true)
	}
	return l.ended.Load()
}

// hasMemory is false from the first moment of an exit.
func (l *life) hasMemory() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, err := l.statm.Read(&l.buffer)
	pages, _, _ := kernfile.CutNumber(text)
	return err == nil && pages > 0
}

// mostInUse bounds the heap that the process can have in use, part of which may be swapped out or never touched.
func (l *life) mostInUse() uint64 {
	const factor, spare = 4, 1 << 30
	l.mu.Lock()
	defer l.mu.Unlock()
	text, _ := l.statm.Read(&l.buffer) // Ended reports a failure
	_, text, _ = kernfile.CutNumber(text)
	resident, _, _ := kernfile.CutNumber(text)
	return factor*resident*uint64(os.Getpagesize()) + spare
}

func (l *life) processorTime() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text, err := l.stat.Read(&l.buffer); err == nil {
		l.used = time.Duration(parseStat(text).used) * time.Second / 100
	}
	return l.used
}

func (l *life) lostMemory() bool {
	if l.maps == nil {
		return false
	}
	var first [1]byte
	n, _ := l.maps.ReadAt(first[:], 0)
	return n == 0
}

// Abrupt implements [target.Fate]. A clean stop is known once Await has returned.
func (l *life) Abrupt() bool { return l.Ended() && !l.clean.Load() }

// Terminate asks the process to leave.
func (l *life) Terminate() error { return l.signal(syscall.SIGTERM) }

// Kill implements [target.Ending].
func (l *life) Kill() { _ = l.signal(syscall.SIGKILL) }

func (l *life) signal(s os.Signal) error {
	if l.Ended() {
		return nil
	}
	return l.process.Signal(s)
}

// MaySignal returns nil if the command is allowed to end the process.
func (l *life) MaySignal() error { return l.signal(syscall.Signal(0)) }

func (l *life) oomKills() uint64 {
	if l.group == nil {
		return 0
	}
	n, _ := l.group.OOMKills() // it is gone if the container is
	return n
}

// An Exit says how a life ended. The zero Exit is one whose status is not known.
type Exit struct {
	// Exec says that the process goes on, as another program.
	Exec bool
	// Status is set if Known.
	Status syscall.WaitStatus
	Known  bool
	// OOMKill says that its cgroup counted a kill for lack of memory as it ended.
	OOMKill bool
}

// Clean reports whether the process succeeded, or was asked to leave and did.
func (e Exit) Clean() bool {
	if e.Known && e.Status.Signaled() {
		return e.Status.Signal() == syscall.SIGTERM || e.Status.Signal() == syscall.SIGINT
	}
	return e.Exec || (e.Known && e.Status.ExitStatus() == 0)
}

func (e Exit) String() string {
	switch killed := e.Known && e.Status.Signaled(); {
	case e.Exec:
		return "became another program"
	case e.OOMKill && (!e.Known || (killed && e.Status.Signal() == syscall.SIGKILL)):
		return "was killed by the kernel for lack of memory (OOM kill)"
	case killed:
		return fmt.Sprintf("was ended by signal %d (%v)", e.Status.Signal(), e.Status.Signal())
	case e.Known:
		return fmt.Sprintf("exited with status %d", e.Status.ExitStatus())
	}
	return "has gone, with a status that only its parent knows"
}

// Await waits for the end of the life, or else of ctx. A parent passes its child's status in reaped, which is otherwise nil.
func (l *life) Await(ctx context.Context, reaped func() syscall.WaitStatus) (exit Exit, ended bool) {
	for poll := firstPoll; ; poll = min(2*poll, longestPoll) {
		kills := l.oomKills()
		if l.Ended() {
			break
		}
		// The kernel counts a kill just before it sends it, so this count is trusted only if the process lives on.
		if !wake.Wait(ctx, l.exited, poll) && !l.Ended() {
			return Exit{}, false
		}
		if !l.Ended() {
			l.kills = kills
		}
	}
	exit.OOMKill = l.oomKills() > l.kills
	gone := false
	for deadline := time.Now().Add(teardown); time.Now().Before(deadline); time.Sleep(teardownPoll) {
		if exit.Exec = l.hasMemory(); exit.Exec {
			break
		}
		if exit.Status, exit.Known, gone = l.status(); gone {
			break
		}
	}
	if !exit.Exec && reaped != nil {
		exit.Status, exit.Known = reaped(), true
	}
	l.clean.Store(exit.Clean())
	return exit, true
}

// status is known while the process is a zombie, and on a new kernel after that.
func (l *life) status() (status syscall.WaitStatus, known, gone bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, err := l.stat.Read(&l.buffer)
	if err != nil {
		status, known = reapedStatus(l.pidfd)
		return status, known, true
	}
	s := parseStat(text)
	// Without the right to read the process, its status reads as 0.
	gone = s.state == "Z" && s.threads <= 1
	return waitStatus(s.exitCode), gone && l.maps != nil, gone
}
