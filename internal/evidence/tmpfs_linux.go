package evidence

import "golang.org/x/sys/unix"

// inMemory reports whether files in dir take memory that the kernel cannot reclaim.
func inMemory(dir string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return false
	}
	kind := uint32(fs.Type) // signed on some architectures
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}
