package heapguard_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk"
	"github.com/leakguard/go-leakguard/leakguard"
	"github.com/leakguard/go-leakguard/leakguard/heapguard"
)

type pod struct {
	name string
	_    [4 << 10]byte
}

type groupIndex struct{ members map[string]*pod }

func decode(n int) *pod { return &pod{name: "secret-" + strconv.Itoa(n)} }

var index *groupIndex

func remember(p *pod) { index.members[p.name] = p }

// leakUntil keeps what a decoder allocates, until the guard's status passes a test.
func leakUntil(t *testing.T, dir string, keep func(*pod), done func(leakguard.Status) bool) *leakguard.Guard {
	t.Helper()
	if err := heapwalk.Supported(); err != nil {
		t.Skip(err)
	}
	index = &groupIndex{members: map[string]*pod{}}
	runtime.GC()
	g, err := leakguard.Start(t.Context(), leakguard.Options{
		Holders: heapguard.New(), Dir: dir, Speedup: 500, DisableTrace: true, Logger: slog.New(slog.DiscardHandler),
		OwnPackages: []string{"github.com/leakguard/go-leakguard/leakguard/heapguard_test"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Stop)
	for began, n := time.Now(), 0; !done(g.Status()); time.Sleep(20 * time.Millisecond) {
		const perSecond = 1000
		for ; n < int(perSecond*time.Since(began).Seconds()); n++ {
			keep(decode(n))
		}
		if runtime.GC(); time.Since(began) > 2*time.Minute {
			t.Fatal(g.Status().Markdown())
		}
	}
	return g
}

func heapSuspect(s leakguard.Status) (first leakguard.Suspect) {
	if f, _ := s.Finding(leakguard.Heap); len(f.Suspects) > 0 {
		first = f.Suspects[0]
	}
	return first
}

func TestTheHolderIsInTheStatusAndTheBundle(t *testing.T) {
	var s leakguard.Suspect
	g := leakUntil(t, t.TempDir(), remember, func(status leakguard.Status) bool {
		s = heapSuspect(status)
		f, _ := status.Finding(leakguard.Heap)
		return f.Verdict == leakguard.Leak && s.Holder != nil && s.Function != ""
	})
	if h := s.Holder; !strings.HasSuffix(h.Name, "groupIndex.members") || h.Entries <= 0 || !strings.Contains(s.What, "more *heapguard_test.pod") || !strings.HasSuffix(s.Function, ".decode") {
		t.Errorf("%v: %+v", s, h)
	}
	dir, err := g.Dump(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	findings, err := os.ReadFile(filepath.Join(dir, "findings.json"))
	var stored leakguard.Status
	if err != nil || json.Unmarshal(findings, &stored) != nil || heapSuspect(stored).Holder == nil || strings.Contains(string(findings), "secret") {
		t.Errorf("%v\n%s", err, findings)
	}
}

type relay struct{ in, out chan *pod }

func (r *relay) forward() {
	defer close(r.out)
	for p := range r.in {
		r.out <- p
	}
}

func TestABacklogsLineIsWhereItsConsumerIsBlocked(t *testing.T) {
	r := &relay{make(chan *pod, 1<<18), make(chan *pod)}
	go r.forward()
	defer func() {
		for open := true; open; {
			_, open = <-r.out
		}
	}()
	defer close(r.in)
	var s leakguard.Suspect
	leakUntil(t, "", func(p *pod) { r.in <- p }, func(status leakguard.Status) bool {
		s = heapSuspect(status)
		return s.Holder != nil && s.Holder.AtCause
	})
	if !strings.HasSuffix(s.Function, "(*relay).forward") || !strings.Contains(s.What, "backlog of") || !strings.Contains(s.What, "blocked on a channel send") {
		t.Errorf("%v: %+v", s, s.Holder)
	}
}

func TestAnOperatorCanSwitchItOff(t *testing.T) {
	t.Setenv("LEAKGUARD_HOLDERS", "false")
	g := leakUntil(t, "", remember, func(s leakguard.Status) bool {
		if heapSuspect(s).Holder != nil {
			t.Fatal("a holder was found")
		}
		f, _ := s.Finding(leakguard.Heap)
		return f.Verdict == leakguard.Leak && len(f.Suspects) > 0
	})
	if n := g.Status().Health.Failures; n > 0 {
		t.Errorf("%d failures", n)
	}
}
