//go:build !linux

package remote

import (
	"errors"
	"os"
	"syscall"
)

func readMemory(int, []run) (int, error)                       { return 0, errors.ErrUnsupported }
func notifyExit(int) (*os.File, <-chan struct{})               { return nil, nil }
func reapedStatus(*os.File) (_ syscall.WaitStatus, known bool) { return }
func waitStatus(uint64) (none syscall.WaitStatus)              { return none }
func openRegular(string) (*os.File, error)                     { return nil, errors.ErrUnsupported }
