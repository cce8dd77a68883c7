//go:build e2e

package install_test

import (
	"os"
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

// routes returns the environment for each way to fetch these of the repository's modules, given as path@version.
// Their dependencies come from this machine's module cache, so that nothing is dialled.
func routes(repo shell, modules ...string) map[string][]string {
	common := []string{"GOFLAGS=-modcacherw", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file"}
	dependencies := asProxy(repo.run("go", "env", "GOMODCACHE"))
	git := slices.Concat(common, []string{"GOPROXY=" + dependencies, "GOPRIVATE=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repo.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module})

	// The go command makes the zips, as it does for a real proxy.
	zips := repo.t.TempDir()
	proxy := shell{t: repo.t, dir: repo.t.TempDir(), env: slices.Concat(git, []string{"GOMODCACHE=" + zips})}
	proxy.run("go", append([]string{"mod", "download"}, modules...)...)
	return map[string][]string{
		"git":  git,
		"zips": slices.Concat(common, []string{"GOPROXY=" + asProxy(zips) + "," + dependencies, "GOPRIVATE="}),
	}
}

func asProxy(moduleCache string) string {
	return "file://" + filepath.Join(moduleCache, "cache", "download")
}
