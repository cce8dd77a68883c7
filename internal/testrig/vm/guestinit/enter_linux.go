package main

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

const (
	// enterVerb, followed by the life's number, makes a copy of init call enter.
	enterVerb = "enter"
	// enterErrorFD is a pipe on which that copy says why it failed.
	enterErrorFD = 3
)

// enter takes a container runtime's last steps, in new mount and PID namespaces,
// and becomes the program. It returns only if it fails.
func enter(spec wire.Spec, life string) error {
	unix.CloseOnExec(enterErrorFD)
	container := containerCgroup(spec, life)
	if err := container.join(); err != nil {
		return err
	}
	if spec.Namespace == wire.Private {
		if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
			return os.NewSyscallError("unshare", err)
		}
	}
	if err := mountAll(containerMounts(spec, container)...); err != nil {
		return err
	}
	if spec.Sandboxed {
		if err := showOnlyUsageAndLimit(container); err != nil {
			return err
		}
	}
	if err := unix.Chroot(rootfs); err != nil {
		return os.NewSyscallError("chroot", err)
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: spec.NoFile, Max: spec.NoFile}); err != nil {
		return os.NewSyscallError("setrlimit", err)
	}
	if err := syscall.Setgid(spec.User); err != nil {
		return os.NewSyscallError("setgid", err)
	}
	if err := syscall.Setuid(spec.User); err != nil {
		return os.NewSyscallError("setuid", err)
	}
	return fmt.Errorf("exec %s: %w", spec.Argv[0], syscall.Exec(spec.Argv[0], spec.Argv, os.Environ()))
}

// showOnlyUsageAndLimit covers the container's v1 memory files, but for those two.
func showOnlyUsageAndLimit(container cgroup) error {
	const dir = rootfs + cgroupRoot + "/memory"
	if err := mountAll(mount{source: "tmpfs", target: dir, kind: "tmpfs", data: "mode=755"}); err != nil {
		return err
	}
	for _, name := range []string{"/memory.usage_in_bytes", "/memory.limit_in_bytes"} {
		if err := os.WriteFile(dir+name, nil, 0o600); err != nil {
			return err
		}
		if err := unix.Mount(container.dir("memory")+name, dir+name, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount %s: %w", name, err)
		}
	}
	return nil
}

func containerMounts(spec wire.Spec, container cgroup) []mount {
	const tree = rootfs + cgroupRoot
	mounts := []mount{
		{target: "/", flags: unix.MS_REC | unix.MS_PRIVATE},
		{source: "proc", target: rootfs + "/proc", kind: "proc"},
		{source: "sysfs", target: rootfs + "/sys", kind: "sysfs", flags: readOnlyFlags},
		bind("/dev", rootfs+"/dev"),
		bind(rootfs+"/readonly", rootfs+"/readonly"),
		readOnly(rootfs + "/readonly"),
	}
	if !spec.V1 {
		return append(mounts, mount{source: "cgroup", target: tree, kind: "cgroup2"}, readOnly(tree))
	}
	mounts = append(mounts, mount{source: "tmpfs", target: tree, kind: "tmpfs", data: "mode=755"})
	for _, controller := range []string{"memory", "pids"} {
		target := tree + "/" + controller
		m := mount{source: "cgroup", target: target, kind: "cgroup", data: controller}
		if spec.Namespace == wire.Host {
			m = bind(container.dir(controller), target)
		}
		mounts = append(mounts, m, readOnly(target))
	}
	return mounts
}
