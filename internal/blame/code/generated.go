package code

import (
	"path"
	"slices"
	"strings"
)

// isGenerated goes by the names that generators give their files and packages, since a binary has no comments.
func isGenerated(f Frame) bool {
	file, pkg := path.Base(f.File), Package(f.Function)+"/"
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(file, suffix) }
	inPackage := func(part string) bool { return strings.Contains(pkg, part) }
	return strings.HasPrefix(file, "zz_") || strings.Contains(file, ".pb.") || slices.ContainsFunc([]string{
		"generated.go", ".gen.go", "_gen.go", "_easyjson.go", "_ffjson.go", ".twirp.go", ".connect.go", ".sql.go", "bindata.go",
	}, hasSuffix) || slices.ContainsFunc([]string{
		"/generated/", "/clientset/versioned/", "/informers/externalversions/", "/listers/", "/applyconfiguration/", "/applyconfigurations/",
	}, inPackage)
}

// isWrittenBehind reports whether a person wrote a caller of generated code.
func isWrittenBehind(site, caller Frame) bool { return isGenerated(site) && !isGenerated(caller) }
