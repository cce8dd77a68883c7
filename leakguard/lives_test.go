package leakguard

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/internal/allowance"
	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/model"
)

// firstLeak runs one life, and returns its age at the first leak of memory, or 0.
func firstLeak(t *testing.T, dir string, length time.Duration, play script) (age time.Duration) {
	r := newRig(t, Options{Dir: dir, Interval: 30 * time.Second, Restart: RestartOptions{DryRun: true}}, play)
	r.pass(length)
	r.Stop()
	for _, e := range r.kind(EventVerdict) {
		if e.Finding.Resource == Memory && e.Finding.Verdict == Leak {
			return e.Finding.VerdictSince.Sub(r.Status().Started)
		}
	}
	return 0
}

func TestHealthyWarmUpOverTenLivesIsNoLeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for life := range 10 {
			// Some are redeployed while still warming up, and some near the limit.
			if age := firstLeak(t, dir, time.Duration(15+10*life)*time.Minute, func(age time.Duration, s *model.Sample) {
				s.Readings[model.MemoryIndex] = model.NewReading((920-820*math.Exp(-age.Minutes()/10))*mib, 1024*mib)
			}); age > 0 {
				t.Fatalf("life %d was called a leak at %v", life, age)
			}
		}
	})
}

func TestALifeThatLeakedToItsLimitBringsTheVerdictForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const life = 4 * time.Hour
		dir, play := t.TempDir(), memoryLeak(life, inMappings)
		first := firstLeak(t, dir, life*98/100, play)
		if second := firstLeak(t, dir, life/2, play); second < 10*time.Minute || second >= first {
			t.Errorf("a leak at %v in the first life, and at %v in the second", first, second)
		}
	})
}

func TestBadDirIsReportedOnceAndDelaysNoRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocker := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(blocker, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		free := newRig(t, Options{Restart: RestartOptions{Jitter: -1}}, fdLeak)
		r := newRig(t, Options{Dir: filepath.Join(blocker, "evidence"), Restart: RestartOptions{Jitter: -1}}, fdLeak)
		r.pass(fdLife)
		if free.restartedBy(fdLife) != r.restartedBy(fdLife) || len(r.lines(blocker)) != 1 || !strings.Contains(strings.Join(r.Status().Notes, ""), blocker) {
			t.Errorf("the log:\n%s", r.lines(""))
		}
		if _, err := r.Dump(t.Context()); err == nil || !strings.Contains(err.Error(), blocker) {
			t.Errorf("Dump: %v", err)
		}

		if err := os.Remove(blocker); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Minute)
		if _, err := r.Dump(t.Context()); err != nil || strings.Contains(strings.Join(r.Status().Notes, ""), blocker) {
			t.Errorf("once the Dir works: %v, %q", err, r.Status().Notes)
		}
	})
}

func TestHungDiskDelaysNeitherARestartNorStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		free := newRig(t, Options{Restart: RestartOptions{Jitter: -1}}, fdLeak)
		r := newRig(t, Options{Dir: t.TempDir(), Restart: RestartOptions{Jitter: -1}}, fdLeak)
		defer func() { close(release); synctest.Wait() }()
		r.pass(time.Minute)
		go r.Dump(&hangingContext{Context: t.Context(), release: release}) //nolint:errcheck // It hangs.
		r.pass(fdLife)
		if free.restartedBy(fdLife) != r.restartedBy(fdLife) {
			t.Errorf("the log:\n%s", r.lines(""))
		}
		if failures := r.failures(); len(failures) != 1 || !strings.Contains(failures[0].Message, "has not answered") {
			t.Errorf("failures: %v", failures)
		}
		began := time.Now()
		if r.Stop(); time.Since(began) > 4*time.Second {
			t.Errorf("Stop took %v", time.Since(began))
		}
	})
}

func TestVanishedDirIsReportedAndStartedAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "evidence")
		r := newRig(t, Options{Dir: dir}, healthy)
		r.pass(time.Minute)
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		r.pass(time.Hour)
		if e := r.one(EventFailure); !errors.Is(e.Err, evidence.ErrVanished) {
			t.Errorf("%+v", e)
		}
		if bundle, err := r.Dump(t.Context()); err != nil || bundle != r.Status().Bundle {
			t.Errorf("Dump gave %q, %v; Status.Bundle %q", bundle, err, r.Status().Bundle)
		}
	})
}

// A hangingContext stands in for a disk that hangs in the middle of a bundle.
type hangingContext struct {
	context.Context
	release chan struct{}
	asked   atomic.Bool
}

// Err answers Dump, which asks first, and hangs for the writer.
func (c *hangingContext) Err() error {
	if c.asked.Swap(true) {
		<-c.release
	}
	return c.Context.Err()
}

// A crampedScript has no room for optional work until it is given some.
type crampedScript struct {
	script
	roomy *atomic.Bool
}

func (s crampedScript) Outlook() allowance.Outlook {
	if s.roomy.Load() {
		return allowance.Outlook{}
	}
	return allowance.Outlook{Limit: 1024 * mib, Peak: 1100 * mib}
}

func TestSkippedEvidenceIsNamedAndTakenWhenRoomReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var roomy atomic.Bool
		r := newRigOn(t, Options{Dir: t.TempDir()}, crampedScript{fdLeak, &roomy})
		r.pass(fdLife / 2)
		first := r.one(EventEvidence)
		wantText(t, strings.Join(first.Skipped, "\n"), "goroutine.pprof: not enough memory")
		wantText(t, strings.Join(r.Status().Notes, "\n"), "goroutine.pprof: not enough", "goroutine-early.pprof was skipped", "census of goroutines was skipped")
		summary, _ := os.ReadFile(filepath.Join(first.Bundle, "summary.md"))
		wantText(t, string(summary), "census of goroutines was skipped: not enough memory")

		roomy.Store(true)
		r.pass(fdLife / 3)
		if s := r.Status(); len(s.Notes) > 0 || s.Health.Bundles != 2 {
			t.Errorf("%d bundles, and the notes %q", s.Health.Bundles, s.Notes)
		}
		if profiles, _ := filepath.Glob(filepath.Join(r.Status().Bundle, "goroutine*.pprof")); len(profiles) != 2 {
			t.Errorf("the second bundle has %v", profiles)
		}
	})
}
