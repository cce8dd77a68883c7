package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

type object = map[string]any

// container returns the command that runs one as the restricted Pod Security level has it. With a path it joins that PID namespace.
func container(name, pidNamespace string, memory int, command ...string) *exec.Cmd {
	bundle := filepath.Join("/tmp", name)
	check(os.MkdirAll(bundle+"/rootfs", 0o755))
	config, err := json.Marshal(object{
		"ociVersion": "1.0.2",
		"root":       object{"path": "rootfs", "readonly": true},
		"process":    object{"args": command, "cwd": "/", "user": object{"uid": nonRoot, "gid": nonRoot}, "noNewPrivileges": true, "capabilities": object{}},
		"mounts": []object{
			{"destination": "/proc", "type": "proc", "source": "proc"},
			{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
			{"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": []string{"ro"}},
			{"destination": "/app", "source": "/app", "options": []string{"bind", "ro"}},
			{"destination": "/out", "source": "/out", "options": []string{"bind"}},
		},
		"linux": object{
			"cgroupsPath": "/pod/" + name, "resources": object{"memory": object{"limit": memory}},
			"namespaces": []object{{"type": "pid", "path": pidNamespace}, {"type": "mount"}, {"type": "cgroup"}},
		},
	})
	check(err)
	check(os.WriteFile(bundle+"/config.json", config, 0o600))
	return exec.Command("/app/runc", "--root", "/tmp/runc", "run", "--bundle", bundle, "--pid-file", bundle+"/pid", name)
}

// containers plays a pod with a shared PID namespace, whose program is started again once.
func containers() {
	check(unix.Mount("", "/sys/fs/cgroup", "", unix.MS_REMOUNT|unix.MS_BIND, ""))
	check(os.Link("/app/app", "/app/pause"))
	follow("pause", container("pause", "", 64<<20, "/app/pause", "pods", "0"))("ready")
	pid, err := os.ReadFile("/tmp/pause/pid")
	for ; err != nil; pid, err = os.ReadFile("/tmp/pause/pid") {
		time.Sleep(time.Millisecond)
	}
	shared := fmt.Sprintf("/proc/%s/ns/pid", pid)

	watch := follow("watch", container("watch", shared, 128<<20, "/app/leakguard", "watch", "--restart", "--speedup", "150", "--dir", "/out/evidence"))
	watch("waiting for a process")
	app := follow("app", container("app", shared, 96<<20, "/app/app", "heap"))
	app("ready")
	watch("process ended")
	app("")
	follow("app", container("next", shared, 96<<20, "/app/app", "heap"))("ready")
	watch("last life")
	follow("inspect", container("inspect", shared, 128<<20, "/app/leakguard", "inspect", "--for", "0"))("")
}
