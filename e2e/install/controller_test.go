//go:build e2e

package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	ctrlguard         = module + "/leakguard/ctrlguard"
	controllerRuntime = "sigs.k8s.io/controller-runtime"
	exp               = "golang.org/x/exp"
)

// required returns the version of a module that a go.mod asks for.
func required(t *testing.T, goMod []byte, path string) string {
	t.Helper()
	match := regexp.MustCompile(`\t` + regexp.QuoteMeta(path) + ` (v\S+)`).FindSubmatch(goMod)
	if match == nil {
		t.Fatalf("%s is not required by:\n%s", path, goMod)
	}
	return string(match[1])
}

// selected returns the version of each module in a project's graph.
func selected(project shell) map[string]string {
	versions := map[string]string{}
	for line := range strings.Lines(project.run("go", "list", "-mod=mod", "-e", "-m", "-f", "{{.Path}} {{.Version}}", "all")) {
		path, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		versions[path] = version
	}
	return versions
}

// keepsItsVersions checks that install raises no version but those that our x/exp raises by itself.
func keepsItsVersions(project shell, install func() map[string]string) {
	t := project.t
	t.Helper()
	before, control := selected(project), shell{t: t, dir: t.TempDir()}
	control.write("go.mod", project.read("go.mod"))
	control.run("go", "mod", "edit", "-require", exp+"@"+required(t, checkout(t).read("go.mod"), exp))
	withExp, after := selected(control), install()
	if len(before) < 50 || after[ctrlguard] == "" || after[module] == "" {
		t.Fatalf("the project's modules: %v", after)
	}
	var brought []string
	for path, was := range before {
		switch after[path] {
		case was:
		case withExp[path]:
			brought = append(brought, path)
		default:
			t.Errorf("%s goes from %s to %s", path, was, after[path])
		}
	}
	t.Logf("of %d modules, x/exp raises %q", len(before), brought)
}

// The libraries of the two projects are those that other tests have compiled.
func TestAControllerGetsCtrlguard(t *testing.T) {
	repo, source := release(t), checkout(t)
	// The version passes through this machine's module cache, so it names its content.
	tagged := version + "-tree" + repo.run("git", "rev-parse", "HEAD:leakguard/ctrlguard")
	repo.run("git", "tag", "leakguard/ctrlguard/"+tagged)
	pinned := required(t, source.read("leakguard/ctrlguard/go.mod"), module)
	routes := routes(repo, module+"@"+pinned, ctrlguard+"@"+tagged)
	source.run("scripts/pin-root", "check") // which also downloads what ctrlguard requires
	t.Cleanup(func() { forget(t, tagged) })

	newest := regexp.MustCompile(`(?ms)^replace .*|^\t`+regexp.QuoteMeta(module)+`[^\n]*\n`).ReplaceAll(source.read("examples/controller/go.mod"), nil)
	for _, tc := range []struct {
		name, goMod, route string
		fullOnly           bool
	}{
		{"Kubernetes 1.31", "module m\ngo 1.22.0\nrequire " + controllerRuntime + " v0.19.0\n", "git", false},
		{"Kubernetes 1.31", "module m\ngo 1.22.0\nrequire " + controllerRuntime + " v0.19.0\n", "zips", true},
		{"newest", string(newest), "git", true},
		{"newest", string(newest), "zips", false},
	} {
		if tc.fullOnly && os.Getenv("LEAKGUARD_E2E_FULL") == "" {
			continue
		}
		t.Run(tc.name+" by "+tc.route, func(t *testing.T) {
			project, main := shell{t: t, dir: t.TempDir()}, string(source.read("examples/controller/e2e/testdata/kubebuilder/cmd/main.go"))
			project.write("go.mod", []byte(tc.goMod))
			project.write("cmd/main.go", []byte(main))
			project.run("go", "mod", "edit", "-module", "example.invalid/operator")
			project.run("go", "mod", "tidy")

			// An empty module cache makes it fetch by the route.
			cache := t.TempDir()
			user := shell{t: t, dir: project.dir, env: append(routes[tc.route], "GOMODCACHE="+cache)}
			keepsItsVersions(project, func() map[string]string {
				user.write("cmd/main.go", []byte(strings.NewReplacer(
					"import (\n", "import (\n\t\""+ctrlguard+"\"\n",
					"mgr.Start(ctrl.SetupSignalHandler())", "ctrlguard.Run(ctrl.SetupSignalHandler(), mgr, ctrlguard.Options{Restart: true})",
				).Replace(main)))
				user.run("go", "get", ctrlguard+"@"+tagged)
				user.run("go", "mod", "tidy")
				return selected(user)
			})
			if goMod := project.read("go.mod"); strings.Contains(string(goMod), "replace") || required(t, goMod, module) != pinned {
				t.Errorf("want %s, and no replace:\n%s", pinned, goMod)
			}

			// The build cache knows client-go only by its usual path. go.sum sees to it that the files are the same.
			project.env = []string{"GOPROXY=" + asProxy(cache), "GOFLAGS=-modcacherw"}
			project.run("go", "build", "-o", "manager", "./cmd")
			if built := project.run("go", "version", "-m", "manager"); !strings.Contains(built, ctrlguard+"\t"+tagged) {
				t.Errorf("the program was built from:\n%s", built)
			}
		})
	}
}

// forget takes a version of ctrlguard out of this machine's module cache.
func forget(t *testing.T, version string) {
	out, err := exec.Command("go", "env", "GOMODCACHE").Output() // the test's context has ended
	if err != nil {
		t.Fatal(err)
	}
	cache := strings.TrimSpace(string(out))
	files, _ := filepath.Glob(filepath.Join(cache, "cache", "download", ctrlguard, "@v", version+".*"))
	for _, path := range append(files, filepath.Join(cache, ctrlguard+"@"+version)) {
		if err := os.RemoveAll(path); err != nil {
			t.Error(err)
		}
	}
}

// This reads only go.mod files, so it can try every release.
func TestNoReleaseOfControllerRuntimeHasAVersionRaised(t *testing.T) {
	source := checkout(t)
	for _, release := range []string{"v0.19.0", "v0.20.0", "v0.21.0", "v0.22.0", "v0.23.0", "v0.24.0", "v0.25.0"} {
		t.Run(release, func(t *testing.T) {
			project := shell{t: t, dir: t.TempDir()}
			project.write("go.mod", []byte("module m\ngo 1.26.0\nrequire "+controllerRuntime+" "+release+"\n"))
			keepsItsVersions(project, func() map[string]string {
				project.run("go", "mod", "edit", "-require", ctrlguard+"@"+version, "-require", module+"@"+version,
					"-replace", module+"="+source.dir, "-replace", ctrlguard+"="+filepath.Join(source.dir, "leakguard", "ctrlguard"))
				return selected(project)
			})
		})
	}
}
