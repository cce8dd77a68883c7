//go:build !linux

package procstat

import (
	"errors"
	"fmt"
	"runtime"
)

func unsupported() error {
	return fmt.Errorf("%s has no Linux /proc: %w", runtime.GOOS, errors.ErrUnsupported)
}

func (*Process) open() error                             { return unsupported() }
func (*Process) countDescriptors() (int, error)          { return 0, unsupported() }
func (*Process) countInotify() (int, error)              { return 0, unsupported() }
func (*Process) describeAll(func(Descriptor) bool) error { return unsupported() }
func (*Process) children() ([]Child, error)              { return nil, unsupported() }
func (*Process) descriptorLimit() (int, error)           { return 0, unsupported() }
