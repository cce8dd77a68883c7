package procstat

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

func (p *Process) open() (err error) {
	if err = p.readPID(); err != nil {
		return err
	}
	if p.fds, p.fdsErr = kernfile.Open(p.path("fd")); p.name == self {
		err = p.fdsErr
	} else {
		p.limits, err = kernfile.Open(p.path("limits"))
	}
	if err != nil {
		return err
	}
	if p.statm, err = kernfile.Open(p.path("statm")); err != nil {
		return err
	}
	if p.status, err = kernfile.Open(p.path("status")); err != nil {
		return err
	}
	if p.spare, err = kernfile.Open(p.proc); err != nil {
		return err
	}
	p.inotifyLimit, p.inotifyErr = kernfile.Open(filepath.Join(p.proc, "sys", "fs", "inotify", "max_user_instances"))
	if p.fds == nil {
		return nil
	}
	var fs unix.Statfs_t
	if err = unix.Fstatfs(p.fds.Fd(), &fs); err != nil {
		return p.fds.Error("statfs", err)
	}
	if fs.Type == unix.PROC_SUPER_MAGIC {
		// Asking beats reading the kernel's version: distributions backport.
		n, err := p.directorySize()
		p.live, p.sized = p.name == self, err == nil && n > 0
	}
	return nil
}

// readPID takes the PID as /proc knows it, which may be mounted from another namespace.
func (p *Process) readPID() error {
	text, err := os.ReadFile(p.path("stat"))
	if err != nil {
		return err
	}
	pid, _, ok := kernfile.CutNumber(text)
	if !ok {
		return &os.PathError{Op: "parse", Path: p.path("stat"), Err: errors.New("no PID")}
	}
	p.pid = int(pid)
	return nil
}
