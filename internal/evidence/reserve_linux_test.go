package evidence

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// e2e/evidence fills a real table. This shows that the process's own is left alone.
func TestPrivateTableIsPrivate(t *testing.T) {
	dir := t.TempDir()
	spare, err := os.Open(os.DevNull)
	check(t, err)
	defer spare.Close()
	isOpen := func() bool {
		_, err := unix.FcntlInt(spare.Fd(), unix.F_GETFD, 0)
		return err == nil
	}
	for range 20 {
		ran, err := inPrivateTable(spare, func() error {
			if isOpen() || unix.Gettid() == unix.Getpid() {
				t.Error("the slot is taken, or this is the main thread")
			}
			runtime.GC()
			time.Sleep(time.Microsecond) // the runtime's poller works from here
			return os.WriteFile(filepath.Join(dir, "file"), nil, fileMode)
		})
		if !ran {
			t.Skip("this system allows neither close_range nor unshare")
		}
		if check(t, err); !isOpen() {
			t.Fatal("the spare was closed for the whole process")
		}
	}
}

func TestAThreadWithAChildIsNotEnded(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.Command("cat")
	input, err := child.StdinPipe()
	check(t, err)
	check(t, child.Start())
	if disposable() {
		t.Error("the thread that started a child may be ended")
	}
	check(t, errors.Join(input.Close(), child.Wait()))
	if main := unix.Gettid() == unix.Getpid(); disposable() == main {
		t.Errorf("with the child gone, disposable is %t on a thread for which main is %t", disposable(), main)
	}
}
