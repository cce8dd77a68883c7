package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

const terminationLog = "/dev/termination-log"

// runLife runs the program once, in a fresh container.
func runLife(spec wire.Spec, n int, host *link) (wire.Exit, error) {
	life := strconv.Itoa(n)
	container := containerCgroup(spec, life)
	err := errors.Join(container.create(spec.Container), container.killTogether(), setPageCache(spec),
		os.WriteFile(terminationLog, nil, 0o600), os.Chmod(terminationLog, 0o666))
	if err != nil {
		return wire.Exit{}, err
	}

	program := exec.Command("/init", enterVerb, life)
	program.Env = append(slices.Clone(spec.Env), wire.EnvLife+"="+life)
	if len(spec.Sidecar) > 0 {
		greeting, err := startSidecar(spec.Sidecar)
		if err != nil {
			return wire.Exit{}, fmt.Errorf("sidecar: %w", err)
		}
		program.Env = append(program.Env, wire.EnvSidecar+"="+greeting)
	}
	program.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if !spec.SharePIDs {
		program.SysProcAttr.Cloneflags |= unix.CLONE_NEWPID
	}
	resizer := resizer{container: container, pending: slices.Clone(spec.Resizes)}
	program.Stdout = writerFunc(func(p []byte) { resizer.see(p); host.send(wire.Message{Stdout: p}) })
	program.Stderr = writerFunc(func(p []byte) { host.send(wire.Message{Stderr: p}) })

	exit, err := supervise(program, spec.Timeout)
	if err != nil {
		return exit, err
	}
	message, err := os.ReadFile(terminationLog)
	exit.TerminationMessage = string(message)
	return exit, errors.Join(err, resizer.err, container.readCounters(&exit), container.remove())
}

// setPageCache empties the page cache, or else reads the program into it at init's expense.
func setPageCache(spec wire.Spec) error {
	if spec.Cold {
		return write("/proc/sys/vm/drop_caches", "1")
	}
	binary, err := os.Open(rootfs + spec.Argv[0])
	if err != nil {
		return err
	}
	defer binary.Close()
	_, err = io.Copy(io.Discard, binary)
	return err
}

// startSidecar returns the first line that the sidecar prints. Its standard
// input stays open, and it ends with the life.
func startSidecar(argv []string) (string, error) {
	unlimited := unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unlimited); err != nil {
		return "", os.NewSyscallError("setrlimit", err)
	}
	cmd := exec.Command(rootfs+argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	go cmd.Wait() //nolint:errcheck // It will be killed; this keeps its pipes open until then.
	return strings.TrimSpace(line), err
}

// supervise runs the program to its end, and ends every other process with it.
func supervise(program *exec.Cmd, timeout time.Duration) (wire.Exit, error) {
	failure, failureWriter, err := os.Pipe()
	if err != nil {
		return wire.Exit{}, err
	}
	defer failure.Close()
	program.ExtraFiles = []*os.File{failureWriter}
	if err := errors.Join(program.Start(), failureWriter.Close()); err != nil {
		return wire.Exit{}, err
	}
	if why, err := io.ReadAll(failure); err != nil || len(why) > 0 {
		return wire.Exit{}, errors.Join(err, errors.New(string(why)))
	}

	started := time.Now()
	timer := time.AfterFunc(timeout, killEverything)
	// Wait without reaping: program.Wait also waits for the output, which a
	// process that was left behind may hold open.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, program.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	exit := wire.Exit{Duration: time.Since(started), TimedOut: !timer.Stop()}
	killEverything()
	if err := program.Wait(); program.ProcessState == nil {
		return exit, err
	}
	for err = nil; !errors.Is(err, unix.ECHILD); { // a cgroup can be removed only when it is empty
		_, err = unix.Wait4(-1, nil, 0, nil)
	}

	status := program.ProcessState.Sys().(syscall.WaitStatus)
	exit.Code = status.ExitStatus()
	if status.Signaled() {
		exit.Signal = int(status.Signal())
		exit.Code = 128 + exit.Signal
	}
	return exit, nil
}

// killEverything ends every process of the guest but init.
func killEverything() {
	_ = unix.Kill(-1, unix.SIGKILL) // it fails only if there is none
}

// A resizer changes the memory limit at the cues in the program's output.
type resizer struct {
	container cgroup
	pending   []wire.Resize
	line      []byte // the unfinished line
	err       error
}

func (r *resizer) see(output []byte) {
	if len(r.pending) == 0 {
		return
	}
	r.line = append(r.line, output...)
	r.pending = slices.DeleteFunc(r.pending, func(resize wire.Resize) bool {
		due := bytes.Contains(r.line, []byte(resize.On))
		if due {
			r.err = errors.Join(r.err, r.container.limitMemory(resize.Memory))
		}
		return due
	})
	r.line = r.line[bytes.LastIndexByte(r.line, '\n')+1:]
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
