//go:build e2e

// Package install_test meets the modules as a stranger does: from outside the checkout.
package install_test

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	module  = "github.com/leakguard/go-leakguard"
	version = "v0.7.3"
)

func TestAStrangerGetsItAndFindsALeak(t *testing.T) {
	repo := release(t)
	checkout(t).run("go", "mod", "download")
	for name, route := range routes(repo, module+"@"+version) {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			user := shell{t: t, dir: t.TempDir(), env: append(route, "GOMODCACHE="+t.TempDir(), "GOBIN="+bin, "TMPDIR="+t.TempDir())}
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
