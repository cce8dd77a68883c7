package vm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// tools are the paths of what a run needs from the host.
type tools struct{ qemu, mke2fs, debugfs, kernel string }

func findTools() (t tools, err error) {
	if t.kernel, err = findKernel(); err != nil {
		return t, err
	}
	if t.qemu, err = findProgram("qemu-system-x86_64"); err != nil {
		return t, err
	}
	if t.mke2fs, err = findProgram("mke2fs"); err != nil {
		return t, err
	}
	t.debugfs, err = findProgram("debugfs")
	return t, err
}

func findProgram(name string) (string, error) {
	// Debian leaves the sbin directories off an ordinary user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH: run make e2e", name)
}

func findKernel() (string, error) {
	path := os.Getenv("LEAKGUARD_KERNEL")
	if path == "" {
		cache := os.Getenv("XDG_CACHE_HOME")
		if cache == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("no guest kernel: set LEAKGUARD_KERNEL: %w", err)
			}
			cache = filepath.Join(home, ".cache")
		}
		path = filepath.Join(cache, "leakguard", "tools", "vmlinuz")
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("no guest kernel: run make e2e, or set LEAKGUARD_KERNEL: %w", err)
	}
	return filepath.Abs(path)
}

// Build compiles the main package pkg into a binary at out that runs in the
// guest. The flags go to "go build".
func Build(ctx context.Context, pkg, out string, flags ...string) error {
	args := append(append([]string{"build", "-buildvcs=false", "-o", out}, flags...), pkg)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64", "GOAMD64=v1")
	return runTool(cmd)
}

// runTool runs a command, and puts its output in the error if it fails.
func runTool(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
