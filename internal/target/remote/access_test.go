package remote

import (
	"strings"
	"syscall"
	"testing"
)

func TestEachDenialNamesItsCauseAndRemedy(t *testing.T) {
	as := func(user, group uint64) credentials {
		return credentials{users: [3]uint64{user, user, user}, groups: [3]uint64{group, group, group}}
	}
	nonRoot, bounded, capable, privileged, filtered := as(65532, 65532), as(1000, 1000), as(65532, 65532), as(0, 0), as(65532, 65532)
	bounded.bounding, capable.permitted, privileged.effective, filtered.seccomp = capSysPtrace, 1<<10, capSysPtrace, true
	for _, c := range []struct {
		denial
		cause, remedy string
	}{
		{denial{reader: as(65532, 0), target: nonRoot, closed: true}, "as user 65532 and group 0", "{runAsUser: 65532, runAsGroup: 65532}"},
		{denial{reader: as(0, 0), target: nonRoot, closed: true}, "root has no SYS_PTRACE", "runAsUser: 65532"},
		{denial{reader: bounded, target: nonRoot, closed: true}, "bounding set", "runAsUser: 0"},
		{denial{reader: as(0, 0), target: nonRoot, closed: true, ptraceScope: 1}, "ptrace_scope is 1 too", "watch -- PROGRAM"},
		{denial{reader: nonRoot, target: capable, closed: true}, "capabilities that this command lacks", "same securityContext.capabilities"},
		{denial{reader: nonRoot, target: nonRoot, closed: true}, "not dumpable", "SYS_PTRACE"},
		{denial{reader: nonRoot, target: nonRoot, ptraceScope: 1}, "ptrace_scope is 1", "watch -- PROGRAM"},
		{denial{reader: nonRoot, target: nonRoot, ptraceScope: 2}, "ptrace_scope is 2", "SYS_PTRACE"},
		{denial{reader: privileged, target: nonRoot, ptraceScope: 3}, "ptrace_scope is 3", "pprof URL"},
		{denial{reader: filtered, target: nonRoot}, "seccomp", "RuntimeDefault"},
		{denial{reader: privileged, target: nonRoot, closed: true, ptraceScope: 1}, "AppArmor", "on the node"},
		{denial{reader: nonRoot, target: nonRoot, err: syscall.ENOSYS}, "no process_vm_readv", "pprof URL"},
	} {
		if got := c.explain(); !strings.Contains(got, c.cause) || !strings.Contains(got, c.remedy) {
			t.Errorf("want %q and %q in: %s", c.cause, c.remedy, got)
		}
	}
}
