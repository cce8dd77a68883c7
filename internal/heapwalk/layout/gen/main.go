// Gen adds the layouts of Go releases to generated.go, or makes them again. Run it in the module's root:
//
//	go run ./internal/heapwalk/layout/gen go1.26.8 go1.27.3
package main

import (
	"cmp"
	"go/version"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
)

// architectures are those whose instructions and stack frames package rt knows.
var architectures = []string{"amd64", "arm64"}

const layoutDir = "internal/heapwalk/layout"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatalf("usage: go run ./%s/gen TOOLCHAIN..., such as go1.27.3", layoutDir)
	}
	if err := generate(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func generate(toolchains []string) error {
	layouts := layout.All()
	for _, toolchain := range toolchains {
		for _, arch := range architectures {
			p, err := buildProbe(filepath.Join(layoutDir, "gen", probeSource), toolchain, arch)
			if err != nil {
				return err
			}
			l, err := p.layout()
			if err != nil {
				return err
			}
			layouts = append(slices.DeleteFunc(layouts, func(old layout.Layout) bool { return compare(old, l) == 0 }), l)
		}
	}
	slices.SortFunc(layouts, compare)
	text, err := source(layouts)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(layoutDir, "generated.go"), text, 0o644)
}

func compare(a, b layout.Layout) int {
	return cmp.Or(version.Compare(a.Release, b.Release), cmp.Compare(a.Arch, b.Arch))
}
