package procstat

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// tick is the unit of times in /proc (USER_HZ), the same wherever Go runs.
const tick = 10 * time.Millisecond

func (p *Process) open() (err error) {
	if err = p.readStat(); err != nil {
		return err
	}
	if p.fds, err = kernfile.Open(p.self("fd")); err != nil {
		return err
	}
	if p.statm, err = kernfile.Open(p.self("statm")); err != nil {
		return err
	}
	if p.status, err = kernfile.Open(p.self("status")); err != nil {
		return err
	}
	if p.spare, err = kernfile.Open(p.proc); err != nil {
		return err
	}
	var fs unix.Statfs_t
	if err = unix.Fstatfs(p.fds.Fd(), &fs); err != nil {
		return p.fds.Error("statfs", err)
	}
	if p.live = fs.Type == unix.PROC_SUPER_MAGIC; p.live {
		// Asking beats reading the kernel's version: distributions backport.
		n, err := p.directorySize()
		p.sized = err == nil && n > 0
	}
	return nil
}

// readStat takes the PID and the start time from "pid (name) state ...", in
// which the name can hold spaces and parentheses.
func (p *Process) readStat() error {
	const startTime = 19 // fields after the name

	text, err := os.ReadFile(p.self("stat"))
	if err != nil {
		return err
	}
	pid, _, ok := kernfile.CutNumber(text)
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	var ticks uint64
	if ok = ok && len(fields) > startTime; ok {
		ticks, _, ok = kernfile.CutNumber(fields[startTime])
	}
	if !ok {
		return &os.PathError{Op: "parse", Path: p.self("stat"), Err: errors.New("no PID or start time")}
	}
	// Going by age is finer than the boot time in /proc/stat, and gives the
	// result a monotonic reading.
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return os.NewSyscallError("clock_gettime", err)
	}
	age := time.Duration(uptime.Nano()) - time.Duration(ticks)*tick
	p.pid, p.started = int(pid), time.Now().Add(-max(age, 0))
	return nil
}
