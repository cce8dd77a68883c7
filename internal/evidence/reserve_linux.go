package evidence

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inPrivateTable runs fn on a thread that has its own copy of the descriptor
// table, in which spare's slot is free. No other thread can take that slot, so
// this works any number of times, however busy a leak is. It reports false,
// without running fn, if the system allows no such copy.
//
// The copy is whole, as in a fork, because the runtime may use its poller's
// descriptors on any thread. It ends with the thread, when fn returns; until
// then, what the host closes stays open, so fn should be brief.
func inPrivateTable(spare *os.File, fn func() error) (ran bool, err error) {
	slot := int(spare.Fd())
	onDisposableThread(func() (spoilt bool) {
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

// onDisposableThread runs fn on a thread of its own, and ends the thread if fn spoils it.
func onDisposableThread(fn func() (spoilt bool)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end, and /proc/self/fd shows its table.
			// While it is held here, the next goroutine gets another.
			onDisposableThread(fn)
		} else if fn() {
			return // the runtime ends a thread whose goroutine exits while locked
		}
		runtime.UnlockOSThread()
	}()
	<-done
}
