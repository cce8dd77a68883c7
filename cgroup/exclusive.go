package cgroup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Exclusive reports whether every process in the process's own memory cgroup is
// this one or a descendant, as is usual in a container. If not, as in a login
// session, the cgroup's usage says little about this program.
//
// Unlike the readings it opens files, one at a time. The answer is for this
// moment: a shell started with kubectl exec makes it false.
func (g *Group) Exclusive() (bool, error) {
	if g.memory.err != nil {
		return false, g.memory.err
	}
	pid, _, err := g.lineage(g.process)
	if err != nil {
		return false, fmt.Errorf("cgroup: %w", err)
	}
	ours, err := g.onlyOurs(g.memory.levels[0].dir, map[string]bool{pid: true})
	if err != nil {
		return false, fmt.Errorf("cgroup: %w", err)
	}
	return ours, nil
}

// onlyOurs checks dir and the cgroups below it, which are charged to it too.
func (g *Group) onlyOurs(dir string, family map[string]bool) (bool, error) {
	procs, err := readProcs(dir)
	if err != nil {
		return false, err
	}
	for pid := range strings.FieldsSeq(string(procs)) {
		if ours, err := g.inFamily(pid, family); !ours {
			return false, err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	for _, e := range entries {
		if !e.IsDir() {
			continue
		}
		if ours, err := g.onlyOurs(filepath.Join(dir, e.Name()), family); !ours {
			return false, err
		}
	}
	return true, nil
}

// readProcs is bounded, and does not wait, since another process may have mounted anything there.
func readProcs(dir string) ([]byte, error) {
	const most = 1 << 20
	f, err := os.OpenFile(filepath.Join(dir, "cgroup.procs"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return io.ReadAll(io.LimitReader(f, most))
}

// inFamily follows parents up from pid, and remembers the answers in family.
func (g *Group) inFamily(pid string, family map[string]bool) (bool, error) {
	// 0 stands for a process outside our PID namespace, and for init's parent.
	if ours, known := family[pid]; known || pid == "0" {
		return ours, nil
	}
	family[pid] = false // ends a loop made by a reused PID
	_, parent, err := g.lineage(pid)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ESRCH):
		family[pid] = true // it has ended, and uses nothing
		return true, nil
	case errors.Is(err, fs.ErrPermission):
		return false, nil
	case err != nil:
		return false, err
	}
	family[pid], err = g.inFamily(parent, family)
	return family[pid], err
}

// lineage reads "pid (name) state parent ...", in which the name can hold
// spaces and parentheses.
func (g *Group) lineage(process string) (pid, parent string, err error) {
	path := filepath.Join(g.proc, process, "stat")
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	first, _, _ := bytes.Cut(text, []byte(" "))
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) < 2 {
		return "", "", &fs.PathError{Op: "parse", Path: path, Err: errors.New("no parent")}
	}
	return string(first), string(fields[1]), nil
}
