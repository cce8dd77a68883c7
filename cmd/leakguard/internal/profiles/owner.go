package profiles

import (
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/target"
)

// standardRoots are the first elements of the standard library's import paths. A module's path may have no dot either.
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed encoding errors expvar flag
	fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp runtime simd slices sort strconv strings
	structs sync syscall testing text time unicode unique unsafe uuid vendor weak`)

// Owners tells the program's own code from its libraries. A profile has no build information, but the path of a
// library's file has its module's version, or a vendor directory.
func Owners(all ...*Profile) *code.Map {
	var b binary
	var mainModule string // its directory, if it was installed by version like a library
	for _, p := range all {
		for _, f := range p.frames {
			if root, _, ok := strings.Cut(f.File, "/runtime/"); ok && code.Package(f.Function) == "runtime" {
				b.standardLibrary = root + "/"
			} else if dir, _, ok := strings.Cut(f.File, "@v"); ok && f.Function == "main.main" {
				mainModule = dir + "@v"
			}
		}
	}
	own := map[string]bool{}
	for _, p := range all {
		for _, f := range p.frames {
			pkg := code.Package(f.Function)
			root, _, _ := strings.Cut(pkg, "/")
			library := strings.Contains(f.File, "@v") || strings.Contains("/"+f.File, "/vendor/")
			inMain := mainModule != "" && strings.HasPrefix(f.File, mainModule)
			if pkg != f.Function && !code.IsWrapper(f) && !slices.Contains(standardRoots, root) && (inMain || !library) {
				own[strings.ReplaceAll(pkg, "%2e", ".")] = true
			}
		}
	}
	const most = 4096 // each is compared with every package
	packages := slices.Sorted(maps.Keys(own))
	return code.NewMap(b, packages[:min(len(packages), most)])
}

// A binary is the little that profiles show of their program.
type binary struct {
	target.Binary
	standardLibrary string
}

func (binary) BuildInfo() *debug.BuildInfo { return new(debug.BuildInfo) }
func (b binary) StandardLibrary() string   { return b.standardLibrary }
