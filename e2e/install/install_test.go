//go:build e2e

// Package install_test meets the module as a stranger does: from outside the checkout.
package install_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	module  = "github.com/leakguard/go-leakguard"
	version = "v0.7.3"
)

// A shell runs commands in one directory and environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), s.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s shell) write(name string, content []byte) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		s.t.Fatal(err)
	}
}

func (s shell) read(name string) []byte {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		s.t.Fatal(err)
	}
	return content
}

func checkout(t *testing.T) shell {
	return shell{t: t, dir: shell{t: t}.run("go", "list", "-m", "-f", "{{.Dir}}")}
}

// release commits the checkout's files to a new repository, and tags it.
func release(t *testing.T) shell {
	source, repo := checkout(t), shell{t: t, dir: t.TempDir()}
	for name := range strings.SplitSeq(source.run("git", "ls-files", "--cached", "--others", "--exclude-standard"), "\n") {
		if _, err := os.Stat(filepath.Join(source.dir, name)); err == nil {
			repo.write(name, source.read(name))
		}
	}
	repo.run("git", "init", "-q")
	repo.run("git", "add", ".")
	repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Release")
	repo.run("git", "tag", version)
	return repo
}

// fileProxy serves the release as a module zip, which leaves out nested modules.
func fileProxy(repo shell) string {
	proxy, versions := shell{t: repo.t, dir: repo.t.TempDir()}, module+"/@v/"
	proxy.write(versions+"list", []byte(version+"\n"))
	proxy.write(versions+version+".info", fmt.Appendf(nil, `{"Version":%q}`, version))
	proxy.write(versions+version+".mod", repo.read("go.mod"))
	args := []string{"archive", "--prefix", module + "@" + version + "/", "-o", filepath.Join(proxy.dir, versions+version+".zip"), version, "."}
	for nested := range strings.FieldsSeq(repo.run("git", "ls-files", "*/go.mod")) {
		args = append(args, ":!"+filepath.Dir(nested))
	}
	repo.run("git", args...)
	return "file://" + proxy.dir
}

func TestAStrangerGetsItAndFindsALeak(t *testing.T) {
	repo := release(t)
	// The dependencies come from this machine's module cache, so that nothing is dialled.
	checkout(t).run("go", "mod", "download")
	dependencies := "file://" + filepath.Join(repo.run("go", "env", "GOMODCACHE"), "cache", "download")
	for name, route := range map[string][]string{
		"git": {"GOPROXY=" + dependencies, "GOPRIVATE=" + module,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repo.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module},
		"proxy": {"GOPROXY=" + fileProxy(repo) + "," + dependencies, "GOPRIVATE="},
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			user := shell{t: t, dir: t.TempDir(), env: append(route,
				"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file", "GOBIN="+bin, "TMPDIR="+t.TempDir())}
			user.run("go", "mod", "init", "example.invalid/operator")
			user.write("main.go", repo.read("examples/quickstart/main.go"))
			user.run("go", "get", module+"/leakguard@"+version)
			if out := user.run("go", "run", "."); !strings.Contains(out, "fds: leak") || !strings.Contains(out, "main.checkWebhook") {
				t.Errorf("the program printed:\n%s", out)
			}

			user.run("go", "install", module+"/cmd/leakguard@"+version)
			if got := user.run(filepath.Join(bin, "leakguard"), "version"); !strings.Contains(got, version) {
				t.Errorf("leakguard version printed %q, want %s", got, version)
			}
		})
	}
}

func TestTheGuardAloneLinksNothingHeavy(t *testing.T) {
	for dependency := range strings.FieldsSeq(checkout(t).run("go", "list", "-deps", "./leakguard")) {
		for _, heavy := range []string{"net/http", "opentelemetry", "client_golang", "/template", "/heapwalk", "testing", "/internal/series", "/internal/analyze", "/internal/report"} {
			if strings.Contains(dependency, heavy) {
				t.Errorf("package leakguard links %s", dependency)
			}
		}
	}
	if mod := string(checkout(t).read("go.mod")); strings.Contains(mod, "k8s.io") || strings.Contains(mod, "replace") {
		t.Errorf("go.mod has a k8s.io module or a replace:\n%s", mod)
	}
}

func TestItRaisesNoVersionOfAControllerRuntimeProject(t *testing.T) {
	user := shell{t: t, dir: t.TempDir(), env: []string{"GOFLAGS=-mod=mod"}}
	user.run("go", "mod", "init", "example.invalid/operator")
	user.run("go", "get", "sigs.k8s.io/controller-runtime@v0.25.0")
	selected := func() map[string]string {
		versions := map[string]string{}
		for line := range strings.Lines(user.run("go", "list", "-e", "-m", "-f", "{{.Path}} {{.Version}}", "all")) {
			path, version, _ := strings.Cut(strings.TrimSpace(line), " ")
			versions[path] = version
		}
		return versions
	}
	before := selected()
	user.run("go", "mod", "edit", "-require", module+"@"+version, "-replace", module+"="+checkout(t).dir)
	after := selected()
	if len(before) < 50 || after[module] != version {
		t.Fatalf("the project's modules: %v", after)
	}
	for path, was := range before {
		if after[path] != was {
			t.Errorf("%s goes from %s to %s", path, was, after[path])
		}
	}
}
