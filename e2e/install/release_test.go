//go:build e2e

package install_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// release makes a repository with the checkout's history, commits the checkout's files to it, and tags them.
func release(t *testing.T) shell {
	source, repo := checkout(t), shell{t: t, dir: t.TempDir()}
	repo.run("git", "init", "-q")
	repo.run("git", "fetch", "-q", "--update-shallow", source.dir, "HEAD")
	repo.run("git", "reset", "-q", "--soft", "FETCH_HEAD")
	for name := range strings.SplitSeq(source.run("git", "ls-files", "--cached", "--others", "--exclude-standard"), "\n") {
		if _, err := os.Stat(filepath.Join(source.dir, name)); err == nil {
			repo.write(name, source.read(name))
		}
	}
	repo.run("git", "add", ".")
	repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-q", "--allow-empty", "-m", "Release")
	repo.run("git", "tag", version)
	return repo
}

// A moduleVersion is one of the repository's modules at a git revision.
type moduleVersion struct{ path, version, revision string }

// routes returns the environment for each way to fetch these versions. Their
// dependencies come from this machine's module cache, so that nothing is dialled.
func routes(repo shell, versions ...moduleVersion) map[string][]string {
	common := []string{"GOFLAGS=-modcacherw", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file"}
	dependencies := asProxy(repo.run("go", "env", "GOMODCACHE"))
	return map[string][]string{
		"git": slices.Concat(common, []string{"GOPROXY=" + dependencies, "GOPRIVATE=" + module,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repo.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module}),
		"zips": slices.Concat(common, []string{"GOPROXY=" + fileProxy(repo, versions) + "," + dependencies, "GOPRIVATE="}),
	}
}

func asProxy(moduleCache string) string {
	return "file://" + filepath.Join(moduleCache, "cache", "download")
}

// fileProxy serves module zips, which leave out nested modules.
func fileProxy(repo shell, versions []moduleVersion) string {
	proxy := shell{t: repo.t, dir: repo.t.TempDir()}
	for _, m := range versions {
		tree, stem := m.revision+":"+strings.TrimPrefix(m.path[len(module):], "/"), m.path+"/@v/"+m.version
		proxy.write(m.path+"/@v/list", []byte(m.version+"\n"))
		proxy.write(stem+".info", fmt.Appendf(nil, `{"Version":%q}`, m.version))
		args := []string{"archive", "--prefix", m.path + "@" + m.version + "/", "-o", filepath.Join(proxy.dir, stem+".zip"), tree, "."}
		for file := range strings.SplitSeq(repo.run("git", "ls-tree", "-r", "--name-only", tree), "\n") {
			if file == "go.mod" {
				proxy.write(stem+".mod", []byte(repo.run("git", "show", strings.Replace(tree+"/go.mod", ":/", ":", 1))+"\n"))
			} else if path.Base(file) == "go.mod" {
				args = append(args, ":!"+path.Dir(file))
			}
		}
		repo.run("git", args...)
	}
	return "file://" + proxy.dir
}
