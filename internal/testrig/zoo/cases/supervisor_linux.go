package cases

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func supervisor() zoo.Case {
	return zoo.Case{
		Name:  "supervisor",
		About: "children are set to die with the thread that started them, and Dump is called with no descriptor free",
		Guest: true,
		Setup: func(e *zoo.Env) error {
			e.Go(func(ctx context.Context) error {
				if err := errors.Join(startHelpers(4), fillTable()); err != nil {
					return err
				}
				for range 3 {
					if err := errors.Join(e.Dump(ctx), e.Sleep(ctx, 200*time.Millisecond)); err != nil {
						return err
					}
				}
				if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid > 0 {
					return fmt.Errorf("the child %d has died", pid)
				}
				e.Finish()
				return nil
			})
			return nil
		},
	}
}

// startHelpers starts each of n children from another thread, and gives the threads back to the runtime.
func startHelpers(n int) error {
	failures := make([]error, n)
	var started, ended sync.WaitGroup
	started.Add(n)
	for i := range n {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			helper := exec.Command(os.Args[0], "-guard=false", "-speedup=1", "finalizers")
			helper.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			failures[i] = helper.Start()
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
	return errors.Join(failures...)
}
