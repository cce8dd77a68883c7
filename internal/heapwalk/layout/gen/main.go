// Gen adds the layouts of Go releases to the generated files, or makes them again. Run it in the module's root:
//
//	go run ./internal/heapwalk/layout/gen go1.26.8 go1.27.3
package main

import (
	"cmp"
	"errors"
	"go/format"
	"go/version"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/leakguard/go-leakguard/internal/heapwalk/layout"
	"github.com/leakguard/go-leakguard/internal/heapwalk/layout/outside"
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
	layouts, rest := append(outside.Earlier(), layout.All()...), outside.All()
	for _, toolchain := range toolchains {
		for _, arch := range architectures {
			p, err := buildProbe(filepath.Join(layoutDir, "gen", probeSource), toolchain, arch)
			if err != nil {
				return err
			}
			l, layoutErr := p.layout()
			o, outsideErr := p.outside()
			if err := errors.Join(layoutErr, outsideErr); err != nil {
				return err
			}
			layouts = put(layouts, l, func(l layout.Layout) (string, string) { return l.Release, l.Arch })
			rest = put(rest, o, func(l outside.Layout) (string, string) { return l.Release, l.Arch })
		}
	}
	for name, text := range sources(layouts, rest) {
		formatted, err := format.Source(text)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(layoutDir, name), formatted, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// put adds a layout to a sorted list, in place of any for the same release and architecture.
func put[L any](list []L, l L, key func(L) (release, arch string)) []L {
	i, found := slices.BinarySearchFunc(list, l, func(a, b L) int {
		releaseA, archA := key(a)
		releaseB, archB := key(b)
		return cmp.Or(version.Compare(releaseA, releaseB), cmp.Compare(archA, archB))
	})
	if found {
		list[i] = l
		return list
	}
	return slices.Insert(list, i, l)
}
