//go:build !linux

package watch

import (
	"context"
	"errors"
)

var errNeedsLinux = errors.New("another process can be watched only on Linux")

// Run needs Linux.
func (*Watcher) Run(context.Context, []string) (status int, err error) { return 0, errNeedsLinux }

// RunAsInit needs Linux.
func (*Watcher) RunAsInit(context.Context) (status int, err error) { return 0, errNeedsLinux }

// KeepCodeReleased does nothing here.
func KeepCodeReleased(context.Context) {}
