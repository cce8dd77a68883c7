package inspect

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/cmd/leakguard/internal/profiles"
	"github.com/leakguard/go-leakguard/internal/wake"
)

// Profiles reports on one profile, or compares two of one kind. Each is a file or a URL.
func Profiles(ctx context.Context, names []string) (*Report, error) {
	all, err := load(ctx, names)
	if err != nil {
		return nil, err
	}
	var titles []string
	for _, name := range names {
		titles = append(titles, titleOf(name))
	}
	if len(all) == 1 {
		return profileReport(titles[0], nil, all), nil
	}
	if all[0].Kind != all[1].Kind {
		return nil, fmt.Errorf("%s is a %s profile and %s a %s profile; give two of one kind", titles[0], all[0].Kind, titles[1], all[1].Kind)
	}
	swapped := !all[1].Time.IsZero() && all[1].Time.Before(all[0].Time)
	if swapped {
		slices.Reverse(all)
		slices.Reverse(titles)
	}
	r := profileReport(strings.Join(titles, " to "), all[:1], all[1:])
	if swapped {
		r.Notes = append(r.Notes, titles[0]+" was taken first, so it is read as the old one")
	}
	return r, nil
}

// Endpoint fetches the profiles at a URL, and again after a wait unless that is 0. If ctx ends meanwhile, it reports the first.
func Endpoint(ctx context.Context, address string, wait time.Duration) (*Report, error) {
	urls, err := profiles.Endpoints(address)
	if err != nil {
		return nil, err
	}
	first, err := load(ctx, urls)
	if err != nil {
		return nil, err
	}
	if wait == 0 || !wake.Wait(ctx, nil, wait) {
		return profileReport(titleOf(address), nil, first), nil
	}
	second, err := load(ctx, urls)
	if err != nil {
		return nil, err
	}
	r := profileReport(titleOf(address), first, second)
	r.noteUnchangedHeap("look for longer, or add ?gc=1 to the URL to force one")
	return r, nil
}

// noteUnchangedHeap keeps a profile that has not been renewed from passing for a heap that does not grow.
func (r *Report) noteUnchangedHeap(advice string) {
	if r.compared && len(r.Sites) > 0 && !slices.ContainsFunc(r.Sites, func(g Group) bool { return *g.Growth != 0 }) {
		r.Notes = append(r.Notes, "the heap profile has not changed, and does so only at a collection; "+advice)
	}
}

func load(ctx context.Context, names []string) (all []*profiles.Profile, err error) {
	for _, name := range names {
		p, err := profiles.Load(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// titleOf leaves out directories and the server's address, as a report gets passed around.
func titleOf(name string) string {
	if u, err := url.Parse(name); err == nil && profiles.IsURL(name) {
		return "the profiles at /" + strings.TrimPrefix(u.Path, "/")
	}
	return filepath.Base(name)
}

func profileReport(title string, earlier, later []*profiles.Profile) *Report {
	return newReport(title, profiles.Owners(slices.Concat(earlier, later)...), lookOf(earlier), lookOf(later))
}

// lookOf returns nil for no profiles.
func lookOf(all []*profiles.Profile) *look {
	if len(all) == 0 {
		return nil
	}
	l := &look{time: all[0].Time}
	for _, p := range all {
		l.heap, l.goroutines, l.sampleRate = append(l.heap, p.Heap...), append(l.goroutines, p.Goroutines...), max(l.sampleRate, p.SampleRate)
	}
	return l
}
