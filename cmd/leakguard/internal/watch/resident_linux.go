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

// ReleaseCode unmaps the pages of the command's binary from time to time, until ctx ends. Most were used
// once, at the start or in an investigation, and while they are mapped they count in the container's working set.
func ReleaseCode(ctx context.Context) {
	const first, later = 30 * time.Second, 5 * time.Minute
	for wait := first; wake.Wait(ctx, nil, wait); wait = later {
		smaps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is released
		var start, end, inode uint64
		var access, ignored string
		for line := range bytes.Lines(smaps) {
			if line[0] < 'A' || line[0] > 'Z' {
				_, _ = fmt.Sscanf(string(line), "%x-%x %s %s %s %d", &start, &end, &access, &ignored, &ignored, &inode)
			} else if written, ok := kernfile.Field(line, "Anonymous:"); ok && written == 0 && inode != 0 && access[1] != 'w' {
				_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(start), uintptr(end-start), syscall.MADV_DONTNEED)
			}
		}
	}
}
