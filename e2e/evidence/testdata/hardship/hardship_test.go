package hardship

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/target/self"
	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

func TestMain(m *testing.M) {
	if os.Getenv(vm.EnvLife) == "" {
		log.Fatal("these tests run only in the guest")
	}
	if dir := os.Getenv("NEIGHBOUR"); dir != "" {
		s, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil)})
		if err != nil || s.SaveRecord(evidence.Record{Cause: "neighbour"}) != nil {
			log.Fatal("the neighbour cannot write: ", err)
		}
		fmt.Println(os.Getpid())
		_, _ = io.Copy(io.Discard, os.Stdin)
		runtime.KeepAlive(s)
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *evidence.Store {
	t.Helper()
	s, err := evidence.Open(dir, evidence.Config{Target: self.WithoutKernel(nil), MaxBundles: 3})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func glob(t *testing.T, pattern ...string) []string {
	names, err := filepath.Glob(filepath.Join(pattern...))
	check(t, err)
	return names
}

func savedCause(t *testing.T, dir string) string {
	t.Helper()
	c, err := evidence.ReadRecord(glob(t, dir, "life-*.record.json")[0])
	check(t, err)
	return c.Record.Cause
}

// doEverything saves one of each thing, and fails unless the bundle lacks nothing.
func doEverything(t *testing.T, s *evidence.Store, cause string) {
	t.Helper()
	check(t, s.SaveRecord(evidence.Record{Cause: cause}))
	check(t, errors.Join(s.SaveProfile(evidence.EarlyHeap), s.SaveProfile(evidence.EarlyGoroutines)))
	check(t, s.SaveProfile(evidence.PeakHeap))
	w, err := s.WriteBundle(t.Context(), evidence.Bundle{Reason: "manual"})
	if check(t, err); w.Skipped != nil {
		t.Errorf("skipped: %v", w.Skipped)
	}
	for _, file := range []string{"heap", "heap-early", "heap-peak", "goroutine", "goroutine-early"} {
		if info, err := os.Stat(filepath.Join(w.Dir, file+".pprof")); err != nil || info.Size() == 0 {
			t.Errorf("%s: %v", file, err)
		}
	}
}

// leak fills the descriptor table, and goes on trying for more after each pause.
// The function that it returns ends the leak, and says how many more it got.
func leak(t *testing.T, pause time.Duration) func() int {
	var held []int
	take := func() bool {
		fd, err := unix.Dup(1)
		if err == nil {
			held = append(held, fd)
		}
		return err == nil
	}
	for take() {
	}
	full := len(held)
	var stop atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for ; !stop.Load(); time.Sleep(pause) {
			take()
		}
	})
	end := sync.OnceValue(func() int {
		stop.Store(true)
		wg.Wait()
		for _, fd := range held {
			_ = unix.Close(fd)
		}
		return len(held) - full
	})
	t.Cleanup(func() { end() })
	return end
}

func TestFiveDescriptors(t *testing.T) {
	count := func() int { return len(glob(t, "/proc/self/fd/*")) }
	dir, before := t.TempDir(), count()
	s := open(t, dir)
	doEverything(t, s, "")
	held := count() - before
	if check(t, s.Close()); held > 5 || count() != before {
		t.Errorf("it holds %d descriptors, and %d after Close", held, count()-before)
	}
}

func TestFullTable(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // so that the leak has a thread of its own
	dir := t.TempDir()
	s := open(t, dir)
	end := leak(t, 0)
	for i := range 5 {
		doEverything(t, s, fmt.Sprint(i))
	}
	if stolen := end(); stolen > 0 || savedCause(t, dir) != "4" || len(glob(t, dir, "bundle-*")) != 3 {
		t.Errorf("the leak got %d slots, and the bundles are %v", stolen, glob(t, dir, "bundle-*"))
	}
	if threads := len(glob(t, "/proc/self/task/*")); threads > 15 {
		t.Errorf("%d threads are left", threads)
	}
}

