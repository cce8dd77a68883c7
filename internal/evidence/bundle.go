package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
)

const (
	bundleFormat  = "leakguard-bundle"
	bundleVersion = 1

	// pointCost is what encoding one point of history allocates.
	pointCost = 640
	// framingBytes is kept free for the manifest and the end of the summary.
	framingBytes = 4 << 10
)

// negligible is the price of a file that is small, or in memory already.
var negligible = allowance.Price{Essential: true}

// A Manifest says what a bundle is, and what it holds.
type Manifest struct {
	header
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	// Files has the size of each of the other files.
	Files   map[string]int64 `json:"files"`
	Skipped []string         `json:"skipped,omitempty"`
}

// WriteBundle writes a bundle, and deletes older ones beyond the caps. The
// summary and the findings are always in it. The rest is added, the cheap and
// valuable first, while it fits and ctx lasts.
func (s *Store) WriteBundle(ctx context.Context, b Bundle) (Written, error) {
	if !isReason(b.Reason) {
		return Written{}, fmt.Errorf("a bundle's reason must be one lower-case word, not %q", b.Reason)
	}
	if err := ctx.Err(); err != nil {
		return Written{}, err
	}
	if b.Time.IsZero() {
		b.Time = time.Now()
	}
	var written Written
	err := s.do(func() error {
		// Names differ and keep their order, even if the clock stands still or goes back.
		s.lastBundle = slices.MaxFunc([]time.Time{b.Time.Round(0), s.lastBundle.Add(time.Millisecond)}, time.Time.Compare)
		name := bundleName{s.lastBundle, b.Reason, s.life.id}

		// Listing refuses a directory in which old bundles could not be found and deleted.
		if _, err := s.files.list(s.life.dir); errors.Is(err, errCrowded) {
			return err
		}
		d := s.newDraft(ctx, b)
		d.add(limitsFile, negligible, func() ([]byte, error) { return limitsJSON(b.Limits) })
		d.add(buildFile, negligible, func() ([]byte, error) { return s.buildJSON(), nil })
		// The profile of what leaks comes first, and each kept profile follows the one that it is the base of.
		profiles := []func(){func() {
			price, take := s.planHeapProfile(d.last)
			d.add(heapFile, price, take)
			d.addKept(s.life, heapEarlyFile, heapPeakFile)
		}, func() {
			if b.Descriptors != nil {
				d.add(descriptorsFile, allowance.DescriptorCensus(b.OpenDescriptors), func() ([]byte, error) { return censusJSON(b.Descriptors) })
			}
		}, func() {
			d.addGoroutines(b.GoroutinesLeak)
			d.addKept(s.life, goroutineEarlyFile)
		}}
		d.addHistory(b.History)
		if b.GoroutinesLeak {
			slices.Reverse(profiles)
		}
		for _, add := range profiles {
			add()
		}

		dir, err := d.publish(name)
		if err != nil {
			return err
		}
		written = Written{dir, d.manifest.Skipped, d.refused, d.lacksProfile}
		s.prune(name.String())
		return nil
	})
	return written, err
}

// keepLife makes a bundle of what an ended life left, unless another sweep gets there first.
func (s *Store) keepLife(l life, name bundleName, r Record, encoded []byte) error {
	d := s.newDraft(context.Background(), Bundle{
		Reason: name.reason, Time: r.Updated, Summary: lifeSummary(r), Status: r.Status,
	})
	d.addKept(l, keptFiles()...)
	d.addHistory(r.History)
	if encoded != nil {
		d.add(recordFile, negligible, func() ([]byte, error) { return encoded, nil })
	}
	if len(d.refused) > 0 {
		// Its files are deleted once they are in a bundle, so a part of them will not do.
		removeBundle(d.dir)
		return fmt.Errorf("%w to copy its files", allowance.ErrNoRoom)
	}
	if _, err := d.publish(name); !isRegular(filepath.Join(l.dir, name.String(), manifestFile)) {
		return err
	}
	return nil
}

// A draft is a bundle being put together in a staging directory.
type draft struct {
	ctx          context.Context
	store        *Store
	dir          string
	manifest     Manifest
	summary      string
	refused      []allowance.Price
	lacksProfile bool
	space        int64 // what is left of the bundle's share of MaxBytes
	// last is set before a restart, when all that is free may be spent.
	last bool
	err  error // the first failure of the disk, which ends the draft
}

