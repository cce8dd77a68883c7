package remote

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/remote/goproc"
)

// A binary is the program that a process runs, as a [target.Binary].
type binary struct {
	name string
	info *debug.BuildInfo
	// file and executable are nil if it is no Go program that can be read, and err says why.
	file       *os.File
	executable *goproc.Executable
	err        error
	// start is where the file's first byte is mapped.
	start uint64
}

func openExecutable(path, name string) binary {
	b := binary{name: name, info: new(debug.BuildInfo)}
	if b.file, b.err = openRegular(path); b.err != nil {
		return b
	}
	if b.executable, b.err = goproc.ReadExecutable(b.file); b.err != nil {
		b.close()
		return binary{name: name, info: b.info, err: b.err}
	}
	b.info = b.executable.BuildInfo
	if b.info.Main.Path == "" && strings.Contains(b.info.Path, "/") { // built without modules, as distributions do
		b.info.Main.Path, _, _ = strings.Cut(b.info.Path, "/cmd/")
	}
	return b
}

// openBinary reads a process's executable. Under an emulator, or a loader that was run by name, the program is
// another of the first files that are mapped.
func openBinary(pid int, name string) binary {
	b := openExecutable(procPath(pid, "exe"), name)
	own, _ := os.Readlink(procPath(pid, "exe")) // if it may not be read, b has the error
	const nearest = 2
	for i, m := range mappedFiles(pid) {
		if b.err == nil && m.path == own {
			b.start = m.start
			break
		}
		if errors.Is(b.err, goproc.ErrNotGo) && m.path != own && i < nearest {
			if other := openExecutable(procPath(pid, "root")+m.path, name); other.err == nil {
				other.start = m.start
				return other
			}
		}
	}
	return b
}

type mappedFile struct {
	path  string
	start uint64
}

// mappedFiles lists the first of the mappings that begin at a file's start, lowest first.
func mappedFiles(pid int) (files []mappedFile) {
	const mostLines = 4096
	maps, err := os.Open(procPath(pid, "maps"))
	if err != nil {
		return nil
	}
	defer maps.Close()
	// A line is "start-end permissions offset device inode path".
	for lines, n := bufio.NewScanner(maps), 0; n < mostLines && lines.Scan(); n++ {
		figures, path, isFile := strings.Cut(lines.Text(), " /")
		if fields := strings.Fields(figures); isFile && len(fields) == 5 && strings.Trim(fields[2], "0") == "" {
			first, _, _ := strings.Cut(fields[0], "-")
			start, _ := strconv.ParseUint(first, 16, 64)
			files = append(files, mappedFile{"/" + path, start})
		}
	}
	return files
}

func (b binary) close() { _ = b.file.Close() }

func (b binary) BuildInfo() *debug.BuildInfo { return b.info }

func (b binary) Name() string {
	if b.info.Path == "command-line-arguments" {
		return b.name
	}
	return cmp.Or(b.info.Path, b.name)
}

func (b binary) ID() string {
	if b.executable == nil || b.executable.BuildID == "" {
		return ""
	}
	h := fnv.New64a()
	_, _ = h.Write([]byte(b.executable.BuildID))
	return fmt.Sprintf("%016x", h.Sum64())
}

func (binary) StandardLibrary() string { return "" }

func (binary) Symbols() *target.Symbols {
	return target.NewSymbols(func(uintptr) model.Frame { return model.Frame{} })
}

// OwnPackages lists the modules that the build took from its own source tree, as Kubernetes does its staging modules.
func (p *Process) OwnPackages() (modules []string) {
	for _, dep := range p.binary.info.Deps {
		if dep.Path != "" && (dep.Version == "(devel)" || (dep.Replace != nil && strings.HasPrefix(dep.Replace.Path, "."))) {
			modules = append(modules, dep.Path)
		}
	}
	const most = 256 // each is compared with every package
	return slices.Clip(modules[:min(len(modules), most)])
}
