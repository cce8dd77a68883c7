package zootest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/leakguard"
)

// Markers are the places in one package's source that "//zoo:" comments mark.
type Markers struct {
	pkg              string
	guilty, innocent []span
}

// A span is some lines of a file, both ends included.
type span struct {
	file        string
	first, last int
}

// ReadMarkers finds the markers in a directory's Go files.
func ReadMarkers(dir string) (Markers, error) {
	var m Markers
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return m, err
	}
	files := token.NewFileSet()
	for _, name := range names {
		file, err := parser.ParseFile(files, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return m, err
		}
		m.pkg = file.Name.Name
		lines := func(n ast.Node) span {
			return span{filepath.Base(name), files.Position(n.Pos()).Line, files.Position(n.End()).Line}
		}
		for _, group := range file.Comments {
			if marks(group, "//zoo:guilty") {
				m.guilty = append(m.guilty, lines(group))
			}
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && marks(f.Doc, "//zoo:innocent") {
				m.innocent = append(m.innocent, lines(f))
			}
		}
	}
	if len(m.guilty) == 0 || len(m.innocent) == 0 {
		return m, fmt.Errorf("%s marks %d guilty lines and %d innocent functions", dir, len(m.guilty), len(m.innocent))
	}
	return m, nil
}

func marks(group *ast.CommentGroup, marker string) bool {
	return group != nil && slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return c.Text == marker })
}

// Guilty reports whether a suspect is at a guilty line. A run plays one case, so
// the line can only be that case's.
func (m Markers) Guilty(s leakguard.Suspect) bool { return m.within(m.guilty, s) }

// Innocent reports whether a suspect is anywhere in an innocent function.
func (m Markers) Innocent(s leakguard.Suspect) bool { return m.within(m.innocent, s) }

func (m Markers) within(spans []span, s leakguard.Suspect) bool {
	// The package tells our transport.go from a library's.
	return strings.HasPrefix(path.Base(s.Function), m.pkg+".") && slices.ContainsFunc(spans, func(at span) bool {
		return at.file == path.Base(s.File) && at.first <= s.Line && s.Line <= at.last
	})
}
