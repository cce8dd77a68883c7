package ctrlguard

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leakguard/go-leakguard/leakguard"
)

func TestOnStartAndItsStopAreContained(t *testing.T) {
	type stop = func() error
	blocks := func() { time.Sleep(time.Hour) }
	panics := func() { panic("no") }
	for name, c := range map[string]struct {
		start, stop func()
		cancelAfter time.Duration
		took        time.Duration
		line        string
	}{
		"OnStart panics":                       {start: panics, line: "sets up\" error=\"panicked: no"},
		"OnStart exits":                        {start: runtime.Goexit, line: "exited its goroutine"},
		"OnStart blocks":                       {start: blocks, took: callbackWait, line: "did not return"},
		"OnStart blocks, and the context ends": {start: blocks, cancelAfter: time.Second, took: time.Second, line: "did not return"},
		"stop panics":                          {stop: panics, line: "failed\" error=\"panicked: no"},
		"stop blocks":                          {stop: blocks, took: callbackWait, line: "did not return"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.cancelAfter > 0 {
					time.AfterFunc(c.cancelAfter, cancel)
				}
				var log logBuffer
				r, began := &run{log: log.logger()}, time.Now()
				r.OnStart = func(*leakguard.Guard) (stop, error) {
					if c.start != nil {
						c.start()
						return nil, nil
					}
					return func() error { c.stop(); return nil }, nil
				}
				r.callOnStart(ctx)
				cancel()
				r.close()
				if took := time.Since(began); took != c.took {
					t.Errorf("it took %v, want %v", took, c.took)
				}
				log.wantOnce(t, "Options.OnStart", c.line)
				time.Sleep(time.Hour)
			})
		})
	}
}

func TestALateOnStartIsStillStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, stopped := &run{log: new(logBuffer).logger()}, false
		r.OnStart = func(*leakguard.Guard) (func() error, error) {
			time.Sleep(2 * callbackWait)
			return func() error { stopped = true; return nil }, nil
		}
		r.callOnStart(t.Context())
		time.Sleep(2 * callbackWait)
		if r.close(); !stopped {
			t.Error("its stop function was not called")
		}
	})
}
