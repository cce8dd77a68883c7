//go:build e2e && linux

package outside

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	secret = "s3cret"
	// patience only ends a hang.
	patience = 3 * time.Minute
	// inNamespace is set for the copy of the tests that runs them.
	inNamespace = "LEAKGUARD_E2E_NAMESPACE"
)

var scratch string

func full() bool { return os.Getenv("LEAKGUARD_E2E_FULL") == "1" }

func onlyInFull(t *testing.T) {
	if t.Helper(); !full() {
		t.Skip("LEAKGUARD_E2E_FULL=1 runs it")
	}
}

// TestMain runs the tests in a PID namespace, so that the command sees no process but theirs, and none outlives them.
func TestMain(m *testing.M) {
	if os.Getenv(inNamespace) == "" {
		runtime.LockOSThread() // for Pdeathsig
		tests := exec.Command(os.Args[0], os.Args[1:]...)
		tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), inNamespace+"=1"), os.Stdout, os.Stderr
		tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if attr := tests.SysProcAttr; os.Getuid() != 0 {
			attr.Cloneflags |= syscall.CLONE_NEWUSER
			attr.UidMappings, attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		}
		if err := tests.Run(); err != nil {
			log.Fatal(err)
		}
		return
	}
	var err error
	if scratch, err = os.MkdirTemp("", "leakguard-outside-"); err == nil {
		defer os.RemoveAll(scratch)
		err = syscall.Mount("proc", "/proc", "proc", 0, "")
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A build is a way to compile a program. Each is stripped. The zero build is static, by the toolchain of the tests.
type build struct {
	toolchain, arch string
	pie, cgo        bool
}

func (b build) String() string {
	return cmp.Or(b.toolchain, runtime.Version()) + "-" + cmp.Or(b.arch, runtime.GOARCH) + map[bool]string{true: "-pie"}[b.pie] + map[bool]string{true: "-cgo"}[b.cgo]
}

const oldest, newest = "go1.22.12", "go1.27.3"

// builds are this toolchain and the oldest, or else the whole matrix.
func builds() []build {
	if !full() {
		return []build{{}, {toolchain: oldest}}
	}
	return []build{
		{toolchain: oldest}, {toolchain: "go1.23.12"}, {toolchain: "go1.24.9"}, {toolchain: "go1.25.3"}, {}, {toolchain: newest},
		{pie: true}, {cgo: true}, {toolchain: oldest, pie: true, cgo: true},
		{toolchain: oldest, arch: "arm64"}, {toolchain: newest, arch: "arm64"},
	}
}

var built struct {
	sync.Mutex
	programs map[string]bool
}

// compile runs go build once for each program, in a directory.
func (b build) compile(t testing.TB, name, dir string, args ...string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	program := filepath.Join(scratch, b.String(), name)
	if built.programs[program] {
		return program
	}
	flags, cgo := []string{"build", "-buildvcs=false", "-o", program, "-ldflags=-s -w"}, "0"
	if b.pie {
		flags = append(flags, "-buildmode=pie")
	}
	if b.cgo {
		flags, cgo = append(flags, "-ldflags=-s -w -linkmode=external"), "1"
	}
	cmd := exec.Command("go", append(flags, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOTOOLCHAIN="+cmp.Or(b.toolchain, runtime.Version()), "GOARCH="+b.arch, "CGO_ENABLED="+cgo, "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s with %v: %v\n%s", name, b, err, out)
	}
	if built.programs == nil {
		built.programs = map[string]bool{}
	}
	built.programs[program] = true
	return program
}

// standalone builds a directory as a module of its own, which cannot link the library. It returns the command that runs it.
func (b build) standalone(t testing.TB, source string, flags ...string) []string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(source)))
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/app\ngo 1.22\n"), 0o600))
	program := b.compile(t, filepath.Base(source), dir, append(flags, ".")...)
	if b.arch == "arm64" {
		return []string{"qemu-aarch64-static", program}
	}
	return []string{program}
}

func (b build) app(t testing.TB, args ...string) []string {
	t.Helper()
	return append(b.standalone(t, "testdata/app"), args...)
}

// leakguardCommand returns the command's path, and then args.
func leakguardCommand(t testing.TB, args ...string) []string {
	t.Helper()
	return append([]string{build{}.compile(t, "leakguard", "../..", "./cmd/leakguard")}, args...)
}

// A process is one that a test has started, and ends.
type process struct {
	*exec.Cmd
	t      testing.TB
	input  io.WriteCloser
	output *bufio.Reader
	log    transcript
}

// A transcript is a process's standard error so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func start(t testing.TB, command []string, env ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(command[0], command[1:]...), t: t}
	p.Env, p.Stderr, p.WaitDelay = append(os.Environ(), append(env, "TOKEN="+secret)...), &p.log, time.Second
	output, err := p.StdoutPipe()
	check(t, err)
	p.output = bufio.NewReader(output)
	p.input, err = p.StdinPipe()
	check(t, errors.Join(err, p.Start()))
	t.Cleanup(func() {
		_, _ = p.Process.Kill(), p.Wait() // it may have ended
	})
	return p
}

// startApp returns once the program has said that it is ready.
func startApp(t testing.TB, command []string, env ...string) *process {
	t.Helper()
	p := start(t, command, env...)
	p.line()
	return p
}

func (p *process) pid() string { return strconv.Itoa(p.Process.Pid) }

func (p *process) line() string {
	p.t.Helper()
	line, err := p.output.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%v gave %q, %v\n%s", p.Args, line, err, &p.log)
	}
	return strings.TrimSpace(line)
}

func (p *process) ask(command string) string {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, command)
	check(p.t, err)
	return p.line()
}

// finish returns the rest of the output, and the exit status.
func (p *process) finish() (output string, status int) {
	rest, _ := io.ReadAll(p.output)
	_ = p.Wait()
	return string(rest), p.ProcessState.ExitCode()
}

// await waits for a condition, and shows the process's log if that takes for ever.
func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never saw %s\n%s", what, &p.log)
		}
	}
}

// awaitLog returns what follows the nth time that some text is logged, to the end of its line.
func (p *process) awaitLog(text string, n int) string {
	p.t.Helper()
	p.await(text, func() bool { return strings.Count(p.log.String(), text) >= n })
	line, _, _ := strings.Cut(strings.Split(p.log.String(), text)[n], "\n")
	return line
}

// decode fails if any key, value, label or variable of the program's is in the text.
func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil || strings.Contains(text, secret) {
		t.Fatalf("%v, or a secret, in %s", err, text)
	}
	return value
}

// run returns the output of a command that must succeed.
func run(t testing.TB, command []string) string {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, &log)
	}
	return string(out)
}
