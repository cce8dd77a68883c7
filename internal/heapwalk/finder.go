package heapwalk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	"github.com/leakguard/go-leakguard/internal/heapwalk/mark"
	"github.com/leakguard/go-leakguard/internal/heapwalk/rt"
	"github.com/leakguard/go-leakguard/internal/model"
)

// Config configures a Finder. Its zero value is usable.
type Config struct {
	// IsUser reports whether a package is the user's own code. By default only package main is.
	IsUser func(pkgPath string) bool

	// Duty is the share of a core that a walk may use. The default is 0.1, and 1 is unpaced.
	Duty float64

	// Memory is what the walk reads this process through. By default it loads directly.
	Memory rt.Memory
}

const defaultDuty = 0.1

// A Holder is a container that has grown in each of the latest walks.
type Holder = model.GrowingHolder

// A Finder finds holders. It keeps no pointer to the program's objects. It is not safe for concurrent use.
type Finder struct {
	config      Config
	process     Process
	locate      func(rt.Memory, rt.Pause) (*rt.Runtime, error)
	runtime     *rt.Runtime
	index       *rt.Index
	selfTestErr error
	history     history
	known       lookups
	last        coverage
	// touched is the memory outside the heap that the last walk took, when the heap had that extent.
	touched uint64
	extent  mark.Extent
}

// coverage says how complete a walk was.
type coverage struct {
	bytes, stacks          uint64 // of the heap and of stacks, and of stacks alone
	nodes, dropped, faults int
}

// New returns a Finder, which does nothing until Walk is called.
func New(config Config) *Finder {
	if config.IsUser == nil {
		config.IsUser = func(pkgPath string) bool { return pkgPath == "main" }
	}
	if !(config.Duty > 0) { // also if it is NaN
		config.Duty = defaultDuty
	}
	return &Finder{config: config, process: &ownProcess{memory: config.Memory}, locate: rt.Locate}
}

// isGuard reports whether a package is a part of the guard.
func isGuard(pkgPath string) bool {
	module := strings.TrimSuffix(reflect.TypeFor[Finder]().PkgPath(), "internal/heapwalk")
	rest, ok := strings.CutPrefix(pkgPath+"/", module)
	return ok && (strings.HasPrefix(rest, "internal/") || strings.HasPrefix(rest, "leakguard/"))
}

// Supported returns nil if the walk is tested on this Go version and platform, and otherwise the reason.
func Supported() error { return rt.Supported() }

// Reset forgets the earlier walks.
func (f *Finder) Reset() { f.history = history{} }

// Walk walks the heap once, and returns the holders that have grown over three walks or more, largest first.
// One that has shrunk before comes after those that never have.
//
// The first call tests the runtime's layout. If that fails, every call returns the same error. Any other error
// concerns only this walk, which then counts for nothing.
func (f *Finder) Walk(ctx context.Context) ([]Holder, error) {
	return f.walkWithin(ctx, f.config.Duty, func(float64) error { return nil })
}

func (f *Finder) walkWithin(ctx context.Context, duty float64, ask func(bytes float64) error) (holders []Holder, err error) {
	err = f.readMemory(func() (err error) {
		holders, err = f.walk(newPacer(ctx, duty), ask, f.compare)
		return err
	})
	return holders, err
}

// readMemory runs read where a bad load is only a panic. On a goroutine of its own, it can read the caller's stack and leave out its own.
func (f *Finder) readMemory(read func() error) (err error) {
	if err := f.canRead(); err != nil {
		return err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			switch r := recover().(type) {
			case nil:
			case canceled:
				err = r.err
			default:
				err = fmt.Errorf("the heap walk failed: %v", r)
			}
		}()
		debug.SetPanicOnFault(true)
		f.config.Memory.Expire()
		err = read()
	}()
	<-done
	return err
}

func (f *Finder) isOwn() bool {
	_, own := f.process.(*ownProcess)
	return own
}

func (f *Finder) canRead() error {
	if !f.isOwn() {
		return f.selfTestErr
	}
	if err := cmp.Or(Supported(), f.selfTestErr); err != nil {
		return err
	}
	return rt.CanRecoverFaults()
}

// findRuntime finds the runtime's tables, once.
func (f *Finder) findRuntime(p *pacer) (err error) {
	if f.runtime == nil {
		if f.runtime, err = f.locate(f.config.Memory, p.pauseOrPanic); err != nil {
			f.selfTestErr = fmt.Errorf("%w: %w", model.ErrSelfTest, err)
		}
	}
	return f.selfTestErr
}

// prepare also reads the binary, once.
func (f *Finder) prepare(p *pacer) error {
	if f.findRuntime(p) == nil && f.index == nil && !rt.Try(func() { f.index = rt.NewIndex(f.runtime, p.pauseOrPanic) }) {
		f.selfTestErr = fmt.Errorf("%w: the binary's code and types cannot be read", model.ErrSelfTest)
	}
	return f.selfTestErr
}

// walk calls read with the tree, which is valid only until that returns.
func (f *Finder) walk(p *pacer, ask func(bytes float64) error, read func(d describer, began time.Time) ([]Holder, error)) ([]Holder, error) {
	if err := f.prepare(p); err != nil {
		return nil, err
	}
	p.follow(f.process)
	extent, skip := f.process.Extent(), uint64(0)
	if f.isOwn() {
		skip = rt.AddressOf(f)
	}
	walker, err := mark.New(mark.Config{
		Runtime: f.runtime, Index: f.index, Extent: extent, IsUser: f.config.IsUser, IsGuard: isGuard, Earlier: f.history.moments[0],
		Watch: func(field rt.Leaf) bool { return refersToStore(f.runtime, field) },
		Ranks: f.history.ranks(), Skip: skip, Pause: p.pause,
		Granted: f.likelyTouched(extent), Ask: ask,
	})
	if err != nil {
		return nil, err
	}
	defer walker.Close()
	began := time.Now()
	result, err := walker.Run()
	if touched := walker.Touched(); err == nil || touched > f.likelyTouched(extent) {
		f.touched, f.extent = touched, extent
	}
	if err != nil {
		return nil, err
	}
	f.last = coverage{result.Nodes[mark.Root].Size, result.Stacks, len(result.Nodes), result.Dropped, result.Faults}

	d := describer{
		Result: result, rt: f.runtime, index: f.index, isUser: f.config.IsUser, known: &f.known, pause: p.pauseOrPanic,
		process: f.process, stuckSince: f.history.moments[1].Wait,
	}
	return read(d, began)
}

// compare adds a walk to the history, and returns the holders that have grown.
func (f *Finder) compare(d describer, began time.Time) ([]Holder, error) {
	result := d.Result
	var holders []Holder
	if !rt.Try(func() {
		next := f.history.extend(result.Nodes, began, &d)
		next.moments = [2]mark.Moment{result.Moment, f.history.moments[0]}
		holders = d.holders(next.growing(result.Nodes, result.Shared), next.tracks)
		f.history = next
	}) {
		return nil, errors.New("a load faulted while the holders were being named")
	}
	return holders, nil
}
