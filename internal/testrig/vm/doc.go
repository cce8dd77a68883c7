// Package vm runs a static linux/amd64 program under real cgroup limits, in a
// throw-away QEMU guest. It is test support.
//
//	program := filepath.Join(t.TempDir(), "leaky")
//	err := vm.Build(ctx, "./testdata/leaky", program)
//	...
//	result, err := vm.Run(ctx, vm.Config{
//		Program:   program,
//		Cgroup:    vm.V1,
//		Container: vm.Limits{Memory: 128 << 20},
//	})
//	...
//	killed := result.Lives[0].OOMKills > 0
//
// The guest is emulated in software, so it needs no privileges, and it has no
// network card: only its own loopback. Its init sets the program up as the
// kubelet and a container runtime would, in the cgroup /kubepods/pod/ctrN.
//
// # Time
//
// The guest's clock counts instructions, one a nanosecond, and follows the
// host's only while the guest is idle. A busy host therefore makes a run take
// longer, but never starves the program of CPU. It can still make a wake-up or
// the disk a little late; see [Config.SkipIdle]. Every duration in this
// package is on the guest's clock.
//
// # Files
//
// The program sees these, and all but the last outlive a life:
//
//	/out                  ext4; copied to Config.Out at the end
//	/tmp                  the same ext4
//	/readonly             a read-only mount
//	/dev/shm              tmpfs
//	/dev/termination-log  as in a pod
//
// # What it needs
//
// qemu-system-x86_64, mke2fs and debugfs on PATH or in /usr/sbin, and a kernel at
// $LEAKGUARD_KERNEL or ${XDG_CACHE_HOME:-~/.cache}/leakguard/tools/vmlinuz, with
// ext4, NVMe and the v1 memory controller built in. "make e2e" installs them.
package vm
