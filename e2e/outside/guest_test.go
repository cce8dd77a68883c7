//go:build e2e && linux

package outside

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

const yama = "sysctl.kernel.yama.ptrace_scope=1"

// inGuest adds the command and the program, as /app/leakguard and /app/app.
func inGuest(t *testing.T, config vm.Config) []vm.Life {
	t.Helper()
	if config.Files == nil {
		config.Files = map[string]string{}
	}
	config.Files["/app/leakguard"], config.Files["/app/app"] = leakguardCommand(t)[0], build{}.app(t)[0]
	result, err := vm.Run(t.Context(), config)
	check(t, err)
	return result.Lives
}

// parent is the command as a container's first process, with no privilege, under Yama.
func parent(t *testing.T, version vm.Version, flags ...string) vm.Config {
	return vm.Config{
		Program: leakguardCommand(t)[0], Cgroup: version, Container: vm.Limits{Memory: 96 << 20}, KernelArgs: []string{yama},
		Args: append(append([]string{"watch", "--speedup", "150", "--dir", "/out/evidence"}, flags...), "--", "/app/app", "heap"),
	}
}

func TestARestartComesBeforeTheKill(t *testing.T) {
	t.Parallel()
	life := inGuest(t, parent(t, vm.V2, "--restart"))[0]
	if life.OOMKills > 0 || life.ExitCode != 1 || !strings.Contains(life.Stdout, "left gracefully") || !strings.Contains(life.TerminationMessage, "leak") {
		t.Errorf("%v, with the message %q\n%s", life, life.TerminationMessage, life.Stderr)
	}
	t.Log(life, "; ", life.TerminationMessage)
}

func TestAKillThatWasNotPreventedIsReported(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	// On v1 the kernel kills the program alone. On v2 it kills the whole container, and the next life tells of it.
	for version, says := range map[vm.Version]string{vm.V1: "killed by the kernel for lack of memory", vm.V2: "ending=abrupt.*OOM kill"} {
		config := parent(t, version)
		if config.Container.Memory = 48 << 20; version == vm.V2 {
			config.Lives = 2
		}
		lives := inGuest(t, config)
		if life := lives[len(lives)-1]; life.OOMKills == 0 || life.ExitCode != 137 || !regexp.MustCompile(says).MatchString(life.Stderr) {
			t.Errorf("%s: %v\n%s", version, life, life.Stderr)
		}
	}
}

// drive runs one of testdata/guest's plays as root, and returns its output.
func drive(t *testing.T, play string, files map[string]string) string {
	t.Helper()
	program := build{}.compile(t, "guest", ".", "./testdata/guest")
	life := inGuest(t, vm.Config{Program: program, Args: []string{play}, Root: true, SharePIDs: play == "runc", Namespace: vm.Bare, Files: files})[0]
	if life.ExitCode != 0 {
		t.Fatalf("%v\n%s%s", life, life.Stdout, life.Stderr)
	}
	return life.Stdout
}

func expectLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(out) {
			t.Errorf("no line is %q", pattern)
		}
	}
	if t.Failed() {
		t.Log(out)
	}
}

func TestTheCauseOfADenialIsNamed(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	expectLines(t, drive(t, "access", nil),
		`same user: app \(PID \d+, go`,
		`other group: .*runAsUser: 65532, runAsGroup: 65532`,
		`bounding set: .*SYS_PTRACE is in this command's bounding set`,
		`root of a container: .*root has no SYS_PTRACE`,
		`same user, under Yama: .*ptrace_scope is 1.*leakguard watch -- PROGRAM`,
		`SYS_PTRACE, under Yama: app \(PID \d+, go`,
	)
}

func TestFromASecondContainer(t *testing.T) {
	t.Parallel()
	onlyInFull(t)
	runc, err := exec.LookPath("runc")
	check(t, err)
	files := map[string]string{"/app/runc": runc}
	for field := range strings.FieldsSeq(run(t, []string{"ldd", runc})) {
		if filepath.IsAbs(field) {
			files[field] = field
		}
	}
	expectLines(t, drive(t, "runc", files),
		`inspect: app \(PID \d+, go`,
		`inspect: .* main\.controller\.cache holds 1000 `,
		`watch: .*msg=watching .*memory_limit="96 MiB"`,
		`watch: .*msg=restart .*holder=main\.controller\.seen`,
		`app: left gracefully`,
		`watch: .*msg="last life" .*ending=restart`,
	)
}
