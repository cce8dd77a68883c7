package cgroup

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/leakguard/go-leakguard/internal/kernfile"
)

// stat is what is needed of memory.stat. Its "file" and "cache" are of no use:
// they include tmpfs.
type stat struct {
	fileLists  uint64 // pages that can be dropped or written back
	otherLists uint64 // anonymous, tmpfs and locked pages, which cannot

	anon, shmem uint64

	kernel, slabReclaimable, sock, swapCached uint64 // used on v2 only
	inherited, swap                           uint64 // v1 only
}

// parseStat reads lines of "key bytes". v1 gives each figure twice, and only
// the one named total_KEY includes the cgroups below.
func parseStat(text []byte, v1 bool) (stat, error) {
	s := stat{inherited: kernfile.Max}
	var activeFile, inactiveFile, kernelParts uint64
	var hasActive, hasInactive bool
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(" "))
		if v1 && string(key) != "hierarchical_memory_limit" {
			var total bool
			if key, total = bytes.CutPrefix(key, []byte("total_")); !total {
				continue
			}
		}
		var sum *uint64
		switch string(key) {
		case "active_file":
			sum, hasActive = &activeFile, true
		case "inactive_file":
			sum, hasInactive = &inactiveFile, true
		case "active_anon", "inactive_anon", "unevictable":
			sum = &s.otherLists
		case "anon", "rss":
			sum = &s.anon
		case "shmem":
			sum = &s.shmem
		case "swap":
			sum = &s.swap
		case "swapcached":
			sum = &s.swapCached
		case "sock":
			sum = &s.sock
		case "kernel":
			sum = &s.kernel
		case "slab_reclaimable":
			sum = &s.slabReclaimable
		case "kernel_stack", "pagetables", "percpu", "slab_unreclaimable":
			sum = &kernelParts
		case "hierarchical_memory_limit":
			sum, s.inherited = &s.inherited, 0
		default:
			continue
		}
		n, _, ok := kernfile.CutNumber(value)
		if !ok {
			return stat{}, fmt.Errorf("no number in %.60q", line)
		}
		*sum += n
	}
	if !hasActive || !hasInactive {
		return stat{}, errors.New("no active_file or inactive_file, so cache cannot be told from usage")
	}
	s.fileLists = activeFile + inactiveFile
	s.kernel = max(s.kernel, kernelParts+s.slabReclaimable) // "kernel" came with Linux 5.18
	return s, nil
}
