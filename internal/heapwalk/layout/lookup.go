package layout

import (
	"fmt"
	"slices"
	"strings"
)

// All returns every layout, oldest release first.
func All() []Layout { return slices.Clone(generated[:]) }

// For returns the layout of a version, as runtime.Version gives it, on a platform such as linux/amd64.
// A layout serves every patch of its release, and no release candidate or development build.
func For(version, platform string) (*Layout, error) {
	var platforms, releases []string
	for i := range generated {
		l := &generated[i]
		if "linux/"+l.Arch == platform && strings.HasPrefix(version, l.Release+".") {
			return l, nil
		}
		platforms, releases = append(platforms, "linux/"+l.Arch), append(releases, strings.TrimPrefix(l.Release, "go"))
	}
	if !slices.Contains(platforms, platform) {
		return nil, fmt.Errorf("the heap walk is not tested on %s, only on %s", platform, list(platforms))
	}
	return nil, fmt.Errorf("the heap walk is not tested on %s, only on releases of Go %s", version, list(releases))
}

func list(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " and ")
}
