package ancestry

import (
	"io"
	"os"
	"reflect"
	"runtime"
	rtrace "runtime/trace"
	"strings"
	"testing"
	"time"

	"github.com/leakguard/go-leakguard/internal/blame/code"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/self"
)

const roomy = 16 << 20

// newEvidence takes this package for the user's, since the tests leak from it.
func newEvidence() *Evidence {
	return New(code.NewMap(self.Binary{}, []string{reflect.TypeFor[Evidence]().PkgPath()}))
}

func record(t *testing.T) target.Trace {
	r, err := self.WithoutKernel(nil).Tracer.Start(t.Context(), roomy)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Stop)
	return r
}

func read(t *testing.T, r target.Trace, e *Evidence) {
	part, err := r.Take()
	if err == nil {
		err = e.Read(t.Context(), part)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachCallIsCountedOnceAcrossPartsAndTraces(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("system calls are told by their names on Linux")
	}
	e := newEvidence()
	for range 2 {
		r := record(t)
		for range 3 {
			f, err := os.Open(os.DevNull)
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			read(t, r, e)
		}
		r.Stop()
		e.Pause()
	}
	if got := e.Unreleased(File).Candidates; len(got) != 1 || got[0].Count != 6 {
		t.Errorf("got %+v, want one place with 6", got)
	}
}

func TestALaterTraceShowsWhoWasOnlySlowToEnd(t *testing.T) {
	e := newEvidence()
	r := record(t)
	var writers []*io.PipeWriter
	for range 5 {
		from, to := io.Pipe()
		defer to.Close()
		writers = append(writers, to)
		go io.Copy(io.Discard, from) //nolint:errcheck // It ends with the pipe.
	}
	// await reads on until the trace shows that many copiers left behind.
	await := func(want float64) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			read(t, r, e)
			var got float64
			for _, g := range e.lineage.goroutines {
				if g.at != nil && g.at.Entry == "io.Copy" {
					for _, c := range e.Survivors(g.at).Candidates {
						got = c.Count
					}
				}
			}
			if got == want {
				return
			}
			if time.Since(began) > 30*time.Second {
				t.Fatalf("%v survivors, want %v", got, want)
			}
		}
	}
	await(5)
	r.Stop()
	e.Pause()
	writers[0].Close()
	writers[1].Close()
	r = record(t)
	await(3)
}

func TestRecorderLimits(t *testing.T) {
	r := record(t)
	if _, err := self.WithoutKernel(nil).Tracer.Start(t.Context(), roomy); err == nil {
		t.Errorf("a second recorder: %v", err)
	}
	r.Stop()
	if _, err := r.Take(); err == nil {
		t.Errorf("after Stop: %v", err)
	}
}

func TestADamagedTraceIsAnError(t *testing.T) {
	part, err := record(t).Take()
	if err != nil {
		t.Fatal(err)
	}
	part.Data = io.MultiReader(io.LimitReader(part.Data, int64(part.Size/2)), strings.NewReader(strings.Repeat("\xff", 1<<16)))
	if err := newEvidence().Read(t.Context(), part); err == nil {
		t.Error("no error")
	}
}

func TestATraceThatOutgrowsItsSizeStopsUnread(t *testing.T) {
	r, err := self.WithoutKernel(nil).Tracer.Start(t.Context(), 256<<10)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Stop()
	queue := make(chan struct{})
	defer close(queue)
	go func() {
		for range queue {
			runtime.Gosched()
		}
	}()
	for began := time.Now(); rtrace.IsEnabled(); queue <- struct{}{} {
		if time.Since(began) > 30*time.Second { // after a minute it would end for being unread
			t.Fatal("the trace goes on")
		}
	}
	part, err := r.Take()
	if err == nil {
		err = newEvidence().Read(t.Context(), part)
	}
	if err != nil || !part.Overflow {
		t.Errorf("the last part: %+v, %v", part, err)
	}
}

func TestWhoKeepsAPoolsConnections(t *testing.T) {
	owners := code.NewMap(self.Binary{}, nil)
	call := func(inner, user string) *code.Stack {
		return owners.Stack([]code.Frame{{Function: inner}, {Function: "database/sql.(*DB).Query"}, {Function: user, Line: 1}})
	}
	// Each letter is a query of one caller. k keeps its connection, so whoever comes next has to dial.
	for _, order := range []string{"kbbbbbb", "kbbckcbb", "kkbbbbbbbb", "kkkb"} {
		var p pools
		var dial *code.Stack
		idle := true
		for _, caller := range strings.Repeat(order, 10) {
			user := "main." + string(caller)
			if !idle {
				dial = call("database/sql.(*DB).conn", user)
				p.dialled(dial)
			}
			p.used(call("net.(*conn).Write", user))
			idle = caller != 'k'
		}
		if got := p.keeper(dial).Site().Function; !fromPool(dial) || got != "main.k" {
			t.Errorf("%s: got %s", order, got)
		}
	}
}

func TestWhichCallsIntoCAreNotMatched(t *testing.T) {
	// Each call is a C function and the user's functions that made it, innermost first.
	for name, c := range map[string]struct {
		calls     []string
		want      string
		allocates bool
	}{
		"one of two callers of a wrapper frees": {[]string{
			"dom_lookup lookup good loop", "dom_stats good loop", "dom_free free good loop", "dom_lookup lookup bad loop", "dom_stats bad loop", "get_time bad loop",
		}, "dom_lookup lookup bad loop", true},
		"nobody frees, beside a busier pair": {[]string{
			"get_time tick", "SSL_new dial serve", "malloc hash serve", "free hash serve", "malloc hash serve", "free hash serve",
		}, "SSL_new dial serve", true},
		"an error path does not": {[]string{
			"version query", "stmt_prepare query", "stmt_step query", "stmt_step query", "stmt_finalize query", "version query", "stmt_prepare query", "stmt_step query",
		}, "stmt_prepare query", true},
		"another goroutine frees": {[]string{"msg_create produce", "msg_destroy consume", "query poll"}, "", false},
		"no name gives it away":   {[]string{"compute work", "getFreeMemory work"}, "compute work", false},
	} {
		var all cCalls
		owners := code.NewMap(self.Binary{}, nil)
		for _, text := range c.calls {
			frames := []code.Frame{{Function: "runtime.cgocall"}}
			for i, function := range strings.Fields(text) {
				// A function calls each other one from a line of its own.
				f := code.Frame{Function: "main." + function, Line: int(code.Hash(frames[i].Function) % 1000)}
				if i == 0 {
					f = code.Frame{Function: "main._Cfunc_" + function, File: "_cgo_gotypes.go"}
				}
				frames = append(frames, f)
			}
			stack := owners.Stack(frames)
			for range 100 {
				all.note(classify(stack).cFunction, stack)
			}
		}
		var got string
		found := all.unmatched()
		if len(found) > 0 {
			got = found[0].CFunction
			for _, f := range found[0].Stack.Callers {
				got += " " + strings.TrimPrefix(f.Function, "main.")
			}
		}
		if got != c.want || (got != "" && found[0].Allocates != c.allocates) {
			t.Errorf("%s: got %q, of %+v", name, got, found)
		}
	}
}
