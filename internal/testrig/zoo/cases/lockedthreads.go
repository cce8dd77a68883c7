package cases

import (
	"context"
	"runtime"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func lockedThreads() zoo.Case {
	return zoo.Case{
		Name:  "threads",
		About: "goroutines lock a thread and block; busier ones lock a thread and return",
		Setup: func(e *zoo.Env) error {
			e.Garbage(lightGarbage)
			e.Every(10*time.Second, func(context.Context) error {
				enterNamespace() <- func() {}
				return nil
			})
			e.Every(time.Second, func(context.Context) error {
				onOwnThread(func() {})
				return nil
			})
			return nil
		},
	}
}

// enterNamespace runs calls on one thread until the channel is closed, which its caller forgets to do.
func enterNamespace() chan<- func() {
	calls := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range calls { //zoo:guilty
			call()
		}
	}()
	return calls
}

//zoo:innocent
func onOwnThread(call func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // the thread ends with the goroutine
		call()
	}()
	<-done
}
