package evidence

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// maxManifestBytes is far more than a list of a dozen files takes.
const maxManifestBytes = 64 << 10

// prune deletes bundles beyond the caps, but never the first, the latest or the
// one named spare. It returns those that are left, oldest first. It fails
// silently, as a directory in which it fails cannot take a new bundle either.
func (s *Store) prune(spare string) []bundleName {
	found, err := s.files.list(s.life.dir)
	if err != nil {
		return nil
	}
	var total int64
	sizes := make(map[bundleName]int64)
	bundles := slices.DeleteFunc(found.bundles, func(n bundleName) bool {
		size, ours := s.measure(n)
		sizes[n], total = size, total+size
		return !ours
	})
	for len(bundles) > s.config.MaxBundles || total > s.config.MaxBytes {
		i := leastMissed(bundles, spare)
		if i < 0 {
			break
		}
		s.discard(filepath.Join(s.life.dir, bundles[i].String()))
		total -= sizes[bundles[i]]
		bundles = slices.Delete(bundles, i, i+1)
	}
	return bundles
}

// measure returns a bundle's size, and whether its manifest shows it to be ours to delete.
func (s *Store) measure(n bundleName) (size int64, ours bool) {
	data, err := s.files.read(filepath.Join(s.life.dir, n.String(), manifestFile), maxManifestBytes)
	if err != nil {
		return 0, false
	}
	m, err := decodeManifest(data)
	if err != nil {
		return 0, false
	}
	size = int64(len(data))
	for _, n := range m.Files {
		size += n
	}
	return size, true
}

// leastMissed picks the oldest bundle of the most common reason, so that a
// crash loop or a run of manual dumps does not push out the one bundle of a
// leak. It returns -1 if none may go.
func leastMissed(bundles []bundleName, spare string) int {
	alike := make(map[string]int)
	for _, b := range bundles {
		alike[b.reason]++
	}
	pick := -1
	for i := 1; i < len(bundles)-1; i++ {
		if bundles[i].String() != spare && (pick < 0 || alike[bundles[i].reason] > alike[bundles[pick].reason]) {
			pick = i
		}
	}
	return pick
}

// discard deletes a bundle. It takes it out of sight first, so that no half of
// one is ever seen, unless someone has put files of their own in it: those stay where they are.
func (s *Store) discard(dir string) {
	ours := bundleFiles()
	var entries []fs.DirEntry
	err := s.files.with(dir, os.O_RDONLY, func(f *os.File) (err error) {
		entries, err = f.ReadDir(len(ours) + 1)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return
	}
	foreign := slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !e.Type().IsRegular() || !slices.Contains(ours, e.Name())
	})
	if foreign {
		removeBundle(dir)
	} else if staging := s.life.path(stagingDir); os.Rename(dir, staging) == nil {
		removeBundle(staging)
	}
}
