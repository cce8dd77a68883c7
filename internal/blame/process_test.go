package blame_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame"
	"github.com/leakguard/go-leakguard/internal/blame/source"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

const thisPackage = "github.com/leakguard/go-leakguard/internal/blame_test"

const (
	memory, heap, offheap          = model.Memory, model.Heap, model.Offheap
	fds, goroutines, threads, pids = model.FDs, model.Goroutines, model.Threads, model.PIDs
)

// A process is one that leaks for real, with an investigator in it.
type process struct {
	*testing.T
	v    *blame.Investigator
	work sync.WaitGroup
	ctx  context.Context // ends when the work is to stop
	stop context.CancelFunc
	mu   sync.Mutex
	undo []func()
	// collecting is held during each of collect's collections.
	collecting sync.Mutex
}

func newProcess(t *testing.T, config blame.Config) *process {
	config.Speedup, config.Modules = 1000, []string{thisPackage}
	config.Target = self.Open(nil)
	t.Cleanup(func() { config.Target.Close() })
	s := &process{T: t, v: blame.New(config)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.v.Step(t.Context(), blame.Situation{})
	return s
}

// end stops the work and frees what leaked.
func (s *process) end() {
	s.v.Close()
	s.stop()
	s.work.Wait()
	for _, undo := range s.undo {
		undo()
	}
}

// keep has a leaked thing released at the end.
func (s *process) keep(undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undo = append(s.undo, undo)
}

func (s *process) every(period time.Duration, f func()) {
	s.work.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-s.ctx.Done():
				return
			case <-ticker.C:
				f()
			}
		}
	})
}

// settle steps as the guard does, until every resource has a settled suspect.
func (s *process) settle(resources ...model.Resource) blame.Report {
	s.Helper()
	return s.until(func(r blame.Report) bool {
		for _, resource := range resources {
			if list := r.Found[resource].Suspects; len(list) == 0 || list[0].Weak {
				return false
			}
		}
		return r.Settled && !s.v.Tracing()
	}, resources...)
}

func (s *process) until(done func(blame.Report) bool, resources ...model.Resource) blame.Report {
	s.Helper()
	situation := blame.Situation{Rises: blame.Rises{}}
	for _, r := range resources {
		situation.Rises[r] = source.Rise{Leak: true}
	}
	for began := time.Now(); ; {
		r := s.v.Step(s.Context(), situation)
		if done(r) {
			s.Logf("after %v: %s", time.Since(began).Round(time.Millisecond), brief(r))
			return r
		}
		if time.Since(began) > time.Minute || strings.Contains(fmt.Sprint(r.Notes), "starts afresh") {
			s.Fatalf("no answer: %s", brief(r))
		}
		time.Sleep(r.Next)
	}
}

func brief(r blame.Report) string {
	text := fmt.Sprintf("settled %t, notes %q", r.Settled, r.Notes)
	for resource, found := range r.Found {
		text += fmt.Sprintf("\n%s: %.2f unexplained: %s", resource, found.Unexplained, found.SearchNote)
		for _, s := range found.Suspects {
			text += fmt.Sprintf("\n%s: %s at %s:%d (growth %.0f, share %.2f, weak %t): %s",
				resource, s.What, filepath.Base(s.File), s.Line, s.Growth, s.Share, s.Weak, s.Advice)
		}
	}
	return text
}

func sourceLine(s model.Suspect) string {
	text, _ := os.ReadFile(filepath.Base(s.File))
	if lines := strings.Split(string(text), "\n"); s.Line > 0 && s.Line <= len(lines) {
		return lines[s.Line-1]
	}
	return ""
}

// wantGuilty checks that the first suspect is at a line marked guilty and has
// the words, and that none is at a line marked innocent.
func (s *process) wantGuilty(list []model.Suspect, words ...string) {
	s.Helper()
	if !strings.HasSuffix(sourceLine(list[0]), "// guilty") {
		s.Errorf("the first suspect is at %s:%d, which is not guilty", list[0].File, list[0].Line)
	}
	s.wantWords(list[0], words...)
	for _, suspect := range list {
		if strings.HasSuffix(sourceLine(suspect), "// innocent") {
			s.Errorf("%s:%d is innocent", suspect.File, suspect.Line)
		}
	}
}

func (s *process) wantWords(suspect model.Suspect, words ...string) {
	s.Helper()
	for _, word := range words {
		if text := suspect.What + ": " + suspect.Advice; !strings.Contains(text, word) {
			s.Errorf("%q lacks %q", text, word)
		}
	}
}

// collect keeps the heap profile moving, as a real program's garbage does.
func (s *process) collect() {
	s.every(50*time.Millisecond, func() {
		s.collecting.Lock()
		defer s.collecting.Unlock()
		runtime.GC()
	})
}

func noted(words string) func(blame.Report) bool {
	return func(r blame.Report) bool { return r.Settled && strings.Contains(strings.Join(r.Notes, "\n"), words) }
}
