package vm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/leakguard/go-leakguard/internal/testrig/vm/internal/wire"
)

// Config describes a run. Only Program is required.
type Config struct {
	// Program is the path of a static linux/amd64 binary, as made by [Build].
	Program string
	// Files has the host's path for each further file of the guest's. All may be run.
	Files map[string]string
	// Args follow the program's name.
	Args []string
	// Env is the program's whole environment, as "KEY=value", but for [EnvLife]
	// and [EnvSidecar].
	Env []string
	// Sidecar, if set, are the arguments of a second copy of Program that runs
	// outside the pod and its limits, as a server would. Each life starts when
	// its sidecar has printed a line, and finds that line in [EnvSidecar].
	Sidecar []string

	// Cgroup is [V2] by default.
	Cgroup Version
	// Namespace is by default what Kubernetes uses: [Private] on v2, [Host] on v1.
	Namespace Namespace
	// Container and Pod are the limits of the program's cgroup and of its parent.
	// The kubelet puts pids.max on the parent.
	Container, Pod Limits
	// Resizes change the container's memory limit in place, each once a life.
	Resizes []Resize
	// Swap is the size of a swap file in bytes. There is none by default.
	Swap int64
	// Sandboxed shows the program only its memory usage and limit, as gVisor does.
	Sandboxed bool
	// NoFile is RLIMIT_NOFILE, soft and hard: 1048576 by default.
	NoFile uint64
	// Root runs the program as root, not as user 65532.
	Root bool
	// SharePIDs leaves the program in the guest's PID namespace. By default it
	// is process 1 of its own.
	SharePIDs bool
	// Cold charges the binary's own pages to the container, which may then thrash
	// at its limit for minutes. By default they are read beforehand, as after an
	// image pull, and kills are prompt.
	Cold bool

	// Lives is how many times the program runs, whatever its exit, each time in a
	// fresh container of the same pod: 1 by default.
	Lives int
	// Timeout is when a life gets SIGKILL: 2 minutes by default.
	Timeout time.Duration
	// SkipIdle moves an idle guest's clock straight to its next timer. A run is then
	// quicker, and no wake-up is late, but the disk seems very slow.
	SkipIdle bool

	// RAM is the guest's memory in bytes: 1 GiB by default. Keep it well above the limits.
	RAM int64
	// Disk is the size of its file system in bytes: 2 GiB by default.
	Disk int64
	// KernelArgs are added to the kernel's command line. "sysctl.NAME=VALUE" sets a sysctl.
	KernelArgs []string

	// Out, if set, is a directory that receives what was written under /out.
	Out string
	// Echo, if set, receives the program's output as it comes.
	Echo io.Writer
}

// The variables that the guest adds to the program's environment.
const (
	// EnvLife numbers the lives from 0.
	EnvLife = wire.EnvLife
	// EnvSidecar is the first line printed by [Config.Sidecar].
	EnvSidecar = wire.EnvSidecar
)

// A Version is a version of cgroups.
type Version string

// The versions.
const (
	V1 Version = "v1"
	V2 Version = "v2"
)

// A Namespace says how much of the cgroup tree the program sees.
type Namespace string

// The views of the tree.
const (
	// Private is a cgroup namespace of its own.
	Private Namespace = wire.Private
	// Host is no namespace. On v1 the container's own cgroup is mounted; on v2
	// the whole tree is, as for a privileged pod.
	Host Namespace = wire.Host
	// Bare is no namespace and the whole tree, as for a systemd service.
	Bare Namespace = wire.Bare
)

// Limits are one cgroup's. Zero is no limit.
type Limits struct {
	Memory int64 // bytes
	// MemoryHigh is memory.high in bytes, which only v2 has.
	MemoryHigh int64
	PIDs       int64
	// CPU is the processor time that may be used in each period of 100 ms.
	CPU time.Duration
}

// A Resize is a change of the container's memory limit.
type Resize struct {
	// On is the cue: text in a line of the program's standard output.
	On string
	// Memory is the new limit in bytes.
	Memory int64
}

const (
	defaultNoFile  = 1 << 20 // what container runtimes set
	defaultUser    = 65532   // "nonroot" in distroless images
	defaultTimeout = 2 * time.Minute
	defaultRAM     = 1 << 30
	defaultDisk    = 2 << 30
)

func (c Config) validate() error {
	switch {
	case c.Program == "":
		return errors.New("no Program")
	case c.Cgroup != "" && c.Cgroup != V1 && c.Cgroup != V2:
		return fmt.Errorf("unknown Cgroup %q: want v1 or v2", c.Cgroup)
	case c.Namespace != "" && c.Namespace != Private && c.Namespace != Host && c.Namespace != Bare:
		return fmt.Errorf("unknown Namespace %q: want private, host or bare", c.Namespace)
	case min(c.Container.Memory, c.Container.PIDs, c.Pod.Memory, c.Pod.PIDs, c.RAM, c.Disk, c.Swap, int64(c.Container.CPU), int64(c.Pod.CPU)) < 0:
		return errors.New("a limit or size is negative")
	case c.Cgroup == V1 && max(c.Container.MemoryHigh, c.Pod.MemoryHigh) > 0:
		return errors.New("cgroup v1 has no memory.high")
	case c.Sandboxed && (c.Cgroup != V1 || cmp.Or(c.Namespace, Host) != Host):
		return errors.New("a sandbox has cgroup v1, and the namespace host")
	case c.Lives < 0 || c.Timeout < 0:
		return errors.New("negative Lives or Timeout")
	case max(c.Container.Memory, c.Pod.Memory) >= cmp.Or(c.RAM, defaultRAM):
		return errors.New("the memory limit is not below the guest's RAM")
	}
	for _, r := range c.Resizes {
		if r.On == "" || r.Memory <= 0 {
			return fmt.Errorf("resize %+v needs a cue and a limit", r)
		}
	}
	return nil
}

func (c Config) spec() wire.Spec {
	program := "/app/" + filepath.Base(c.Program)
	s := wire.Spec{
		Argv:      append([]string{program}, c.Args...),
		Env:       c.Env,
		V1:        c.Cgroup == V1,
		Namespace: string(c.Namespace),
		Container: wire.Limits(c.Container),
		Pod:       wire.Limits(c.Pod),
		NoFile:    cmp.Or(c.NoFile, defaultNoFile),
		Swap:      c.Swap,
		Sandboxed: c.Sandboxed,
		SharePIDs: c.SharePIDs,
		Cold:      c.Cold,
		Lives:     cmp.Or(c.Lives, 1),
		Timeout:   cmp.Or(c.Timeout, defaultTimeout),
	}
	if s.Namespace == "" {
		s.Namespace = wire.Private
		if s.V1 {
			s.Namespace = wire.Host
		}
	}
	if !c.Root {
		s.User = defaultUser
	}
	if len(c.Sidecar) > 0 {
		s.Sidecar = append([]string{program}, c.Sidecar...)
	}
	for _, r := range c.Resizes {
		s.Resizes = append(s.Resizes, wire.Resize(r))
	}
	return s
}
