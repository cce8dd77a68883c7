package evidence

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inPrivateTable runs fn on a thread that has its own copy of the descriptor
// table, in which spare's slot is free. No other thread can take that slot, so
// this works any number of times, however busy a leak is. It reports false,
// without running fn, if the system allows no such copy, or no thread can be spared.
//
// The copy is whole, as in a fork, because the runtime may use its poller's
// descriptors on any thread. It ends with the thread, when fn returns; until
// then, what the host closes stays open, so fn should be brief.
func inPrivateTable(spare *os.File, fn func() error) (ran bool, err error) {
	slot := int(spare.Fd())
	onDisposableThread(maxThreadsTried, func() (tainted bool) {
		if ran = unshareAndClose(slot); ran {
			err = fn()
		}
		return ran
	})
	runtime.KeepAlive(spare)
	return ran, err
}

// unshareAndClose tries close_range (Linux 5.9) first, since the default
// seccomp profiles of container runtimes allow it and deny unshare.
func unshareAndClose(slot int) bool {
	if unix.CloseRange(uint(slot), uint(slot), unix.CLOSE_RANGE_UNSHARE) == nil {
		return true
	}
	if unix.Unshare(unix.CLONE_FILES) != nil {
		return false
	}
	_ = unix.Close(slot) // the slot is freed even on an error
	return true
}

// maxThreadsTried bounds the threads that are held while one is sought that can end.
const maxThreadsTried = 8

// onDisposableThread runs fn on a thread that nothing depends on, and ends the
// thread if fn taints it. If none of the threads that it tries will do, fn is not run.
func onDisposableThread(tries int, fn func() (tainted bool)) {
	if tries == 0 {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if !disposable() {
			// While this thread is held here, the next goroutine gets another.
			onDisposableThread(tries-1, fn)
		} else if fn() {
			return // the runtime ends a thread whose goroutine exits while locked
		}
		runtime.UnlockOSThread()
	}()
	<-done
}

// disposable reports whether the calling thread can end unnoticed. The main thread
// cannot end, and /proc/self/fd shows its table. One that has started a child must
// not, since the child gets its Pdeathsig when that thread ends.
func disposable() bool {
	// This asks about the thread's own children, and neither waits nor reaps.
	const ownChildren = unix.WEXITED | unix.WNOHANG | unix.WNOWAIT | unix.WALL | unix.WNOTHREAD
	return unix.Gettid() != unix.Getpid() && errors.Is(unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), ownChildren, nil), unix.ECHILD)
}
