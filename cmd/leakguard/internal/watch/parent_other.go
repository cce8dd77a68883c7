//go:build !linux

package watch

import (
	"context"
	"errors"
)

// Run needs Linux.
func (*Watcher) Run(context.Context, []string) (status int, err error) {
	return 0, errors.New("another process can be watched only on Linux")
}
