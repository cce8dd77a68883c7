package goleakguard_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// files returns the text of the repository's files with the given ending, by path.
func files(t *testing.T, ending string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	if err := filepath.WalkDir(".", func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir() && (e.Name() == "testdata" && ending == ".md" || e.Name() == ".git"):
			return fs.SkipDir
		case strings.HasSuffix(path, ending):
			text, err := os.ReadFile(path)
			texts[path] = string(text)
			return err
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return texts
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestEverySnippetIsAnExcerptOfCodeThatCompiles(t *testing.T) {
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	snippets, found := regexp.MustCompile("(?s)```go\n(.*?)```"), 0
	for path, text := range files(t, ".md") {
		for _, match := range snippets.FindAllStringSubmatch(text, -1) {
			found++
			if snippet := squeeze(match[1]); !slices.ContainsFunc(sources, func(code string) bool { return strings.Contains(code, snippet) }) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no snippet")
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for path, text := range files(t, ".md") {
		for _, match := range links.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