func (s *Store) newDraft(ctx context.Context, b Bundle) *draft {
	d := &draft{
		ctx: ctx, store: s, dir: s.life.path(stagingDir), summary: b.Summary, last: b.Reason == reasonRestart,
		manifest: Manifest{header{bundleFormat, bundleVersion}, b.Reason, b.Time, map[string]int64{}, nil},
		space:    s.config.MaxBytes/minBundles - int64(len(b.Summary)) - framingBytes,
	}
	if len(b.Status) == 0 {
		b.Status = json.RawMessage(`{"findings":[]}`)
	}
	findings, err := indented(b.Status)
	if err != nil {
		d.err = fmt.Errorf("encoding the findings: %w", err)
		return d
	}
	removeBundle(d.dir)
	d.err = os.Mkdir(d.dir, dirMode)
	d.write(findingsFile, findings)
	return d
}

func (d *draft) write(file string, data []byte) {
	if d.err == nil {
		d.err = d.store.files.create(filepath.Join(d.dir, file), data)
		d.manifest.Files[file] = int64(len(data))
		d.space -= int64(len(data))
	}
}

// add writes a file that the bundle can do without, or notes why it has to.
func (d *draft) add(file string, price allowance.Price, content func() ([]byte, error)) {
	if d.err != nil {
		return
	}
	data, err := []byte(nil), errors.New("time ran out")
	price.Essential = price.Essential || d.last
	if d.ctx.Err() == nil {
		data, err = d.store.produce(price, content)
	}
	if errors.Is(err, allowance.ErrNoRoom) {
		d.refused, d.lacksProfile = append(d.refused, price), d.lacksProfile || filepath.Ext(file) == ".pprof"
	}
	if err == nil && int64(len(data)) > d.space {
		err = fmt.Errorf("its %s would take the bundle past half of the %s that all bundles may use",
			human.Bytes(float64(len(data))), human.Bytes(float64(d.store.config.MaxBytes)))
	}
	if err != nil {
		d.manifest.Skipped = append(d.manifest.Skipped, file+": "+err.Error())
		return
	}
	d.write(file, data)
}

// addKept copies those of the files that a life has saved.
func (d *draft) addKept(l life, files ...string) {
	for _, file := range files {
		info, err := os.Lstat(l.path(file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		price := negligible
		if err == nil {
			price.Heap = float64(info.Size())
		}
		d.add(file, price, func() ([]byte, error) { return d.store.files.read(l.path(file), d.store.config.MaxBytes) })
	}
}

// addGoroutines falls back on the latest census if a new one does not fit, and that one saw most of them or their leak.
func (d *draft) addGoroutines(leak bool) {
	s, price := d.store, d.store.goroutineProfilePrice()
	price.Essential = d.last
	last := s.config.Target.Goroutines.Last()
	now, _ := s.config.Target.Runtime.Read() // without the figure, any census will do
	if last == nil || (2*last.Total < now.Goroutines && !leak) || s.config.Allowance.Check(price) == nil {
		d.add(goroutineFile, price, s.takeGoroutineProfile)
		return
	}
	d.add(goroutineFile, allowance.Price{Garbage: float64(len(last.Groups)) * target.EncodingBytes, Essential: true}, func() ([]byte, error) {
		return last.Profile("This is the last census that there was memory for. It is older than its bundle."), nil
	})
}

func (d *draft) addHistory(history []Series) {
	price := negligible
	for _, s := range history {
		price.Garbage += float64(len(s.Points)) * pointCost
	}
	d.add(historyFile, price, func() ([]byte, error) { return json.Marshal(finitePoints(history)) })
}

func censusJSON(take func() ([]Count, error)) ([]byte, error) {
	counts, err := take()
	if err != nil {
		return nil, err
	}
	counts = append([]Count{}, counts...)
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(b.N, a.N) })
	return indented(counts)
}

// publish finishes the bundle and gives it its name, or else leaves no trace of it.
func (d *draft) publish(name bundleName) (string, error) {
	defer removeBundle(d.dir)
	d.write(summaryFile, []byte(strings.TrimRight(d.summary, "\n")+"\n"+filesSummary(d.manifest)))
	manifest, err := indented(d.manifest)
	if err != nil {
		return "", fmt.Errorf("encoding the manifest: %w", err)
	}
	d.write(manifestFile, manifest)
	if d.err != nil {
		return "", d.err
	}
	dir := filepath.Join(d.store.life.dir, name.String())
	return dir, os.Rename(d.dir, dir)
}

func limitsJSON(limits map[string]float64) ([]byte, error) {
	kept := map[string]float64{}
	maps.Copy(kept, limits)
	maps.DeleteFunc(kept, func(_ string, v float64) bool { return !model.Finite(v) })
	return indented(kept)
}

func indented[T any](v T) ([]byte, error) {
	data, err := json.MarshalIndent(v, "", "  ")
	return append(data, '\n'), err
}
