package vm

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

// The files in a run's scratch directory.
const (
	initrdFile  = "initrd"
	diskFile    = "disk"
	consoleFile = "console"
)

const initPackage = "github.com/leakguard/go-leakguard/internal/testrig/vm/guestinit"

// checkProgram catches on the host what the guest would report as a missing file.
func checkProgram(path string) error {
	f, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	defer f.Close()
	if f.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is for %v, and the guest is amd64", path, f.Machine)
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			return fmt.Errorf("%s is not static: build it with CGO_ENABLED=0", path)
		}
	}
	return nil
}

// writeInitrd makes the initial RAM disk, which holds init and its orders.
func writeInitrd(ctx context.Context, scratch string, spec wire.Spec) error {
	initPath := filepath.Join(scratch, "init")
	if err := Build(ctx, initPackage, initPath, "-ldflags=-s -w"); err != nil {
		return err
	}
	initBinary, err := os.ReadFile(initPath)
	if err != nil {
		return err
	}
	specJSON, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	appendCPIO(&archive, "init", initBinary)
	appendCPIO(&archive, wire.SpecFile, specJSON)
	appendCPIO(&archive, "TRAILER!!!", nil)
	return os.WriteFile(filepath.Join(scratch, initrdFile), archive.Bytes(), 0o600)
}

// appendCPIO adds an executable file in the "newc" format: a magic number, 13
// hexadecimal fields, the name and the data, the last two padded to 4 bytes.
func appendCPIO(archive *bytes.Buffer, name string, data []byte) {
	const mode, links, size, nameSize = 1, 4, 6, 11
	fields := [13]int{mode: 0o100755, links: 1, size: len(data), nameSize: len(name) + 1}
	archive.WriteString("070701")
	for _, f := range fields {
		fmt.Fprintf(archive, "%08x", f)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), data} {
		archive.Write(part)
		archive.Write(make([]byte, -archive.Len()&3))
	}
}

// writeDisk makes the container's file system. The program lives there, not in
// RAM, so that its text is page cache that the kernel can reclaim.
func (t tools) writeDisk(ctx context.Context, scratch, program string, files map[string]string, size int64) error {
	root := filepath.Join(scratch, "root")
	const shared = 0o777 | fs.ModeSticky
	modes := map[string]fs.FileMode{".": 0o755, "app": 0o755, "out": shared, "tmp": shared, "readonly": shared}
	for name, mode := range modes {
		dir := filepath.Join(root, name)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Chmod(dir, mode); err != nil { // whatever the umask
			return err
		}
	}
	err := install(program, filepath.Join(root, "app", filepath.Base(program)))
	for name, source := range files {
		err = errors.Join(err, install(source, filepath.Join(root, name)))
	}
	if err != nil {
		return err
	}
	return runTool(exec.CommandContext(ctx, t.mke2fs, "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal",
		"-d", root, filepath.Join(scratch, diskFile), fmt.Sprint(size>>10, "k")))
}

func install(source, path string) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600), os.Chmod(path, 0o755))
}

// copyOut copies the guest's /out into dst.
func (t tools) copyOut(ctx context.Context, scratch, dst string) error {
	cmd := exec.CommandContext(ctx, t.debugfs, "-R", "rdump /out .", diskFile)
	cmd.Dir = scratch
	if err := runTool(cmd); err != nil {
		return err
	}
	return os.CopyFS(dst, os.DirFS(filepath.Join(scratch, "out")))
}
