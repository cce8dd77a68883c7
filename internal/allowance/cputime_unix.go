//go:build unix

package allowance

import (
	"syscall"
	"time"
)

// processTime returns the processor time that the process has used.
func processTime() (time.Duration, bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
