// Guest sets processes up as a container runtime or an administrator would, and prints what the command says. It runs only in the guest.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/leakguard/go-leakguard/internal/testrig/vm"
)

const nonRoot = 65532

func main() {
	if os.Getenv(vm.EnvLife) == "" {
		log.Fatal("this changes the kernel's settings, and runs only in the guest")
	}
	map[string]func(){"access": access, "runc": containers}[os.Args[1]]()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func as(user, group uint32, command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: group}}
	return cmd
}

// follow starts a command, and returns a function that copies its lines up to one that has some text, or to its end.
func follow(name string, cmd *exec.Cmd) (until func(text string)) {
	output, err := cmd.StdoutPipe()
	check(err)
	cmd.Stderr = cmd.Stdout
	check(cmd.Start())
	lines := bufio.NewScanner(output)
	return func(text string) {
		for lines.Scan() {
			if fmt.Printf("%s: %s\n", name, lines.Text()); text != "" && strings.Contains(lines.Text(), text) {
				return
			}
		}
		_ = cmd.Wait() // its lines say what went wrong
	}
}

func access() {
	app := as(nonRoot, nonRoot, "/app/app", "pods", "1")
	follow("app", app)("ready")
	look := []string{"/app/leakguard", "inspect", "--for", "0"}
	setScope := func(scope string) { check(os.WriteFile("/proc/sys/kernel/yama/ptrace_scope", []byte(scope), 0)) }
	withPID := append(look, fmt.Sprint(app.Process.Pid))

	setScope("1")
	follow("same user, under Yama", as(nonRoot, nonRoot, look...))("")
	follow("SYS_PTRACE, under Yama", as(0, 0, withPID...))("")
	setScope("0")
	follow("same user", as(nonRoot, nonRoot, look...))("")
	follow("bounding set", as(1000, 1000, withPID...))("")
	runtime.LockOSThread() // a bounding set is a thread's
	check(unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_PTRACE, 0, 0, 0))
	follow("other group", as(nonRoot, 0, withPID...))("")
	follow("root of a container", as(0, 0, withPID...))("")
}
