package remote

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
	"github.com/leakguard/go-leakguard/internal/target"
	"github.com/leakguard/go-leakguard/internal/target/remote/goproc"
	"github.com/leakguard/go-leakguard/procstat"
)

const (
	// startTime is how long a program may take to set its runtime up.
	startTime = 2 * time.Second
	// The sizes of a reader's caches: one that is kept for single figures and names, and those of a census and a walk.
	smallCache, censusCache, walkCache = 16 << 10, 128 << 10, 1 << 20
)

var errUnreadable = errors.New("a part of the process's memory cannot be read")

// A goRuntime is the Go runtime of a process.
type goRuntime struct {
	life  *life
	found *goproc.Runtime
	space *addressSpace

	// mu is for shared, which serves the short reads of any goroutine, and is nil once closed.
	mu     sync.Mutex
	shared *reader
}

// A reader is the runtime through caches of its own.
type reader struct {
	*goproc.Runtime
	source *source
}

func (g *goRuntime) newReader(cacheSize int) *reader {
	s := &source{space: g.space, size: cacheSize}
	return &reader{g.found.Through(rt.NewMemory(s)), s}
}

// release frees its caches until the next load.
func (r *reader) release() {
	r.Expire()
	r.source.release()
}

// attach finds the runtime, and waits a moment for one that is starting.
func (p *Process) attach() (*goRuntime, error) {
	if err := cmp.Or(p.Denied, p.binary.err); err != nil {
		return nil, err
	}
	image := goproc.Image{Executable: p.binary.executable, Start: p.binary.start}
	g := &goRuntime{life: p.life, space: &addressSpace{
		read:     func(runs []run) int { n, _ := readMemory(p.PID, runs); return n }, // Ended tells an end from a bad address
		readFile: func(r run) bool { return image.ReadConstant(p.binary.file, r.data, r.addr) },
	}}
	for began, wait := time.Now(), 10*time.Millisecond; ; wait *= 2 {
		var err error
		s := &source{space: g.space, size: censusCache}
		g.found, err = goproc.Attach(image, rt.NewMemory(s), fmt.Sprint("/proc/self/fd/", p.binary.file.Fd()))
		if s.release(); err == nil {
			g.space.constants = g.found.Constants
			g.shared = g.newReader(smallCache)
			return g, nil
		}
		if errors.Is(err, goproc.ErrUnsupported) || time.Since(began) > startTime || p.Ended() {
			return nil, err
		}
		time.Sleep(wait)
	}
}

func (g *goRuntime) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shared.release()
	g.shared = nil
}

// peek runs a short read of the memory as it is now, and reports whether all of it could be read.
func (g *goRuntime) peek(read func(*reader)) (ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shared == nil {
		return false
	}
	g.shared.Expire()
	return rt.Try(func() { read(g.shared) })
}

// survey runs a long read, which counts only if the process outlives it.
func (g *goRuntime) survey(read func(*reader) error) (err error) {
	r := g.newReader(censusCache)
	defer r.release()
	if !rt.Try(func() { err = read(r) }) {
		err = errUnreadable
	}
	if g.life.Ended() {
		return fmt.Errorf("%w, as the process %w", target.ErrNoProfile, ErrEnded)
	}
	return err
}

func (g *goRuntime) symbols() *target.Symbols {
	return target.NewSymbols(func(location uintptr) (frame model.Frame) {
		g.peek(func(r *reader) { frame = r.Frame(location) })
		return frame
	})
}

// goBinary is a binary whose pclntab can be read.
type goBinary struct {
	binary
	runtime *goRuntime
}

func (b goBinary) Symbols() *target.Symbols { return b.runtime.symbols() }

func (b goBinary) StandardLibrary() string {
	var file string
	b.runtime.peek(func(r *reader) { file = r.Frame(uintptr(r.Word(r.Goroutine(0)+r.Layout.G.StartPC) + 1)).File })
	return file[:strings.LastIndex(file, "/runtime/")+1]
}

// figures is a [target.Runtime].
type figures struct {
	runtime *goRuntime
	kernel  noRuntime
}

func (f figures) Read() (procstat.Runtime, error) {
	all, missing := f.kernel.Read()
	threads := all.Threads
	if threads == 0 || !f.runtime.peek(func(r *reader) { all = r.Figures() }) {
		return all, missing
	}
	all.Threads = threads
	return all, nil
}
