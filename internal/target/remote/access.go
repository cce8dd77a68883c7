package remote

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// capSysPtrace is the bit of CAP_SYS_PTRACE.
const capSysPtrace = 1 << 19

const (
	adviseNamespace = "from another container, use kubectl debug --target=CONTAINER, or set shareProcessNamespace: true in the pod"
	advisePtrace    = `run this as root with SYS_PTRACE (sudo, or securityContext: {runAsUser: 0, runAsNonRoot: false, capabilities: {add: [SYS_PTRACE]}}, ` +
		"which only the privileged Pod Security level admits)"
	adviseParent = "start the program as leakguard watch -- PROGRAM, which needs no privilege"
)

// credentials are what the kernel compares before one process may read another.
type credentials struct {
	process int
	// users and groups are the real, effective and saved ones.
	users, groups                  [3]uint64
	permitted, effective, bounding uint64
	seccomp                        bool
}

func readCredentials(status string) (c credentials, err error) {
	text, err := os.ReadFile(status)
	for line := range strings.Lines(string(text)) {
		// A sandboxed kernel leaves some out.
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "Tgid":
			_, _ = fmt.Sscan(value, &c.process)
		case "Uid":
			_, _ = fmt.Sscan(value, &c.users[0], &c.users[1], &c.users[2])
		case "Gid":
			_, _ = fmt.Sscan(value, &c.groups[0], &c.groups[1], &c.groups[2])
		case "CapPrm":
			c.permitted, _ = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		case "CapEff":
			c.effective, _ = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		case "CapBnd":
			c.bounding, _ = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		case "Seccomp":
			c.seccomp = strings.TrimSpace(value) != "0"
		}
	}
	return c, err
}

// A denial is the circumstances in which a read of memory was refused.
type denial struct {
	reader, target credentials
	// ptraceScope is Yama's setting, or 0.
	ptraceScope int
	// closed says that even the target's links in /proc may not be read, which Yama and seccomp leave alone.
	closed bool
	err    error
}

// checkAccess returns nil if a process's memory may be read, and else the cause and its remedy.
func checkAccess(pid int) error {
	// The kernel checks the right before it finds that nothing is at address 0.
	_, err := readMemory(pid, []run{{0, make([]byte, 1)}})
	if err == nil || errors.Is(err, syscall.EFAULT) || errors.Is(err, syscall.ESRCH) {
		return nil
	}
	d := denial{err: err}
	d.reader, _ = readCredentials("/proc/self/status")
	d.target, _ = readCredentials(procPath(pid, "status"))
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // a kernel without Yama has none
	d.ptraceScope, _ = strconv.Atoi(strings.TrimSpace(string(scope)))
	_, err = os.Readlink(procPath(pid, "exe"))
	d.closed = errors.Is(err, os.ErrPermission)
	return fmt.Errorf("the memory of process %d may not be read: %s", pid, d.explain())
}

func (d denial) explain() string {
	user, group := d.reader.users[0], d.reader.groups[0]
	sameUser := d.target.users == [3]uint64{user, user, user} && d.target.groups == [3]uint64{group, group, group}
	privileged := d.reader.effective&capSysPtrace != 0
	switch {
	case errors.Is(d.err, syscall.ENOSYS):
		return "this kernel or sandbox has no process_vm_readv; give leakguard inspect the program's pprof URL instead"
	case d.ptraceScope >= 3:
		return "kernel.yama.ptrace_scope is 3, which forbids it to all until the node restarts; give leakguard inspect the program's pprof URL instead"
	case privileged:
	case d.ptraceScope == 2:
		return "kernel.yama.ptrace_scope is 2, which allows it only with SYS_PTRACE" + d.idleCapability() + "; " + advisePtrace
	case !sameUser:
		return d.explainUsers()
	case d.target.permitted&^d.reader.permitted != 0:
		return "it has capabilities that this command lacks; give this container the same securityContext.capabilities, or " + advisePtrace
	case d.closed:
		return "it is not dumpable, as after a change of user or with capabilities on its file, or AppArmor or SELinux keeps it apart" +
			d.idleCapability() + "; " + advisePtrace
	case d.ptraceScope == 1:
		return "kernel.yama.ptrace_scope is 1, which allows it only to an ancestor" + d.idleCapability() + "; " + adviseParent + ", or " + advisePtrace
	}
	if d.reader.seccomp && !d.closed {
		return "a seccomp profile, or else AppArmor or SELinux, refuses process_vm_readv; set securityContext: {seccompProfile: {type: RuntimeDefault}}"
	}
	return "AppArmor, SELinux or a user namespace keeps it apart; run this with the same profile or label as the program, or on the node as root"
}

func (d denial) explainUsers() string {
	user, group := d.target.users[1], d.target.groups[1]
	cause := fmt.Sprintf("it runs as user %d and group %d, and this command as user %d and group %d", user, group, d.reader.users[0], d.reader.groups[0])
	if d.reader.users[0] == 0 {
		cause += ", and a container's root has no SYS_PTRACE"
	}
	remedy := fmt.Sprintf("set securityContext: {runAsUser: %d, runAsGroup: %d} here (with kubectl debug, in a --custom file)", user, group)
	if d.ptraceScope == 1 {
		cause, remedy = cause+"; kernel.yama.ptrace_scope is 1 too", adviseParent
	}
	return cause + d.idleCapability() + "; " + remedy + ", or " + advisePtrace
}

// idleCapability explains what Kubernetes gives a user who is not root.
func (d denial) idleCapability() string {
	if d.reader.bounding&capSysPtrace != 0 && d.reader.users[0] != 0 {
		return " (SYS_PTRACE is in this command's bounding set, but takes effect only for root)"
	}
	return ""
}
