package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A layout is what /proc says about the process's cgroups and where they are
// mounted.
type layout struct {
	root       string
	membership string // /proc/self/cgroup
	mounts     []mount
}

// A mount shows the part of a hierarchy that is under root, at point.
type mount struct {
	root, point string
	v1          bool
	options     []string // on v1 these include the controllers
}

// parseMounts picks the cgroup mounts from mountinfo, whose lines are
//
//	id parent major:minor root point options [optional...] - type source options
//
// It passes over any other line, well formed or not. procfs's parser gives up at
// the first odd one, and leaves the escapes in paths.
func parseMounts(mountinfo string) []mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var mounts []mount
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		if !strings.HasPrefix(after, "cgroup ") && !strings.HasPrefix(after, "cgroup2 ") {
			continue
		}
		if fields := strings.Split(before, " "); len(fields) >= 6 {
			mounts = append(mounts, mount{
				root:    unescape.Replace(fields[3]),
				point:   unescape.Replace(fields[4]),
				v1:      strings.HasPrefix(after, "cgroup "),
				options: strings.Split(after[strings.LastIndexByte(after, ' ')+1:], ","),
			})
		}
	}
	return mounts
}

// cgroupOf finds the process's cgroup for one controller, in lines of
// "id:controller,controller:path". The path can hold colons. A controller that
// no v1 line names belongs to v2, whose line is "0::path".
func (l layout) cgroupOf(controller string) (cgroup string, v1 bool) {
	for line := range strings.Lines(l.membership) {
		switch f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(f) < 3:
		case slices.Contains(strings.Split(f[1], ","), controller):
			return f[2], true
		case f[0] == "0" && f[1] == "":
			cgroup = f[2]
		}
	}
	return cgroup, false
}

// locate returns the process's cgroup for one controller, followed by its
// visible ancestors. It returns at least one level, or an error.
func (l layout) locate(controller string) (levels []level, v1 bool, err error) {
	cgroup, v1 := l.cgroupOf(controller)
	if cgroup == "" {
		return nil, false, errors.New("not listed in /proc/self/cgroup")
	}
	// Of several mounts, the one rooted highest shows the most ancestors.
	mounts := slices.SortedStableFunc(slices.Values(l.mounts), func(a, b mount) int {
		return cmp.Compare(len(a.root), len(b.root))
	})
	err = fmt.Errorf("no mount shows %s: mount the cgroup file system at /sys/fs/cgroup", cgroup)
	for _, m := range mounts {
		rel, ok := below(m.root, cgroup)
		if !ok || m.v1 != v1 || v1 && !slices.Contains(m.options, controller) {
			continue
		}
		// mountinfo still lists a mount that a later one has covered.
		if _, err = os.Stat(filepath.Join(l.root, m.point, rel)); err != nil {
			continue
		}
		for ; ; rel = path.Dir(rel) {
			levels = append(levels, level{path: path.Join(m.root, rel), dir: filepath.Join(l.root, m.point, rel)})
			if rel == "/" {
				return levels, v1, nil
			}
		}
	}
	return nil, v1, err
}

// below returns cgroup's path from root, if it is root or under it. Paths
// outside the process's cgroup namespace start with "/..", so they must not be
// cleaned before they are compared.
func below(root, cgroup string) (rel string, ok bool) {
	rel, ok = strings.CutPrefix(cgroup, strings.TrimSuffix(root, "/"))
	if !ok || rel != "" && rel[0] != '/' || slices.Contains(strings.Split(rel, "/"), "..") {
		return "", false
	}
	return path.Join("/", rel), true
}