func mount(t *testing.T, source, dir, kind string, flags uintptr, options string) {
	check(t, unix.Mount(source, dir, kind, flags, options))
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
}

// refuses checks that every write fails with one message, and harms nothing.
func refuses(t *testing.T, s *evidence.Store, dir, want string) {
	t.Helper()
	_, err := s.WriteBundle(t.Context(), evidence.Bundle{Reason: "leak"})
	large := evidence.Record{Cause: "refused", Summary: strings.Repeat("x", 20<<10)}
	for _, other := range []error{s.SaveRecord(large), s.SaveRecord(large), s.SaveProfile(evidence.PeakHeap), s.SaveProfile(evidence.EarlyGoroutines)} {
		if err == nil || other == nil || other.Error() != err.Error() || !strings.Contains(err.Error(), dir+" "+want) {
			t.Fatalf("errors are %q and %q, want both to say that it %s", err, other, want)
		}
	}
	if cause, debris := savedCause(t, dir), glob(t, dir, "*[gp]"); cause != "before" || debris != nil {
		t.Errorf("the record is %q, and left over are %v", cause, debris)
	}
}

func TestFullDiskOnTmpfs(t *testing.T) {
	dir := t.TempDir()
	if open(t, t.TempDir()).OnTmpfs() {
		t.Error("a disk is taken for tmpfs")
	}
	mount(t, "tmpfs", dir, "tmpfs", 0, "size=512k")
	s := open(t, dir)
	if doEverything(t, s, "before"); !s.OnTmpfs() {
		t.Error("tmpfs is not noticed")
	}
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 1<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatal("filling the disk: ", err)
	}
	refuses(t, s, dir, "is full")
	check(t, os.Remove(ballast))
	if doEverything(t, s, "after"); savedCause(t, dir) != "after" || len(glob(t, dir, "bundle-*")) != 2 {
		t.Error("it did not recover")
	}
}

func TestReadOnly(t *testing.T) {
	if _, err := evidence.Open("/readonly/evidence", evidence.Config{Target: self.WithoutKernel(nil)}); err == nil || !strings.Contains(err.Error(), "is read-only") {
		t.Errorf("Open: %v", err)
	}
	dir := t.TempDir()
	s := open(t, dir)
	doEverything(t, s, "before")
	mount(t, dir, dir, "", unix.MS_BIND, "")
	check(t, unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	refuses(t, s, dir, "is read-only")
	check(t, unix.Unmount(dir, 0))
	if doEverything(t, s, "after"); savedCause(t, dir) != "after" {
		t.Error("it did not recover")
	}
}

func TestTwoProcessesThatAreBothPID1(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "NEIGHBOUR="+dir), &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	_, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var pid int
	_, err = fmt.Fscan(out, &pid)
	check(t, err)
	if ended, warnings := s.Lives(); pid != 1 || os.Getpid() != 1 || ended != nil || warnings != nil {
		t.Errorf("process %d, beside %d, finds %v and %v", os.Getpid(), pid, ended, warnings)
	}
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	if ended, _ := s.Lives(); len(ended) != 1 || ended[0].Cause != "neighbour" {
		t.Errorf("after the kill: %v", ended)
	}
}

// deny makes a system call fail for the rest of this process's life, as an old
// kernel or a container's seccomp profile would.
func deny(t *testing.T, call uint32) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

// This is last, as its filters cannot be taken off.
func TestFullTableOnLesserSystems(t *testing.T) {
	deny(t, unix.SYS_CLOSE_RANGE)
	t.Run("with only unshare", TestFullTable)
	deny(t, unix.SYS_UNSHARE)
	t.Run("with only spare descriptors", func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, dir)
		end := leak(t, 200*time.Millisecond)
		for i := range 5 {
			doEverything(t, s, fmt.Sprint(i))
		}
		if end(); savedCause(t, dir) != "4" || len(glob(t, dir, "bundle-*")) != 3 {
			t.Errorf("the bundles are %v", glob(t, dir, "bundle-*"))
		}
	})
}
