package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	podPath    = "/kubepods/pod"
)

// A cgroup is one place in the tree: one directory on v2, and one for each
// controller on v1.
type cgroup struct {
	v1   bool
	path string
}

func containerCgroup(spec wire.Spec, life string) cgroup {
	return cgroup{spec.V1, podPath + "/ctr" + life}
}

func (c cgroup) dir(controller string) string {
	if c.v1 {
		return cgroupRoot + "/" + controller + c.path
	}
	return cgroupRoot + c.path
}

func (c cgroup) dirs() []string {
	return slices.Compact([]string{c.dir("memory"), c.dir("pids"), c.dir("cpu")})
}

func (c cgroup) memoryFile(onV1, onV2 string) string {
	if c.v1 {
		return c.dir("memory") + "/" + onV1
	}
	return c.dir("memory") + "/" + onV2
}

// setUpCgroups mounts the tree and makes the pod.
func setUpCgroups(spec wire.Spec) error {
	pod := cgroup{spec.V1, podPath}
	mounts := []mount{{source: "cgroup", target: cgroupRoot, kind: "cgroup2"}}
	if spec.V1 {
		mounts = []mount{
			{source: "tmpfs", target: cgroupRoot, kind: "tmpfs"},
			{source: "cgroup", target: cgroupRoot + "/memory", kind: "cgroup", data: "memory"},
			{source: "cgroup", target: cgroupRoot + "/pids", kind: "cgroup", data: "pids"},
			{source: "cgroup", target: cgroupRoot + "/cpu", kind: "cgroup", data: "cpu"},
		}
	}
	if err := mountAll(mounts...); err != nil {
		return err
	}
	if !spec.V1 {
		for _, path := range []string{"", "/kubepods", podPath} {
			if err := os.MkdirAll(cgroupRoot+path, 0o755); err != nil {
				return err
			}
			if err := write(cgroupRoot+path+"/cgroup.subtree_control", "+memory +pids +cpu"); err != nil {
				return err
			}
		}
	}
	return pod.create(spec.Pod)
}

func (c cgroup) create(limits wire.Limits) error {
	for _, dir := range c.dirs() {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if limits.Memory > 0 {
		if err := c.limitMemory(limits.Memory); err != nil {
			return err
		}
	}
	if limits.MemoryHigh > 0 {
		if err := write(c.dir("memory")+"/memory.high", strconv.FormatInt(limits.MemoryHigh, 10)); err != nil {
			return err
		}
	}
	if limits.CPU > 0 {
		file := "/cpu.max"
		if c.v1 {
			file = "/cpu.cfs_quota_us"
		}
		if err := write(c.dir("cpu")+file, strconv.FormatInt(limits.CPU.Microseconds(), 10)); err != nil {
			return err
		}
	}
	if limits.PIDs > 0 {
		return write(c.dir("pids")+"/pids.max", strconv.FormatInt(limits.PIDs, 10))
	}
	return nil
}

func (c cgroup) limitMemory(bytes int64) error {
	return write(c.memoryFile("memory.limit_in_bytes", "memory.max"), strconv.FormatInt(bytes, 10))
}

// killTogether makes an OOM kill take the whole container, as the kubelet does on v2.
func (c cgroup) killTogether() error {
	if c.v1 {
		return nil
	}
	return write(c.dir("memory")+"/memory.oom.group", "1")
}

// join moves the calling process in.
func (c cgroup) join() error {
	for _, dir := range c.dirs() {
		if err := write(dir+"/cgroup.procs", "0"); err != nil {
			return err
		}
	}
	return nil
}

func (c cgroup) remove() error {
	var errs []error
	for _, dir := range c.dirs() {
		errs = append(errs, os.Remove(dir))
	}
	return errors.Join(errs...)
}

// readCounters fills in the kernel's account of a life.
func (c cgroup) readCounters(exit *wire.Exit) error {
	return errors.Join(
		readNumber(&exit.OOMKills, c.memoryFile("memory.oom_control", "memory.events"), "oom_kill "),
		readNumber(&exit.PeakBytes, c.memoryFile("memory.max_usage_in_bytes", "memory.peak"), ""),
		readNumber(&exit.MajorFaults, c.dir("memory")+"/memory.stat", "pgmajfault "),
		readNumber(&exit.Periods, c.dir("cpu")+"/cpu.stat", "nr_periods "),
		readNumber(&exit.Throttled, c.dir("cpu")+"/cpu.stat", "nr_throttled "),
		readNumber(&exit.PIDsDenied, c.dir("pids")+"/pids.events", "max "),
	)
}

// readNumber reads the rest of the first line that starts with prefix.
func readNumber(dst *int64, path, prefix string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(data)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			*dst, err = strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return err
		}
	}
	return fmt.Errorf("%s has no line %q", path, prefix)
}

func write(path, value string) error { return os.WriteFile(path, []byte(value), 0) }
