package evidence

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/detect"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

// An idleEngine has nothing to record. While it is locked, the writer is held up as by a slow disk.
type idleEngine struct{ sync.Mutex }

func (e *idleEngine) Snapshot() *detect.Snapshot {
	e.Lock()
	defer e.Unlock()
	return new(detect.Snapshot)
}

func (*idleEngine) Status() model.Status                 { return model.Status{} }
func (*idleEngine) History(model.Resource) []model.Point { return nil }
func (*idleEngine) RecentRestarts() []time.Time          { return nil }
func (*idleEngine) SetPast(Past)                         {}
func (*idleEngine) SetSkipped([]string)                  {}
func (*idleEngine) BundleWritten(model.Event)            {}
func (*idleEngine) Log(slog.Level, string, ...slog.Attr) {}
func (*idleEngine) SetFailure(string, error)             {}

func startWriter(t *testing.T, dir string, e Engine) *Writer {
	w := NewWriter(WriterConfig{Config: Config{Target: self.WithoutKernel(nil)},
		Dir: dir, Speedup: 1, HeapSites: func() ([]Site, error) { return nil, nil }, OOMKills: func() *uint64 { return nil },
	}, e)
	go w.Run(t.Context())
	t.Cleanup(func() { <-w.stopped })
	<-w.Opened()
	return w
}

func TestNoWalkWhileTheDiskIsSlow(t *testing.T) {
	var e idleEngine
	w := startWriter(t, t.TempDir(), &e)
	e.Lock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := w.BeginWalk(ctx); err == nil || w.walking.Load() {
		t.Errorf("BeginWalk = %v, and the mark is %t", err, w.walking.Load())
	}
	e.Unlock()
	check(t, w.BeginWalk(t.Context()))
}

func TestNoWalkIfTheMarkCannotBeSaved(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "volume")
	w := startWriter(t, filepath.Join(parent, "evidence"), new(idleEngine))
	if err := os.RemoveAll(parent); err != nil {
		t.Skip("this system cannot remove open files:", err)
	}
	check(t, os.WriteFile(parent, nil, 0o600))
	if w.BeginWalk(t.Context()) == nil {
		t.Error("a walk may begin without its mark")
	}
}

func TestADirThatNeverWorkedHoldsUpNoWalk(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	check(t, startWriter(t, filepath.Join(file, "evidence"), new(idleEngine)).BeginWalk(t.Context()))
}
