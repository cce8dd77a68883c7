package watch

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/leakguard/go-leakguard/internal/kernfile"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// KeepCodeReleased unmaps the command's code from time to time, until ctx ends. Most of it was used once, at
// the start or in an investigation, and while it is mapped it counts in the container's working set.
func KeepCodeReleased(ctx context.Context) {
	const first, later = 30 * time.Second, 5 * time.Minute
	for wait := first; wake.Wait(ctx, nil, wait); wait = later {
		releaseCode()
	}
}

// releaseCode drops the read-only mappings of files, but for those that the loader has written to.
func releaseCode() {
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is released
	var start, end, inode, written uint64
	var access, ignored string
	for line := range bytes.Lines(smaps) {
		if line[0] < 'A' || line[0] > 'Z' {
			_, _ = fmt.Sscanf(string(line), "%x-%x %s %s %s %d", &start, &end, &access, &ignored, &ignored, &inode)
			written = 1
		} else if size, ok := kernfile.Field(line, "Anonymous:"); ok {
			written = size
		} else if swapped, ok := kernfile.Field(line, "Swap:"); ok && written+swapped == 0 && inode != 0 && access[1] != 'w' {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(start), uintptr(end-start), syscall.MADV_DONTNEED)
		}
	}
}
